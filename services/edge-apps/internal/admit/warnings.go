package admit

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/shared/fields"
)

// Warnings names what an app sets to no effect.
func Warnings(app *plan.App) []string {
	prefix := TemplatePath(app).String() + "."
	var warnings []string
	metadata, _ := app.Template.Content()["metadata"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(metadata)) {
		if name != "labels" && name != "annotations" {
			warnings = append(warnings, prefix+"metadata."+name+" is dropped: workloads get only the labels and annotations")
		}
	}
	if _, ok := app.Template.GetAnnotations()[plan.DeploymentRevisionAnnotation]; ok {
		warnings = append(warnings, prefix+"metadata.annotations["+plan.DeploymentRevisionAnnotation+"] is dropped: Kubernetes sets it; remove it")
	}
	if app.Set != nil {
		return append(warnings, setWarnings(app, prefix)...)
	}
	for _, path := range fields.InUse(app.Template.Object(),
		"spec.template.spec.nodeSelector",
		"spec.template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution",
	) {
		warnings = append(warnings, prefix+path+" is dropped: a daemon's pods may run on any node of their pool")
	}
	return warnings
}

func setWarnings(app *plan.App, prefix string) []string {
	var warnings []string
	if _, ok := app.Template.Pod().Spec.NodeSelector[v1beta1.NodePoolLabel]; ok {
		warnings = append(warnings, prefix+"spec.template.spec.nodeSelector["+v1beta1.NodePoolLabel+"] is replaced: each workload names its own pool")
	}
	if convert.HasIdleSelector(app.Set) {
		warnings = append(warnings, "spec.selector is ignored: the template has a selector of its own")
	}
	containersKnown := !hasTopologyPatch(app)
	for i, t := range app.Set.Spec.Workload.WorkloadTweaks {
		path := tweak.TweaksPath.Index(i)
		if len(t.Pools) == 0 && t.NodePoolSelector == nil {
			warnings = append(warnings, path.String()+" matches no pool: give it pools, or a nodepoolSelector ({} is all)")
		}
		for j, image := range t.Tweaks.ContainerImages {
			if containersKnown {
				warnings = append(warnings, unknownContainer(app, image.Name, path.Child("tweaks", "containerImages").Index(j).Child("name"))...)
			}
		}
		warnings = append(warnings, wrongPlaceholders(t.Tweaks.Patches, path.Child("tweaks"), tweak.OverriderPlaceholder, tweak.SetPlaceholder)...)
	}
	return warnings
}

func unknownContainer(app *plan.App, name string, path *field.Path) []string {
	pod := app.Template.Pod().Spec
	if slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool { return c.Name == name }) {
		return nil
	}
	return []string{fmt.Sprintf("%s: the template has no container %q, so this image is not used", path, name)}
}

var containerPath = regexp.MustCompile(`^/spec(/template(/spec(/(initC|c)ontainers(/[^/]+(/name)?)?)?)?)?$`)

func mayAddContainer(p v1beta1.Patch) bool {
	return p.Operation != v1beta1.PatchRemove && containerPath.MatchString(p.Path)
}

func hasTopologyPatch(app *plan.App) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(app.Rules(nil).Topology)), func(e convert.Extra) bool { return e.Patch != nil })
}

// mayAddContainers reports whether an overrider may find containers that the template lacks.
func mayAddContainers(app *plan.App) bool {
	return hasTopologyPatch(app) || slices.ContainsFunc(app.Rules(nil).Tweaks, func(t v1beta1.WorkloadTweak) bool {
		return slices.ContainsFunc(t.Tweaks.Patches, mayAddContainer)
	})
}

func wrongPlaceholders(patches []v1beta1.Patch, parent *field.Path, wrong, right string) []string {
	var warnings []string
	for i, p := range patches {
		if p.Value != nil && bytes.Contains(p.Value.Raw, []byte(wrong)) {
			warnings = append(warnings, fmt.Sprintf("%s: %s stays as it is; here the pool's name is %s", parent.Child("patches").Index(i).Child("value"), wrong, right))
		}
	}
	return warnings
}
