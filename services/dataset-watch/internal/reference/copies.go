package reference

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/owner"
)

// labelBalloon is on no node, so a DaemonSet that selects it is only a template.
const labelBalloon = "fluid.io/fuse-balloon"

// copies never has a Secret: a sidecar that needs one must find it in the pod's own namespace.
func copies(seen, source *plan.Observed, borrowed *plan.Borrowed) []apply.Object {
	if source.Runtime == nil || source.DaemonSet == nil || !source.Owns(source.DaemonSet) {
		return nil
	}
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: seen.Key.Namespace, Name: name, Labels: maps.Clone(borrowed.Labels),
			OwnerReferences: owner.Reference(seen.Runtime, fluid.GroupVersion.WithKind("ThinRuntime")),
		}
	}
	template := source.DaemonSet.Spec.Template.DeepCopy()
	template.Labels = labels.Merge(template.Labels, borrowed.Selector.MatchLabels)
	template.Spec.NodeSelector = labels.Merge(template.Spec.NodeSelector, labels.Set{labelBalloon: "true"})

	var objects []apply.Object
	config := plan.ConfigName(seen.Key.Name)
	if original := source.ConfigMap; original != nil && source.Owns(original) {
		objects = append(objects, apply.Object{Object: &corev1.ConfigMap{ObjectMeta: meta(config), Data: original.Data}})
	}
	for _, volume := range template.Spec.Volumes {
		if volume.ConfigMap != nil && volume.ConfigMap.Name == plan.ConfigName(source.Key.Name) {
			volume.ConfigMap.Name = config
		}
	}
	return append(objects, apply.Object{Object: &appsv1.DaemonSet{
		ObjectMeta: meta(plan.DaemonSetName(seen.Key.Name)),
		Spec: appsv1.DaemonSetSpec{
			Selector: borrowed.Selector, Template: *template,
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType},
		},
	}})
}

// Owns returns the test of whether a copy is the reference's. Fluid gives its copies to the Dataset.
func Owns(seen *plan.Observed) func(client.Object) bool {
	return func(child client.Object) bool {
		return seen.Owns(child) || slices.ContainsFunc(child.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return owner.UID == seen.Dataset.UID
		})
	}
}
