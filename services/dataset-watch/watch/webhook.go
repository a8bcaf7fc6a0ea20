package watch

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/shared/webhookcert"
)

const (
	// WebhookName names the MutatingWebhookConfiguration that [SetupWatcherForWebhook] keeps.
	WebhookName = "fluid-pod-admission-webhook"

	// renewalCheck is far shorter than the notice with which certificates are renewed.
	renewalCheck = 12 * time.Hour
)

// SetupWatcherForWebhook adds the controller webhook-controller, which sets caBundle on every
// webhook of the configuration [WebhookName]. It runs when that is created or updated, changed
// or not, and when the builder's Secret changes. It runs on every replica, leader or not.
//
// The bundle is the Secret's, or caCert while that has none. If the builder has built the
// certificates, the controller also renews them, in the Secret and in the builder's folder.
func SetupWatcherForWebhook(mgr manager.Manager, builder *CertificateBuilder, caCert []byte, extra ...Option) error {
	return setupWebhook(mgr, controller.Options{}, builder, caCert, extra)
}

func setupWebhook(mgr manager.Manager, options controller.Options, builder *CertificateBuilder, caCert []byte, extra []Option) error {
	r := &webhookReconciler{manager: mgr, builder: builder, fallback: caCert}
	options.NeedLeaderElection = new(false)
	var sources []source.Source
	if builder.Namespace != "" {
		sources = append(sources, source.Func(r.followSecret))
	}
	return setup(mgr, options, r, []watch{{r.ManagedResource(), &handler.EnqueueRequestForObject{}, webhookEvents()}}, extra, sources...)
}

func webhookEvents() predicate.Predicate {
	named := func(object client.Object) bool {
		configuration, ok := object.(*admissionv1.MutatingWebhookConfiguration)
		return ok && configuration.Name == WebhookName
	}
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return named(e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool { return named(e.ObjectOld) && named(e.ObjectNew) },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	}
}

type webhookReconciler struct {
	manager  manager.Manager
	builder  *CertificateBuilder
	fallback []byte
}

func (*webhookReconciler) ControllerName() string { return "webhook-controller" }

func (*webhookReconciler) ManagedResource() client.Object {
	return &admissionv1.MutatingWebhookConfiguration{}
}

// Reconcile reads past the cache, or a replica that lags would put an old CA back.
func (r *webhookReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, certificateTimeout)
	defer cancel()
	live := r.manager.GetAPIReader()
	ca, err := r.builder.bundle(ctx, live)
	if len(ca) == 0 {
		ca = r.fallback
	}
	if err == nil && len(ca) > 0 {
		err = client.IgnoreNotFound(r.builder.patch(ctx, live, WebhookName, ca))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: renewalCheck}, nil
}

// followSecret has a watch of its own, since the manager's cache would hold every Secret.
func (r *webhookReconciler) followSecret(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	changes, err := webhookcert.Changes(ctx, r.manager.GetConfig(), r.builder.secret())
	if err != nil {
		return err
	}
	go func() {
		for {
			select {
			case <-changes:
				queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: WebhookName}})
			case <-ctx.Done():
				return
			}
		}
	}()
	return nil
}
