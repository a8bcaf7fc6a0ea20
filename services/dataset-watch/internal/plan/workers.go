package plan

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

const (
	labelDataset   = "fluid.io/dataset"
	labelPlacement = "fluid.io/dataset-placement"
)

func (o *Observed) ownWorkers() *appsv1.StatefulSet {
	if o.Workers != nil && o.Owns(o.Workers) {
		return o.Workers
	}
	return nil
}

func (b *builder) planWorkers() {
	live := b.ownWorkers()
	if !b.spec.Worker.Enabled {
		if live != nil {
			b.plan.remove(live)
		}
		return
	}
	name := WorkersName(b.Key.Name)
	spec := appsv1.StatefulSetSpec{Replicas: &b.spec.Replicas, ServiceName: name, Selector: b.selector(roleWorker, nil)}
	if live != nil {
		// These cannot change.
		spec.ServiceName, spec.Selector = live.Spec.ServiceName, live.Spec.Selector
	}
	placement := cmp.Or(b.Dataset.Spec.Placement, fluid.PlacementExclusive)
	meta := b.childMeta(name, spec.Selector)
	meta.Labels[labelDataset], meta.Labels[labelPlacement] = b.names.id(), string(placement)

	template := b.podTemplate(roleWorker, b.spec.Worker.ThinComponentSpec, fluid.PodMetadata{}, meta.Labels)
	template.Spec.Tolerations = b.Dataset.Spec.Tolerations
	template.Spec.Affinity = workerAffinity(placement, b.Dataset.Spec.NodeAffinity)
	hash := stamp(template)
	spec.Template, b.plan.workers = *template, template

	want := &appsv1.StatefulSet{ObjectMeta: meta, Spec: spec}
	switch {
	case live == nil:
		b.write(want, nil)
	case isHeld(live, &live.Spec.Template, hash):
		b.plan.Edits = append(b.plan.Edits, edit(live, func(set *appsv1.StatefulSet) {
			hold(&set.ObjectMeta, meta, hash)
			set.Spec.Replicas = spec.Replicas
		}))
	default:
		b.write(want, live)
	}
}

func workerAffinity(placement fluid.PlacementMode, nodes *fluid.CacheableNodeAffinity) *corev1.Affinity {
	avoid := metav1.LabelSelectorRequirement{Key: labelDataset, Operator: metav1.LabelSelectorOpExists}
	if placement == fluid.PlacementShared {
		avoid = metav1.LabelSelectorRequirement{Key: labelPlacement, Operator: metav1.LabelSelectorOpIn, Values: []string{string(fluid.PlacementExclusive)}}
	}
	affinity := &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector:     &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{avoid}},
			NamespaceSelector: &metav1.LabelSelector{},
			TopologyKey:       corev1.LabelHostname,
		}},
	}}
	if nodes != nil && nodes.Required != nil {
		affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodes.Required}
	}
	return affinity
}
