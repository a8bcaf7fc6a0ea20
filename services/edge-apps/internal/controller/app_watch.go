package controller

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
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
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/manager"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// SetupDaemons adds the YurtAppDaemon controller. It reads pools and never writes
// them, so it can run beside another NodePool controller.
func SetupDaemons(ctx context.Context, m *manager.Manager) error {
	return setupApps(ctx, m, "yurtappdaemon", &v1alpha1.YurtAppDaemon{})
}

// SetupSets adds the YurtAppSet controller, which is the same engine.
func SetupSets(ctx context.Context, m *manager.Manager) error {
	return setupApps(ctx, m, "yurtappset", &v1beta1.YurtAppSet{})
}

// typedReconciler fits an [appReconciler] to one type of app.
type typedReconciler[T client.Object] struct{ appReconciler }

func (r typedReconciler[T]) Reconcile(ctx context.Context, app T) (reconcile.Result, error) {
	return r.reconcile(ctx, app)
}

func setupApps[T client.Object](ctx context.Context, m *manager.Manager, name string, example T) error {
	r := appReconciler{
		Manager: m, kind: plan.KindOf(example), turns: observe.NewTurns(longestTurn, turnPatience),
		settled: cache.NewExpiring(), pauses: cache.NewExpiring(), sharedWrites: make(chan struct{}, sharedWrites),
	}
	if err := observe.IndexWorkloads(ctx, m.GetFieldIndexer(), r.kind); err != nil {
		return err
	}
	b := m.NewController(name).
		For(example).
		Owns(&appsv1.ControllerRevision{}).
		Watches(&v1beta1.NodePool{}, r.poolEvents()).
		Watches(&admissionv1.MutatingWebhookConfiguration{}, handler.EnqueueRequestsFromMapFunc(r.rivalsOf),
			builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	if observe.Served(m.GetRESTMapper(), "YurtAppOverrider") {
		b = b.Watches(&v1alpha1.YurtAppOverrider{}, handler.EnqueueRequestsFromMapFunc(r.subjectOf))
	}
	for _, kind := range workload.Kinds {
		b = b.Owns(kind.New().Object(), builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return !r.mayWait(e) }})).
			Watches(kind.New().Object(), handler.Funcs{UpdateFunc: r.wakeAfterPause}).
			Watches(kind.New().Object(), handler.EnqueueRequestsFromMapFunc(r.adoptersOf))
	}
	return b.Complete(manager.Reconciler(m, typedReconciler[T]{r}))
}

// mayWait reports whether an update left a workload with its spec, and with the same app of our kind.
func (r appReconciler) mayWait(e event.UpdateEvent) bool {
	before, after := metav1.GetControllerOfNoCopy(e.ObjectOld), metav1.GetControllerOfNoCopy(e.ObjectNew)
	return before != nil && after != nil && before.UID == after.UID && after.Kind == r.kind && e.ObjectOld.GetGeneration() == e.ObjectNew.GetGeneration()
}

func (r appReconciler) wakeAfterPause(_ context.Context, e event.UpdateEvent, q queue) {
	if !r.mayWait(e) {
		return
	}
	app := metav1.GetControllerOfNoCopy(e.ObjectNew)
	pause, _ := r.pauses.Get(app.UID)
	end, _ := pause.(time.Time)
	q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: e.ObjectNew.GetNamespace(), Name: app.Name}}, max(0, time.Until(end)))
}

// poolEvents wakes only the apps whose plans a pool's change can alter.
func (r appReconciler) poolEvents() handler.EventHandler {
	wake := func(ctx context.Context, q queue, old, now client.Object) {
		before, _ := old.(*v1beta1.NodePool)
		after, _ := now.(*v1beta1.NodePool)
		for _, request := range r.apps(ctx, "", func(app client.Object) bool { return plan.Concerns(app, before, after) }) {
			q.Add(request)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			// Every app has a first pass anyway, once all the caches are full.
			if !e.IsInInitialList {
				wake(ctx, q, nil, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { wake(ctx, q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { wake(ctx, q, e.Object, nil) },
	}
}

func (r appReconciler) subjectOf(_ context.Context, object client.Object) []reconcile.Request {
	subject := object.(*v1alpha1.YurtAppOverrider).Subject
	if subject.Kind != r.kind {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: subject.Name}}}
}

func (r appReconciler) rivalsOf(ctx context.Context, object client.Object) []reconcile.Request {
	if !observe.HasRivalWebhook(*object.(*admissionv1.MutatingWebhookConfiguration)) {
		return nil
	}
	return r.apps(ctx, "", func(client.Object) bool { return true })
}

func (r appReconciler) adoptersOf(ctx context.Context, w client.Object) []reconcile.Request {
	if metav1.GetControllerOfNoCopy(w) != nil {
		return nil
	}
	return r.apps(ctx, w.GetNamespace(), func(app client.Object) bool { return plan.MayAdopt(app, w) })
}

func (r appReconciler) apps(ctx context.Context, namespace string, match func(client.Object) bool) []reconcile.Request {
	apps, err := observe.AppsOfKind(ctx, r.GetClient(), namespace, r.kind)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find the apps that an event concerns")
	}
	var requests []reconcile.Request
	for _, app := range apps {
		if r.Serves(app) && match(app) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)})
		}
	}
	return requests
}
