// Package service is dataset-watch as its binary and the command line see it.
package service

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/admission"
	"quintet.dev/services/dataset-watch/internal/app"
	"quintet.dev/services/dataset-watch/internal/controller"
	"quintet.dev/services/dataset-watch/internal/observe"
	operations "quintet.dev/services/dataset-watch/internal/operation/control"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/podhook"
	references "quintet.dev/services/dataset-watch/internal/reference/reconciler"
	"quintet.dev/services/dataset-watch/watch"
	"quintet.dev/shared/manager"
)

// AddToScheme adds the service's kinds.
func AddToScheme(scheme *runtime.Scheme) error { return fluid.AddToScheme(scheme) }

// New describes the service to [manager.Main].
func New() manager.Service {
	f := &flags{Settings: plan.DefaultSettings()}
	indexed := false
	// withIndexes has them added by whichever part that needs them is set up first.
	withIndexes := func(setup func(*manager.Manager) error) func(context.Context, *manager.Manager) error {
		return func(ctx context.Context, m *manager.Manager) error {
			if !indexed {
				indexed = true
				if err := observe.AddIndexes(ctx, m.GetFieldIndexer()); err != nil {
					return err
				}
			}
			return setup(m)
		}
	}
	core := []client.Object{&fluid.Dataset{}, &fluid.ThinRuntime{}, &fluid.ThinRuntimeProfile{}}
	return manager.Service{
		Name:              "dataset-watch",
		AddToScheme:       AddToScheme,
		Inspector:         Inspector,
		AddFlags:          f.add,
		Validate:          f.validate,
		Cache:             func(manager.Options) map[client.Object]cache.ByObject { return observe.CacheLimits() },
		Sieves:            observe.Sieves,
		Uncached:          []client.Object{&corev1.Secret{}},
		CertificateSecret: watch.CertificateSecretName,
		Controllers: []manager.Controller{
			{Name: "dataset", Needs: core, Setup: withIndexes(func(m *manager.Manager) error { return controller.SetupDataset(m, f.Settings) })},
			{Name: "reference", Needs: core, Setup: withIndexes(references.Setup)},
			{Name: "thinruntime", Needs: core, Setup: withIndexes(func(m *manager.Manager) error { return controller.SetupRuntime(m, f.Settings) })},
			{
				Name:  "operations",
				Needs: append([]client.Object{&fluid.DataLoad{}, &fluid.DataProcess{}, &fluid.DataMigrate{}, &fluid.DataBackup{}}, core...),
				Setup: func(ctx context.Context, m *manager.Manager) error { return operations.Setup(ctx, m, f.Settings) },
			},
			{Name: "scripts", Needs: core, Setup: podhook.SetupScripts},
			{Name: "app", Setup: app.Setup},
		},
		Webhooks: withIndexes(func(m *manager.Manager) error {
			references.SetupWebhook(m)
			return errors.Join(
				trustPodWebhook(m),
				podhook.Setup(m, f.Settings),
				admission.Setup(m, f.Settings),
				operations.SetupWebhooks(m, f.Settings),
			)
		}),
	}
}

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,resourceNames=fluid-pod-admission-webhook,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",namespace=quintet-system,resources=secrets,resourceNames=fluid-webhook-certs,verbs=get;list;watch;update

// trustPodWebhook keeps the caBundle of the pod webhook, whose configuration has Fluid's
// name and so is not one of the manager's. The manager renews the Secret.
func trustPodWebhook(m *manager.Manager) error {
	certificates := watch.NewCertificateBuilder(m.GetClient(), m.GetLogger())
	certificates.Namespace = m.Options.ServiceNamespace
	return watch.SetupWatcherForWebhook(m, certificates, nil)
}
