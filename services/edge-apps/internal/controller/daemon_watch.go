package controller

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/unbuilt"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/manager"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// SetupDaemons adds the YurtAppDaemon controller. It reads pools and never writes
// them, so it can run beside another NodePool controller.
func SetupDaemons(_ context.Context, m *manager.Manager) error {
	r := daemonReconciler{m}
	b := m.NewController("yurtappdaemon").
		For(&v1alpha1.YurtAppDaemon{}).
		Owns(&appsv1.ControllerRevision{}).
		Watches(&v1beta1.NodePool{}, r.poolEvents()).
		Watches(&v1alpha1.YurtAppOverrider{}, handler.EnqueueRequestsFromMapFunc(subjectOf)).
		Watches(&admissionv1.MutatingWebhookConfiguration{}, handler.EnqueueRequestsFromMapFunc(r.rivalsOf),
			builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	for _, kind := range workload.Kinds {
		b = b.Owns(kind.New().Object()).Watches(kind.New().Object(), handler.EnqueueRequestsFromMapFunc(r.adoptersOf))
	}
	return b.Complete(manager.Reconciler(m, r))
}

// poolEvents wakes only the daemons whose plans a pool's change can alter.
func (r daemonReconciler) poolEvents() handler.EventHandler {
	wake := func(ctx context.Context, q queue, before, after client.Object) {
		for _, request := range r.daemons(ctx, "", func(d *v1alpha1.YurtAppDaemon) bool { return concerns(d, before, after) }) {
			q.Add(request)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { wake(ctx, q, nil, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { wake(ctx, q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { wake(ctx, q, e.Object, nil) },
	}
}

// concerns takes nil for a pool that does not exist.
func concerns(daemon *v1alpha1.YurtAppDaemon, before, after client.Object) bool {
	a, _ := before.(*v1beta1.NodePool)
	b, _ := after.(*v1beta1.NodePool)
	was, is := a != nil && plan.Selects(daemon, a), b != nil && plan.Selects(daemon, b)
	if !was || !is {
		return was != is
	}
	return !equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints) ||
		unbuilt.Held(a) != unbuilt.Held(b) ||
		(a.Status.ReadyNodeNum == 0) != (b.Status.ReadyNodeNum == 0)
}

func subjectOf(_ context.Context, object client.Object) []reconcile.Request {
	subject := object.(*v1alpha1.YurtAppOverrider).Subject
	if subject.Kind != "YurtAppDaemon" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: subject.Name}}}
}

func (r daemonReconciler) rivalsOf(ctx context.Context, object client.Object) []reconcile.Request {
	if !hasRivalWebhook(*object.(*admissionv1.MutatingWebhookConfiguration)) {
		return nil
	}
	return r.daemons(ctx, "", func(*v1alpha1.YurtAppDaemon) bool { return true })
}

func (r daemonReconciler) adoptersOf(ctx context.Context, w client.Object) []reconcile.Request {
	if metav1.GetControllerOfNoCopy(w) != nil {
		return nil
	}
	return r.daemons(ctx, w.GetNamespace(), func(d *v1alpha1.YurtAppDaemon) bool {
		selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
		return err == nil && selector.Matches(labels.Set(w.GetLabels()))
	})
}

func (r daemonReconciler) daemons(ctx context.Context, namespace string, match func(*v1alpha1.YurtAppDaemon) bool) []reconcile.Request {
	var list v1alpha1.YurtAppDaemonList
	if err := r.GetClient().List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list daemons")
	}
	var requests []reconcile.Request
	for i := range list.Items {
		if daemon := &list.Items[i]; r.Serves(daemon) && match(daemon) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(daemon)})
		}
	}
	return requests
}
