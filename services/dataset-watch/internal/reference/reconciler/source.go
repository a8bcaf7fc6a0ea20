package reconciler

import (
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/reference"
	"quintet.dev/shared/scope"
)

// ObserveSource reads what a reference copies.
func ObserveSource(ctx context.Context, reader client.Reader, key types.NamespacedName) (*plan.Observed, error) {
	source := &plan.Observed{Key: key, Volumes: map[string]*corev1.PersistentVolume{}}
	near := func(name string) types.NamespacedName {
		return types.NamespacedName{Namespace: key.Namespace, Name: name}
	}
	var errs [6]error
	source.Dataset, errs[0] = observe.Get[fluid.Dataset](ctx, reader, key)
	source.Runtime, errs[1] = observe.Get[fluid.ThinRuntime](ctx, reader, key)
	source.DaemonSet, errs[2] = observe.Get[appsv1.DaemonSet](ctx, reader, near(plan.DaemonSetName(key.Name)))
	source.ConfigMap, errs[3] = observe.Get[corev1.ConfigMap](ctx, reader, near(plan.ConfigName(key.Name)))
	source.Claim, errs[4] = observe.Get[corev1.PersistentVolumeClaim](ctx, reader, key)
	if source.Claim != nil && source.Claim.Spec.VolumeName != "" {
		name := source.Claim.Spec.VolumeName
		source.Volumes[name], errs[5] = observe.Get[corev1.PersistentVolume](ctx, reader, types.NamespacedName{Name: name})
	}
	return source, errors.Join(errs[:]...)
}

// enlist adds a reference to its source's status.datasetRef, which holds up the source's
// deletion. The write fails if the source has changed, so it cannot cross with that deletion.
func (r *reconciler) enlist(ctx context.Context, dataset, source *fluid.Dataset) error {
	entry := reference.Entry(dataset)
	if slices.Contains(source.Status.DatasetRef, entry) {
		return nil
	}
	s := scope.New(r.client, source)
	source.Status.DatasetRef = append(source.Status.DatasetRef, entry)
	slices.Sort(source.Status.DatasetRef)
	if source.Status.Conditions == nil {
		// The schema requires the list.
		source.Status.Conditions = []fluid.DatasetCondition{}
	}
	return s.Save(ctx)
}

// prune drops the entries of a source's status.datasetRef that no longer hold it.
func (r *reconciler) prune(ctx context.Context, source *fluid.Dataset) error {
	s := scope.New(r.client, source)
	var kept []string
	for _, entry := range source.Status.DatasetRef {
		// A cache that lacks a new reference must not cost it its entry.
		holds, err := r.holds(ctx, r.observer.Cache, entry, source)
		if err == nil && !holds {
			holds, err = r.holds(ctx, r.observer.Live, entry, source)
		}
		if err != nil {
			return err
		}
		if holds {
			kept = append(kept, entry)
		}
	}
	source.Status.DatasetRef = kept
	return client.IgnoreNotFound(s.Save(ctx))
}

func (r *reconciler) holds(ctx context.Context, reader client.Reader, entry string, source *fluid.Dataset) (bool, error) {
	namespace, name, _ := strings.Cut(entry, "/")
	if name == "" || !watches(r.manager, namespace) {
		return name != "", nil
	}
	key := types.NamespacedName{Namespace: namespace, Name: name}
	dataset, err := observe.Get[fluid.Dataset](ctx, reader, key)
	if err != nil {
		return false, err
	}
	claim, err := observe.Get[corev1.PersistentVolumeClaim](ctx, reader, key)
	return reference.Holds(dataset, claim, client.ObjectKeyFromObject(source)), err
}
