package release

import (
	"context"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=chyts;spyts,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.ytsaurus.tech,resources=chyts/status;spyts/status;chyts/finalizers;spyts/finalizers,verbs=update

type reconciler[T Object] struct {
	*manager.Manager
	options controller.Options
	// kind is an empty release, for its type.
	kind release
}

// Controllers returns the controllers of Chyt and Spyt. The service's flags reach them through withOptions.
func Controllers(withOptions func(func(*manager.Manager, controller.Options) error) func(context.Context, *manager.Manager) error) []manager.Controller {
	return []manager.Controller{
		{Name: "chyt", Needs: []client.Object{&ytv1.Chyt{}, &ytv1.Ytsaurus{}}, Setup: withOptions(setupOf(&ytv1.Chyt{}))},
		{Name: "spyt", Needs: []client.Object{&ytv1.Spyt{}, &ytv1.Ytsaurus{}}, Setup: withOptions(setupOf(&ytv1.Spyt{}))},
	}
}

func setupOf[T Object](kind T) func(*manager.Manager, controller.Options) error {
	return func(m *manager.Manager, options controller.Options) error {
		r := &reconciler[T]{m, options, releaseOf(kind)}
		// A job's pod tells why it fails.
		jobPods := predicate.NewPredicateFuncs(func(pod client.Object) bool {
			return pod.GetLabels()[layout.LabelKind] == "yt-"+r.kind.controller+"-init-job"
		})
		return m.NewController(r.kind.controller).
			For(kind).
			Owns(&batchv1.Job{}).Owns(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
			Watches(&ytv1.Ytsaurus{}, r.releasesOf(client.Object.GetName)).
			Watches(&corev1.Pod{}, r.releasesOf(func(pod client.Object) string { return pod.GetLabels()[layout.LabelCluster] }), builder.WithPredicates(jobPods)).
			Complete(manager.Reconciler(m, r))
	}
}

// releasesOf wakes the releases of the cluster that an object stands for.
func (r *reconciler[T]) releasesOf(cluster func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
		var requests []reconcile.Request
		list := r.kind.newList()
		err := r.GetClient().List(ctx, list, client.InNamespace(changed.GetNamespace()))
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				if object, ok := item.(T); ok && ClusterName(object) == cluster(changed) {
					requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
				}
				return nil
			})
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot list releases", "kind", r.kind.controller)
		}
		return requests
	})
}

func (r *reconciler[T]) Reconcile(ctx context.Context, object T) (reconcile.Result, error) {
	// The garbage collector does all that deleting takes. The uploads stay.
	if object.GetDeletionTimestamp() != nil || !r.options.Assigned(object) {
		return reconcile.Result{}, nil
	}
	s := scope.New(r.GetClient(), object)
	next, err := r.plan(ctx, r.GetClient(), object)
	if err == nil && next.Risky {
		next, err = r.planLive(ctx, object)
	}
	if errors.Is(err, errOutdated) {
		return reconcile.Result{}, nil // the event that is late brings the next pass
	}
	if err == nil {
		err = controller.Apply(ctx, r.Manager, object, next.Step)
	}
	if err != nil {
		return s.Report(ctx, err)
	}

	releaseOf(object).status.ReleaseStatus = next.Phase
	s.SetConditions(condition.True("OperatorVersion", "Observed", validate.CompatibleVersion))
	s.SetConditions(next.Conditions...)
	s.RemoveConditions(next.Forget...)
	if next.Blocker == nil {
		s.SetConditions(condition.True(condition.Ready, string(Finished), "%s", next.Summary))
	}
	s.WakeAfter(next.RetryAfter)
	return s.Report(ctx, next.Blocker)
}

func (r *reconciler[T]) plan(ctx context.Context, reader client.Reader, object T) (Plan, error) {
	seen, err := Observe(ctx, reader, object)
	if err != nil {
		return Plan{}, err
	}
	return Next(object, seen, r.options.Domain), nil
}

// Observe returns what a release is planned from.
func Observe(ctx context.Context, reader client.Reader, object Object) (Observed, error) {
	children, err := controller.Observe(ctx, reader, object)
	if err != nil {
		return Observed{}, err
	}
	seen := Observed{Observed: children}
	if name := ClusterName(object); name != "" {
		yt := &ytv1.Ytsaurus{}
		if err = reader.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: name}, yt); err == nil {
			seen.Cluster = yt
			seen.ClusterRecords, err = controller.Records(ctx, reader, yt)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return Observed{}, fmt.Errorf("reading Ytsaurus %s: %w", name, err)
		}
	}
	return seen, nil
}

var errOutdated = errors.New("the release has changed or gone since it was cached")

// planLive trusts no cache. The release is read last, so that Jobs which went with it are not run again.
func (r *reconciler[T]) planLive(ctx context.Context, object T) (Plan, error) {
	next, err := r.plan(ctx, r.GetAPIReader(), object)
	if err != nil {
		return Plan{}, err
	}
	live, _ := object.DeepCopyObject().(T)
	switch err := r.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(object), live); {
	case apierrors.IsNotFound(err) || err == nil && live.GetResourceVersion() != object.GetResourceVersion():
		return Plan{}, errOutdated
	case err != nil:
		return Plan{}, fmt.Errorf("reading the release: %w", err)
	}
	return next, nil
}
