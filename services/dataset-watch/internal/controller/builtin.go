package controller

import (
	"context"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/statistics"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/owner"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=data.fluid.io,resources=thinruntimeprofiles;thinruntimes,verbs=create
// +kubebuilder:rbac:groups=data.fluid.io,resources=thinruntimeprofiles,resourceNames=quintet-rclone,verbs=get;patch
// +kubebuilder:rbac:groups=data.fluid.io,resources=datasets/finalizers,verbs=update
// +kubebuilder:rbac:groups=data.fluid.io,resources=dataloads,verbs=get
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;create

// setupProfile adds the controller that keeps the built-in profile.
func setupProfile(m *manager.Manager, settings plan.Settings) error {
	atStart := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: plan.BuiltInProfileName}})
		return nil
	})
	builtIn := predicate.NewPredicateFuncs(func(profile client.Object) bool { return profile.GetName() == plan.BuiltInProfileName })
	return m.NewController("profile").For(&fluid.ThinRuntimeProfile{}, builder.WithPredicates(builtIn)).WatchesRawSource(atStart).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			// Processes that share a cluster may have different images, and must not fight over it.
			shared := m.Options.WatchFilter != "" || len(m.Options.Namespaces) > 0
			profile := plan.BuiltInProfile(settings)
			settings.Record(profile)
			_, err := m.Applier.Apply(ctx, apply.Set{
				Objects: []apply.Object{{Object: profile, Once: shared}},
				Owns:    func(client.Object) bool { return true },
			})
			return reconcile.Result{}, err
		}))
}

func setupStatistics(m *manager.Manager, poller *statistics.Poller) error {
	operations := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !maps.Equal(e.ObjectOld.(*fluid.Dataset).Status.OperationRef, e.ObjectNew.(*fluid.Dataset).Status.OperationRef)
	}}
	return m.NewController("statistics").
		For(&fluid.ThinRuntime{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Watches(&fluid.Dataset{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(operations)).
		Watches(&appsv1.DaemonSet{}, owner.Enqueue(m.GetClient(), &fluid.ThinRuntime{}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Pod{}, mapped(func(_ context.Context, pod *corev1.Pod) []types.NamespacedName { return plan.RuntimeOf(pod) }), builder.WithPredicates(podChanged())).
		Complete(poller)
}

// autoRuntime gives a Dataset that has no runtime of any kind the built-in one, when that is due.
func (r *datasetReconciler) autoRuntime(ctx context.Context, s *scope.Scope, dataset *fluid.Dataset) error {
	if plan.AutoRuntime(dataset) == nil {
		return nil
	}
	// The time of creation is rounded down to the second.
	if wait := time.Until(dataset.CreationTimestamp.Add(r.autoRuntimeDelay + time.Second)); wait > 0 {
		s.WakeAfter(wait)
		return nil
	}
	// The cache may not yet show that the Dataset has had a runtime, or has gone.
	live, err := observe.Get[fluid.Dataset](ctx, r.observer.Live, client.ObjectKeyFromObject(dataset))
	if live == nil || live.UID != dataset.UID {
		return err
	}
	runtime := plan.AutoRuntime(live)
	if runtime == nil {
		return nil
	}
	if shard, ok := live.Labels[manager.ShardLabel]; ok {
		metav1.SetMetaDataLabel(&runtime.ObjectMeta, manager.ShardLabel, shard)
	}
	// A create and not an apply, so that a runtime which its author has just made wins.
	if err := r.client.Create(ctx, runtime, client.FieldOwner(fieldManager)); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("making ThinRuntime %s: %w", runtime.Name, err)
	}
	return nil
}
