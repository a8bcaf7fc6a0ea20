package manager

import (
	"context"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/shared/scope"
)

const (
	firstBackoff = 100 * time.Millisecond
	// A pass waits for the cache to show the last pass's own writes: it looks again
	// after staleRetry, for at most staleLimit.
	staleRetry = 20 * time.Millisecond
	staleLimit = 30 * time.Second
)

// NewController starts building a controller with the service's [Manager.ControllerOptions].
func (m *Manager) NewController(name string) *builder.Builder {
	return builder.ControllerManagedBy(m).Named(name).WithOptions(m.ControllerOptions())
}

// ControllerOptions returns the workers and the backoff for one controller.
func (m *Manager) ControllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: m.Options.Concurrency,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstBackoff, m.service.MaxBackoff),
	}
}

// Serves reports whether an object is within --namespace and --watch-filter.
func (m *Manager) Serves(object metav1.Object) bool {
	o := m.Options
	if len(o.Namespaces) > 0 && object.GetNamespace() != "" && !slices.Contains(o.Namespaces, object.GetNamespace()) {
		return false
	}
	return o.WatchFilter == "" || object.GetLabels()[m.service.ShardLabel] == o.WatchFilter
}

// Reconciler hands r the objects that it should work on. It skips one that is gone,
// paused or not served, and holds one back until the cache shows what r last wrote to
// it through a scope, so that r does not repeat its work.
func Reconciler[T client.Object](m *Manager, r reconcile.ObjectReconciler[T]) reconcile.Reconciler {
	written := cache.NewExpiring()
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		object := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
		if err := m.GetClient().Get(ctx, request.NamespacedName, object); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if !m.Serves(object) {
			return reconcile.Result{}, nil
		}
		if scope.Paused(object) {
			log.FromContext(ctx).V(1).Info("Skipping a paused object", "annotation", scope.PausedAnnotation)
			return reconcile.Result{}, nil
		}
		read := object.GetResourceVersion()
		if latest, ok := written.Get(request); ok {
			if order, err := resourceversion.CompareResourceVersion(read, latest.(string)); err == nil && order < 0 {
				return reconcile.Result{RequeueAfter: staleRetry}, nil
			}
		}
		result, err := r.Reconcile(ctx, object)
		if object.GetResourceVersion() != read {
			written.Set(request, object.GetResourceVersion(), staleLimit)
		}
		return result, err
	})
}
