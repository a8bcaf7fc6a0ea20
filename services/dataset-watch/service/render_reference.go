package service

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/reference"
)

// renderReference takes what the source would make as made, and its claim as bound.
func renderReference(objects []client.Object, dataset *fluid.Dataset) (made []client.Object, notes []string, err error) {
	key, _ := plan.Referent(dataset)
	source := &plan.Observed{Key: key, Dataset: find[*fluid.Dataset](objects, key), Volumes: map[string]*corev1.PersistentVolume{}}
	if source.Dataset != nil && !plan.IsReference(source.Dataset) {
		// A runtime that is not in the files is the automatic one.
		if source.Runtime = find[*fluid.ThinRuntime](objects, key); source.Runtime == nil && otherEngine(objects, key) == "" {
			source.Runtime = plan.AutoRuntime(source.Dataset)
		}
	}
	if source.Runtime != nil {
		// The source's own faults are reported with it.
		children, _, _ := renderRuntime(objects, source.Runtime)
		for _, child := range children {
			switch child := child.(type) {
			case *corev1.PersistentVolume:
				source.Volumes[child.Name] = child
			case *corev1.PersistentVolumeClaim:
				child.Status.Phase = corev1.ClaimBound
				source.Claim = child
			case *appsv1.DaemonSet:
				source.DaemonSet = child
			case *corev1.ConfigMap:
				if child.Name == plan.ConfigName(key.Name) {
					source.ConfigMap = child
				}
			}
		}
	}
	if reference.NeedsLeave(dataset, nil) && (source.Dataset == nil || !reference.SharedWith(source.Dataset, dataset.Namespace)) {
		notes = append(notes, fmt.Sprintf("it is admitted only if its author may get Dataset %s, or that lists %s in %s",
			key, dataset.Namespace, reference.AnnotationShareWith))
	}

	seen := &plan.Observed{Key: client.ObjectKeyFromObject(dataset), Dataset: dataset}
	if seen.Runtime = find[*fluid.ThinRuntime](objects, seen.Key); seen.Runtime == nil {
		seen.Runtime = reference.Runtime(dataset)
		made = append(made, seen.Runtime)
	}
	next, err := reference.Make(seen, source)
	if err != nil {
		return nil, notes, err
	}
	for _, object := range append(next.Volume, next.Copies...) {
		made = append(made, object.Object)
	}
	return made, notes, nil
}
