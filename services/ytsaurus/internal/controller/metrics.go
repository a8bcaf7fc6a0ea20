package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/internal/validate"
)

// The names and labels are ytsaurus-k8s-operator's, so that alerts on them keep working.
var (
	groupLabels     = []string{"cluster", "cluster_namespace", "component_name"}
	onDeleteWaiting = prometheus.NewDesc("ytop_strategy_on_delete_waiting_time_seconds",
		"How long an update has waited for a group's pods to be deleted.", groupLabels, nil)
	budgetExhausted = prometheus.NewDesc("ytop_strategy_rolling_budget_exhausted",
		"Whether a group's roll is held up (1) by the pods that are down.", groupLabels, nil)
)

// scrapeLimit bounds the wait for a cache that has not filled yet.
const scrapeLimit = 2 * time.Second

// updateMetrics are read off the clusters' status at each scrape. So a wait grows with no
// pass, survives a restart, and leaves no series behind.
type updateMetrics struct {
	clusters func(context.Context) ([]layout.Cluster, error)
	now      func() time.Time
}

func (updateMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- onDeleteWaiting
	out <- budgetExhausted
}

func (m updateMetrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeLimit)
	defer cancel()
	clusters, err := m.clusters(ctx)
	if err != nil {
		log.Log.V(1).Info("Leaving updates out of a scrape", "because", err.Error())
	}
	for _, c := range clusters {
		if c.Status.State != ytv1.ClusterStateUpdating || len(validate.Cluster(c).Errors) > 0 {
			continue
		}
		for _, part := range component.All(c) {
			gauge := func(desc *prometheus.Desc, value float64) {
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, c.Name, c.Namespace, part.StatefulSet())
			}
			if since, waiting := strategy.AwaitingDeletion(part.Group); waiting {
				gauge(onDeleteWaiting, max(0, m.now().Sub(since).Seconds()))
			}
			if strategy.OverBudget(part.Group) {
				gauge(budgetExhausted, 1)
			} else if strategy.Pinned(part.Group).Mode == strategy.Rolling {
				gauge(budgetExhausted, 0)
			}
		}
	}
}

func (r *reconciler) registerMetrics() error {
	return metrics.Registry.Register(updateMetrics{now: time.Now, clusters: func(ctx context.Context) ([]layout.Cluster, error) {
		var list ytv1.YtsaurusList
		err := r.GetClient().List(ctx, &list)
		var clusters []layout.Cluster
		for i := range list.Items {
			if yt := &list.Items[i]; r.Serves(yt) && r.manages(yt) {
				clusters = append(clusters, r.cluster(yt))
			}
		}
		return clusters, err
	}})
}
