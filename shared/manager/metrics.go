package manager

import (
	"context"
	"crypto/tls"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"quintet.dev/shared/inspect"
	"quintet.dev/shared/internal/certs"
	"quintet.dev/shared/internal/scrapers"
	"quintet.dev/shared/metrics"
	"quintet.dev/shared/version"
)

func metricsOptions(s Service, options Options, keeper *certs.Keeper) metricsserver.Options {
	server := metricsserver.Options{BindAddress: options.MetricsBindAddress}
	if !options.MetricsSecure {
		return server
	}
	server.SecureServing, server.FilterProvider = true, scrapers.Filter
	// The webhooks' certificate is renewed, and has a CA that a scraper can trust. Without
	// it, the server signs one itself.
	if s.servesWebhooks(options) {
		server.TLSOpts = []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = keeper.Certificate }}
	}
	return server
}

// addMetrics registers the service's version, and how its objects stand.
func (m *Manager) addMetrics() error {
	if m.Options.MetricsBindAddress == "0" {
		return nil
	}
	err := ctrlmetrics.Registry.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "quintet_build_info", Help: "Always 1: the service's name and version.",
		ConstLabels: prometheus.Labels{"name": m.service.Name, "version": version.String()},
	}, func() float64 { return 1 }))
	if err != nil || m.service.Inspector == nil {
		return err
	}
	// It runs in the leader alone, so that replicas do not count an object twice.
	return m.Add(ctrlmanager.RunnableFunc(m.followObjects))
}

// followObjects feeds the metrics from the cache's events, so that they also cover kinds
// with no reconciler, and objects that a reconciler skips.
func (m *Manager) followObjects(ctx context.Context) error {
	inspector := m.service.Inspector()
	// What no running controller needs may have no CRD, and is not cached.
	kinds := slices.DeleteFunc(slices.Clone(inspector.Kinds), func(kind client.Object) bool { return !m.needs(kind) })
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		gvk, err := m.GetClient().GroupVersionKindFor(kind)
		if err != nil {
			return err
		}
		names[i] = gvk.Kind
	}
	objects := metrics.NewObjects(names...)
	for i, kind := range kinds {
		informer, err := m.GetCache().GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if err == nil {
			_, err = informer.AddEventHandler(m.objectHandler(objects, names[i], inspector.Summary))
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("following %s for the metrics: %w", names[i], err)
		}
	}
	return ctrlmetrics.Registry.Register(objects)
}

func (m *Manager) needs(kind client.Object) bool {
	return slices.ContainsFunc(m.controllers, func(c Controller) bool {
		return slices.ContainsFunc(c.Needs, func(needed client.Object) bool { return reflect.TypeOf(needed) == reflect.TypeOf(kind) })
	})
}

func (m *Manager) objectHandler(objects *metrics.Objects, kind string, summarize func(client.Object) inspect.Summary) toolscache.ResourceEventHandler {
	observe := func(object client.Object, created bool) {
		if m.Serves(object) && (m.service.Assigned == nil || m.service.Assigned(m, object)) {
			objects.Observe(kind, object, summarize(object), created, time.Now())
		} else {
			objects.Forget(kind, object.GetNamespace(), object.GetName())
		}
	}
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, listedAtStart bool) { observe(object.(client.Object), !listedAtStart) },
		UpdateFunc: func(before, after any) {
			if old, object := before.(client.Object), after.(client.Object); old.GetResourceVersion() != object.GetResourceVersion() {
				observe(object, old.GetUID() != object.GetUID())
			}
		},
		DeleteFunc: func(object any) {
			if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
				objects.Forget(kind, name.Namespace, name.Name)
			}
		},
	}
}
