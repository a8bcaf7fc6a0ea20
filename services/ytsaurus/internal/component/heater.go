package component

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

const (
	// LabelHeater is on each heater and its pods, with the target that it is named after.
	LabelHeater = "ytsaurus.tech/image-heater"
	// AnnotationHeaterTargets lists the groups that a heater serves, by their StatefulSets' names.
	AnnotationHeaterTargets = "ytsaurus.tech/image-heater-targets"

	heaterConcurrency = 100
)

var heaterKind = layout.Kind{Type: ytv1.ComponentImageHeater, Name: "image-heater", Short: "ih"}

// imageHeater pulls images onto nodes ahead of the pods that need them.
func imageHeater(c layout.Cluster) []Component {
	entries := slices.DeleteFunc(slices.Clone(c.Spec.UpdatePlan), func(e ytv1.UpdatePlanEntry) bool { return e.Component.Type != heaterKind.Type })
	if len(entries) == 0 {
		if !c.Features().EnableImageHeater {
			return nil
		}
		entries = []ytv1.UpdatePlanEntry{{}}
	}
	return []Component{{
		Group: c.Group(heaterKind, "", &ytv1.InstanceSpec{}), Field: "spec.updatePlan",
		Heaters: func(all []Component, existing []string) ([]*appsv1.DaemonSet, error) {
			var own []*appsv1.DaemonSet
			for _, part := range all {
				i := slices.IndexFunc(entries, func(e ytv1.UpdatePlanEntry) bool {
					return slices.Contains([]string{"", part.ShortName(), part.StatefulSet()}, e.Component.Name)
				})
				if i < 0 || part.Server == nil {
					continue
				}
				set, err := heater(part, ptr.Deref(entries[i].Concurrency, heaterConcurrency))
				if err != nil {
					return nil, err
				}
				own = append(own, set)
			}
			return shareHeaters(own, existing), nil
		},
	}}
}

// shareHeaters keeps one of each set of equal heaters: the first by name, though one
// that exists comes before any that does not, so that no warm pod is replaced.
func shareHeaters(sets []*appsv1.DaemonSet, existing []string) []*appsv1.DaemonSet {
	slices.SortFunc(sets, func(a, b *appsv1.DaemonSet) int { return cmp.Compare(a.Labels[LabelHeater], b.Labels[LabelHeater]) })
	chosen, targets := map[string]*appsv1.DaemonSet{}, map[string][]string{}
	for _, set := range sets {
		hash := set.Annotations[AnnotationInstanceHash]
		targets[hash] = append(targets[hash], set.Labels[LabelHeater])
		if other := chosen[hash]; other == nil || slices.Contains(existing, set.Name) && !slices.Contains(existing, other.Name) {
			chosen[hash] = set
		}
	}
	for hash, set := range chosen {
		set.Annotations[AnnotationHeaterTargets] = strings.Join(targets[hash], " ")
	}
	return slices.DeleteFunc(sets, func(set *appsv1.DaemonSet) bool { return chosen[set.Annotations[AnnotationInstanceHash]] != set })
}

// heater returns the DaemonSet that holds a group's images on each node where its pods may run.
func heater(part Component, concurrency int32) (*appsv1.DaemonSet, error) {
	workload, err := part.Workload()
	if err != nil {
		return nil, err
	}
	target := workload.Template.Spec
	pod := corev1.PodSpec{
		Containers:       []corev1.Container{idleContainer("image", part.Image())},
		ImagePullSecrets: target.ImagePullSecrets,
		NodeSelector:     target.NodeSelector,
		Tolerations:      target.Tolerations,
		Affinity:         &corev1.Affinity{NodeAffinity: ptr.Deref(part.Spec.Affinity, corev1.Affinity{}).NodeAffinity.DeepCopy()},

		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(0)),
	}
	for _, c := range target.Containers {
		if c.Name == TimbertruckContainer || c.Name == UploaderContainer {
			pod.Containers = append(pod.Containers, idleContainer(c.Name, c.Image))
		}
	}
	slices.SortFunc(pod.Containers, func(a, b corev1.Container) int { return cmp.Compare(a.Name, b.Name) })

	g := part.Cluster.Group(heaterKind, part.StatefulSet(), &ytv1.InstanceSpec{})
	set := &appsv1.DaemonSet{ObjectMeta: Meta(g, g.StatefulSet())}
	set.Labels[LabelHeater] = g.Name
	set.Spec = appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: g.Selector()},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: layout.Merge(set.Labels), Annotations: layout.Merge(g.Cluster.Spec.ExtraPodAnnotations)},
			Spec:       pod,
		},
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
			Type:          appsv1.RollingUpdateDaemonSetStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt32(concurrency))},
		},
	}
	// ytsaurus-k8s-operator reads this hash back, and takes it of these values in this order.
	set.Annotations[AnnotationInstanceHash] = Hash(pod.Tolerations, pod.NodeSelector, pod.Affinity, pod.ImagePullSecrets, pod.Containers, set.Spec.UpdateStrategy)
	return set, nil
}

// idleContainer does nothing but keep its image from being collected.
func idleContainer(name, image string) corev1.Container {
	const nobody = int64(1000)
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullAlways, Command: []string{"sleep", "inf"},
		Resources: corev1.ResourceRequirements{Requests: amounts("0", "0"), Limits: amounts("100m", "32Mi")},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(nobody), RunAsGroup: new(nobody),
			Privileged: new(false), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		},
	}
}
