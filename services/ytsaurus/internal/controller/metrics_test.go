package controller

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
)

func TestUpdateMetrics(t *testing.T) {
	g, start := NewWithT(t), time.Unix(1000, 0)
	yt := fixture.Edited(`updatePlan: [{component: {type: HttpProxy}, strategy: {rollingUpdate: {}}}, {component: {type: Discovery}, strategy: {rollingUpdate: {}}}]`)
	yt.Status.State = ytv1.ClusterStateUpdating
	for _, name := range []string{"MasterWaitingOnDeleteUpdate", "HttpProxyRollingBudgetExhausted"} {
		yt.Status.UpdateStatus.Conditions = append(yt.Status.UpdateStatus.Conditions,
			metav1.Condition{Type: name, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(start)})
	}
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(updateMetrics{
		clusters: func(context.Context) ([]layout.Cluster, error) {
			return []layout.Cluster{{Ytsaurus: yt, Domain: "d"}}, nil
		},
		now: func() time.Time { return start.Add(65 * time.Second) },
	})
	scrape := func() ([]string, error) {
		families, err := registry.Gather()
		var lines []string
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				line := family.GetName()
				for _, label := range metric.GetLabel() {
					line += " " + label.GetName() + "=" + label.GetValue()
				}
				lines = append(lines, fmt.Sprint(line, " ", metric.GetGauge().GetValue()))
			}
		}
		return lines, err
	}
	g.Expect(scrape()).To(ConsistOf(
		"ytop_strategy_on_delete_waiting_time_seconds cluster=yt cluster_namespace=ns component_name=ms 65",
		"ytop_strategy_rolling_budget_exhausted cluster=yt cluster_namespace=ns component_name=hp 1",
		"ytop_strategy_rolling_budget_exhausted cluster=yt cluster_namespace=ns component_name=ds 0"))
	yt.Status.State = ytv1.ClusterStateRunning
	g.Expect(scrape()).To(BeEmpty())
}
