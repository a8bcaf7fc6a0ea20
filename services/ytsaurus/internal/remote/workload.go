package remote

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const (
	// hashVersion begins [plan.AnnotationTemplateHash], which here covers the configs too. It must change whenever
	// the same spec comes to render otherwise: a StatefulSet with a hash of another version is adopted, not rolled.
	hashVersion = "v1-"
	// outdated is the hash of an adopted StatefulSet that has yet to roll.
	outdated = hashVersion + "outdated"
)

// keptFields are not applied to a StatefulSet that exists. The template is changed only by a [Roll].
var keptFields = []string{"spec.template", "spec.volumeClaimTemplates", "spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.updateStrategy"}

// configs are a group's ConfigMaps, the server's own first.
type configs struct {
	maps []*corev1.ConfigMap
	// values are their contents in a form that the order of keys does not change.
	values []map[string]string
	// changed is set if one that exists holds other values.
	changed bool
}

func (p planner) configs() (configs, error) {
	var all configs
	var overrides map[string]string
	if p.seen.Overrides != nil {
		overrides = p.seen.Overrides.Data
	}
	for _, files := range p.part.ConfigMaps() {
		data, err := files.Data(overrides)
		if err != nil {
			_, name := Inputs(p.group.Object)
			return all, condition.Invalid(reasonOverride, "spec.configOverrides: ConfigMap %s: %v; the running config stays until that is corrected", name, err)
		}
		values := valuesOf(files, data)
		live := owned[*corev1.ConfigMap](p, files.Name)
		switch {
		case live == nil:
		case maps.Equal(values, valuesOf(files, live.Data)):
			for name := range data {
				data[name] = live.Data[name]
			}
		default:
			all.changed = true
		}
		wanted := component.ConfigMap(p.part.Group, files.Name, data)
		if p.seen.Overrides != nil && p.seen.Overrides.ResourceVersion != "" {
			wanted.Annotations[component.AnnotationOverridesVersion] = p.seen.Overrides.ResourceVersion
		}
		if live != nil {
			stamp(&wanted.ObjectMeta, live.ObjectMeta)
		}
		all.maps, all.values = append(all.maps, wanted), append(all.values, values)
	}
	return all, nil
}

// valuesOf sorts the keys of YSON files. Other formats are always written sorted.
func valuesOf(files component.Files, data map[string]string) map[string]string {
	values := map[string]string{}
	for _, file := range files.Files {
		values[file.Name] = data[file.Name]
		if value, err := yson.Parse(data[file.Name]); file.Convert == nil && err == nil {
			values[file.Name] = yson.Compact(sorted(value))
		}
	}
	return values
}

func sorted(value yson.Value) yson.Value {
	switch value := value.(type) {
	case yson.List:
		for i := range value {
			value[i] = sorted(value[i])
		}
	case yson.Map:
		for i := range value {
			value[i].Value = sorted(value[i].Value)
		}
		slices.SortStableFunc(value, func(a, b yson.Entry) int { return strings.Compare(a.Key, b.Key) })
	}
	return value
}

func (p planner) statefulSet(files configs) (*appsv1.StatefulSet, error) {
	spec, err := p.part.Workload()
	if err != nil {
		return nil, condition.Invalid(reasonInvalid, "%v", err)
	}
	hash := hashVersion + component.Hash(spec.Template, spec.VolumeClaimTemplates, files.values)[:32]
	spec.Replicas = new(p.part.Instances())
	spec.Template.Annotations[component.AnnotationConfigHash] = component.Hash(files.maps[0].Data)
	set := component.StatefulSet(p.part.Group, spec)
	set.Annotations[plan.AnnotationTemplateHash] = hash
	return set, nil
}

// workload plans the StatefulSet's next move, after the objects that its pods need.
func (p planner) workload(wanted *appsv1.StatefulSet, files configs, needed []apply.Object) (Plan, error) {
	waiting := func(what string) error {
		return condition.Waiting(reasonPending, "StatefulSet %s is %s", wanted.Name, what)
	}
	set := apply.Object{Object: wanted, Keep: keptFields}
	live := owned[*appsv1.StatefulSet](p, wanted.Name)
	if live == nil {
		return Plan{Apply: append(needed, set), Risky: true, Blocker: waiting("being made")}, nil
	}
	if live.DeletionTimestamp != nil {
		return Plan{Blocker: waiting("being deleted, and is then made again")}, nil
	}
	set.IfVersion = live.ResourceVersion
	stamp(&wanted.ObjectMeta, live.ObjectMeta)

	hash, recorded := wanted.Annotations[plan.AnnotationTemplateHash], live.Annotations[plan.AnnotationTemplateHash]
	adopting := !strings.HasPrefix(recorded, hashVersion)
	switch {
	case adopting && (files.changed || serverImage(live) != serverImage(wanted)):
		// Only an image or a config shows that another operator's template is behind. That is
		// recorded first, since rewriting the ConfigMap destroys the evidence.
		wanted.Annotations[plan.AnnotationTemplateHash] = outdated
		return Plan{Apply: []apply.Object{set}, Risky: true, Blocker: waiting("being adopted")}, nil
	case !adopting && recorded != hash:
		if !slices.EqualFunc(wanted.Spec.VolumeClaimTemplates, live.Spec.VolumeClaimTemplates, sameClaim) {
			return Plan{}, condition.Invalid(reasonInvalid,
				"spec.volumeClaimTemplates: those of StatefulSet %s cannot change; change them back, or delete it with --cascade=orphan, which keeps its pods and claims", live.Name)
		}
		rolled := live.DeepCopy()
		rolled.Spec.Template, rolled.Spec.Replicas = wanted.Spec.Template, wanted.Spec.Replicas
		rolled.Annotations[plan.AnnotationTemplateHash] = hash
		if len(files.maps) > 1 {
			// Nothing else in the template follows the container runtime's config.
			rolled.Spec.Template.Annotations[plan.AnnotationTemplateHash] = hash
		}
		return Plan{Apply: needed, Roll: &Roll{live, rolled}, Risky: true, Blocker: waiting("taking a new pod template")}, nil
	}
	// A config that looks edited may be newer than the cache's StatefulSet and inputs.
	next := Plan{Apply: append(needed, set), Risky: adopting || files.changed || !equality.Semantic.DeepEqual(live.Spec.Replicas, wanted.Spec.Replicas)}
	next.Summary, next.Blocker = p.judge(live)
	return next, nil
}

func serverImage(set *appsv1.StatefulSet) string {
	for _, container := range set.Spec.Template.Spec.Containers {
		if container.Name == component.ServerContainer {
			return container.Image
		}
	}
	return ""
}

// sameClaim allows for what the API server fills in.
func sameClaim(wanted, live corev1.PersistentVolumeClaim) bool {
	if wanted.Spec.VolumeMode == nil {
		wanted.Spec.VolumeMode = live.Spec.VolumeMode
	}
	return wanted.Name == live.Name && maps.Equal(wanted.Labels, live.Labels) && maps.Equal(wanted.Annotations, live.Annotations) &&
		equality.Semantic.DeepEqual(wanted.Spec, live.Spec)
}
