// Package reconciler carries out what package reference plans, and decides who may write a
// reference. While a Dataset is a reference, this is the one writer of its status and of its
// runtime's. Deleting either is left to the controllers of Datasets and runtimes.
package reconciler

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/reference"
	"quintet.dev/shared/manager"
)

// +kubebuilder:rbac:groups=data.fluid.io,resources=thinruntimes,verbs=create
// +kubebuilder:rbac:groups=data.fluid.io,resources=datasets/finalizers,verbs=update

// indexSource finds references by their source's NAMESPACE/NAME.
const indexSource = "referent"

// Setup adds the controller. The cache must have [observe.AddIndexes].
func Setup(m *manager.Manager) error {
	err := m.GetFieldIndexer().IndexField(context.Background(), &fluid.Dataset{}, indexSource, func(object client.Object) []string {
		if source, ok := plan.Referent(object.(*fluid.Dataset)); ok {
			return []string{source.String()}
		}
		return nil
	})
	if err != nil {
		return err
	}
	r := &reconciler{manager: m, client: m.GetClient(), observer: observe.New(m)}
	b := m.NewController("reference")
	for _, kind := range []client.Object{
		&fluid.Dataset{}, &fluid.ThinRuntime{}, &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{},
		&appsv1.DaemonSet{}, &corev1.ConfigMap{}, &corev1.Pod{},
	} {
		b.Watches(kind, handler.EnqueueRequestsFromMapFunc(r.affected))
	}
	return b.Complete(manager.Reconciler(m, r))
}

// affected returns the Datasets that an object belongs to, their sources and their references.
func (r *reconciler) affected(ctx context.Context, object client.Object) []reconcile.Request {
	var requests []reconcile.Request
	add := func(key types.NamespacedName, ok bool) {
		if ok && watches(r.manager, key.Namespace) {
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	own := client.ObjectKeyFromObject(object)
	switch object := object.(type) {
	case *fluid.Dataset:
		add(plan.Referent(object))
	case *corev1.PersistentVolumeClaim:
		add(reference.SourceOfClaim(object))
	case *corev1.PersistentVolume:
		if object.Spec.ClaimRef == nil {
			own = types.NamespacedName{}
			break
		}
		own = types.NamespacedName{Namespace: object.Spec.ClaimRef.Namespace, Name: object.Spec.ClaimRef.Name}
	case *appsv1.DaemonSet:
		own.Name = strings.TrimSuffix(own.Name, plan.DaemonSetName(""))
	case *corev1.ConfigMap:
		own.Name = strings.TrimSuffix(own.Name, plan.ConfigName(""))
	case *corev1.Pod:
		for _, key := range plan.Concerns(object) {
			add(key, true)
		}
		return requests
	}
	add(own, own.Name != "")
	var referrers fluid.DatasetList
	if err := r.observer.Cache.List(ctx, &referrers, client.MatchingFields{indexSource: own.String()}); err != nil {
		log.FromContext(ctx).Error(err, "Cannot find a Dataset's references", "dataset", own)
	}
	for _, referrer := range referrers.Items {
		add(client.ObjectKeyFromObject(&referrer), true)
	}
	return requests
}

// watches reports whether a namespace is within --namespace. A source may be in any shard.
func watches(m *manager.Manager, namespace string) bool {
	return len(m.Options.Namespaces) == 0 || slices.Contains(m.Options.Namespaces, namespace)
}
