package manager

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"quintet.dev/shared/apply"
	"quintet.dev/shared/internal/certs"
	"quintet.dev/shared/roster"
	"quintet.dev/shared/version"
)

// passTimeout frees a worker from a pass that hangs.
const passTimeout = 5 * time.Minute

func start(ctx context.Context, s Service, options Options, controllers []Controller) error {
	restConfig, err := loadConfig(s, options.Kubeconfig)
	if err != nil {
		return err
	}
	scheme, err := preflight(restConfig, s, controllers)
	if err != nil {
		return err
	}
	keeper, err := certs.NewKeeper(restConfig, s.objectName(), options.ServiceNamespace, s.ConvertedCRDs)
	if err != nil {
		return err
	}
	if s.CertificateSecret != "" {
		keeper.UseSecret(s.CertificateSecret)
	}
	m, err := newManager(restConfig, s, options, controllers, managerOptions(s, options, scheme, keeper))
	if err != nil {
		return err
	}
	for _, controller := range controllers {
		if err := controller.Setup(ctx, m); err != nil {
			return fmt.Errorf("setting up controller %s: %w", controller.Name, err)
		}
	}
	if err := errors.Join(m.addMetrics(), m.AddHealthzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	webhooks := s.servesWebhooks(options)
	// Filling a cache can need our own conversion webhook, and a Service sends calls only to
	// pods that are ready. So a service that converts is ready before its caches are.
	if !webhooks || len(s.ConvertedCRDs) == 0 {
		if err := m.AddReadyzCheck("caches", m.cachesSynced); err != nil {
			return err
		}
	}
	if webhooks {
		if err := s.Webhooks(ctx, m); err != nil {
			return fmt.Errorf("setting up webhooks: %w", err)
		}
		// The check makes a handshake, so it also needs the certificate.
		if err := m.AddReadyzCheck("webhooks", m.GetWebhookServer().StartedChecker()); err != nil {
			return err
		}
		// Not a runnable of the manager: those wait for the caches, and filling a cache
		// can need our own conversion webhook.
		go keeper.Run(ctx)
	}
	for _, r := range m.rosters {
		if err := m.Add(r); err != nil {
			return err
		}
	}

	paceCollector(ctx, m.awaitCaches)
	log.Log.Info("Starting", "service", s.Name, "version", version.String(), "controllers", controllerNames(controllers))
	return m.Start(ctx)
}

func newManager(restConfig *rest.Config, s Service, options Options, controllers []Controller, settings ctrlmanager.Options) (*Manager, error) {
	byType := sieves{}
	settings.Cache.NewInformer = byType.newInformer
	inner, err := ctrlmanager.New(restConfig, settings)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		Manager: inner, Options: options, service: s, controllers: controllers, rosters: map[string]*roster.Roster{},
		Applier: apply.New(inner.GetClient(), inner.GetAPIReader(), s.objectName()),
		Events:  inner.GetEventRecorder(s.objectName()),
	}
	if s.Sieves != nil {
		for kind, sieve := range s.Sieves(m) {
			byType[reflect.TypeOf(kind)] = sieve
		}
	}
	m.metadata, err = metadata.NewForConfigAndClient(inner.GetConfig(), inner.GetHTTPClient())
	return m, err
}

func managerOptions(s Service, options Options, scheme *runtime.Scheme, keeper *certs.Keeper) ctrlmanager.Options {
	caching := cache.Options{SyncPeriod: &options.SyncPeriod}
	if s.Cache != nil {
		caching.ByObject = s.Cache(options)
	}
	if len(options.Namespaces) > 0 {
		caching.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range options.Namespaces {
			caching.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return ctrlmanager.Options{
		Scheme:                        scheme,
		Cache:                         caching,
		Client:                        client.Options{Cache: &client.CacheOptions{DisableFor: s.Uncached}},
		Controller:                    config.Controller{MaxConcurrentReconciles: options.Concurrency, ReconciliationTimeout: passTimeout},
		LeaderElection:                options.LeaderElect,
		LeaderElectionID:              leaseName(s, options.WatchFilter),
		LeaderElectionNamespace:       options.ServiceNamespace,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsOptions(s, options, keeper),
		PprofBindAddress:              options.ProfilerAddress,
		HealthProbeBindAddress:        options.HealthProbeBindAddress,
		WebhookServer: webhook.NewServer(webhook.Options{
			Host: options.WebhookHost, Port: options.WebhookPort,
			TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = keeper.Certificate }},
		}),
	}
}

// leaseName gives each shard its own lease. A label's value may hold characters that a name may not.
func leaseName(s Service, shard string) string {
	switch {
	case shard == "":
		return s.objectName()
	case len(validation.IsDNS1123Label(shard)) == 0:
		return s.objectName() + "-" + shard
	}
	return fmt.Sprintf("%s-%.8x", s.objectName(), sha256.Sum256([]byte(shard)))
}

func (m *Manager) cachesSynced(request *http.Request) error {
	ctx, cancel := context.WithTimeout(request.Context(), 200*time.Millisecond)
	defer cancel()
	return m.awaitCaches(ctx)
}

func (m *Manager) awaitCaches(ctx context.Context) error {
	if !m.GetCache().WaitForCacheSync(ctx) {
		return errors.New("the caches are not filled yet")
	}
	for _, r := range m.rosters {
		if err := r.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}
