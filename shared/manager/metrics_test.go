package manager

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/inspect"
	"quintet.dev/shared/metrics"
)

func TestOnlyObjectsThatAreServedHaveSeries(t *testing.T) {
	g := NewWithT(t)
	m := &Manager{Options: Options{WatchFilter: "mine"}, service: Service{
		ShardLabel: ShardLabel, Assigned: func(_ *Manager, object client.Object) bool { return object.GetName() != "unassigned" },
	}}
	objects, registry := metrics.NewObjects("Pod"), prometheus.NewPedanticRegistry()
	registry.MustRegister(objects)
	reported := func() (names []string) {
		families, err := registry.Gather()
		g.Expect(err).NotTo(HaveOccurred())
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				for _, label := range metric.GetLabel() {
					if label.GetName() == "name" {
						names = append(names, label.GetValue())
					}
				}
			}
		}
		return names
	}
	pod := func(name, shard string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: shard, Labels: map[string]string{ShardLabel: shard}}}
	}

	handler := m.objectHandler(objects, "Pod", inspect.Summarize)
	for _, name := range []string{"stays", "moves", "goes", "vanishes", "unassigned"} {
		handler.OnAdd(pod(name, "mine"), true)
	}
	handler.OnAdd(pod("foreign", "theirs"), false)
	g.Expect(reported()).To(ConsistOf("stays", "moves", "goes", "vanishes"))

	handler.OnUpdate(pod("moves", "mine"), pod("moves", "theirs"))
	handler.OnDelete(pod("goes", "mine"))
	handler.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "shop/vanishes"})
	g.Expect(reported()).To(ConsistOf("stays"))
}
