package convert

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

// filler draws from few values, so that names repeat and the special keys turn up.
func filler(seed int) *randfill.Filler {
	oneOf := func(c randfill.Continue, values ...string) string { return values[c.Intn(len(values))] }
	return randfill.NewWithSeed(int64(seed)).NilChance(0.3).NumElements(1, 3).Funcs(
		func(s *string, c randfill.Continue) { *s = oneOf(c, "a", "b", "c", v1beta1.NodePoolLabel) },
		func(n *int32, c randfill.Continue) { *n = c.Int31n(4) },
		func(op *corev1.NodeSelectorOperator, c randfill.Continue) {
			*op = corev1.NodeSelectorOperator(oneOf(c, "In", "NotIn"))
		},
		func(*metav1.TypeMeta, randfill.Continue) {},
		func(m *metav1.ObjectMeta, c randfill.Continue) {
			if flag := oneOf(c, "", "true", "TRUE", "false"); flag != "" {
				m.Annotations = map[string]string{v1beta1.HostNetworkKey: flag}
			}
		},
		func(raw *runtime.RawExtension, c randfill.Continue) {
			raw.Raw = []byte(oneOf(c, `{}`, `{"replicas":2}`, `{"replicas":"x","selector":1}`, `{"replicas":3,"selector":{"matchLabels":{"a":"b"}}}`, `[1]`))
		},
	)
}

func roundTrips[A, B any](t *testing.T, there func(*A, *B), back func(*B, *A)) {
	for seed := range 500 {
		var start, end A
		var other B
		filler(seed).Fill(&start)
		want := workload.Marshal(&start)
		there(&start, &other)
		back(&other, &end)
		// The saved parts are bookkeeping, and no part of what must come back.
		meta := any(&end).(metav1.Object).GetAnnotations()
		delete(meta, AlphaAnnotation)
		delete(meta, BetaAnnotation)
		g := NewWithT(t)
		g.Expect(workload.Marshal(&end)).To(MatchJSON(want), fmt.Sprint("seed ", seed))
		g.Expect(workload.Marshal(&start)).To(MatchJSON(want), "conversion must not change its input")
	}
}

func TestRoundTrips(t *testing.T) {
	t.Run("a v1alpha1 pool", func(t *testing.T) { roundTrips(t, PoolUp, PoolDown) })
	t.Run("a v1beta1 pool", func(t *testing.T) { roundTrips(t, PoolDown, PoolUp) })
	t.Run("a v1alpha1 set", func(t *testing.T) { roundTrips(t, SetUp, SetDown) })
	t.Run("a v1beta1 set", func(t *testing.T) { roundTrips(t, SetDown, SetUp) })
}

func TestSet(t *testing.T) {
	g := NewWithT(t)
	var alpha v1alpha1.YurtAppSet
	var beta v1beta1.YurtAppSet
	g.Expect(yaml.UnmarshalStrict([]byte(`{selector: {matchLabels: {app: a}}, workloadTemplate: {deploymentTemplate: {spec: {replicas: 2}}},
 topology: {pools: [
  {name: north, replicas: 3, tolerations: [{key: cold}], nodeSelectorTerm: {matchExpressions: [{key: apps.openyurt.io/nodepool, operator: In, values: [leeds, york]}]}},
  {name: bath, replicas: 1}]}}`), &alpha.Spec)).To(Succeed())

	SetUp(&alpha, &beta)
	g.Expect(yaml.Marshal(beta.Spec)).To(MatchYAML(`{pools: [leeds, york, bath], workload: {
 workloadTemplate: {deploymentTemplate: {spec: {replicas: 2, selector: {matchLabels: {app: a}}}}},
 workloadTweaks: [{pools: [leeds, york], tweaks: {replicas: 3}}, {pools: [bath], tweaks: {replicas: 1}}]}}`))

	t.Log("an edit in v1beta1 shows in v1alpha1, and each pool keeps its extras")
	beta.Spec.Pools = []string{"york", "hull"}
	beta.Status = v1beta1.YurtAppSetStatus{TotalWorkloads: 2, ReadyWorkloads: 1}
	SetDown(&beta, &alpha)
	g.Expect(yaml.Marshal(alpha.Spec.Topology.Pools)).To(MatchYAML(`[
 {name: york, replicas: 3, tolerations: [{key: cold}], nodeSelectorTerm: {matchExpressions: [{key: apps.openyurt.io/nodepool, operator: In, values: [york]}]}},
 {name: hull, replicas: 2, nodeSelectorTerm: {matchExpressions: [{key: apps.openyurt.io/nodepool, operator: In, values: [hull]}]}}]`))
	g.Expect(alpha.Status).To(Equal(v1alpha1.YurtAppSetStatus{Replicas: 4, ReadyReplicas: 2, TemplateType: "Deployment"}))

	t.Log("an unreadable annotation counts as empty")
	alpha.Annotations[BetaAnnotation] = "{"
	SetUp(&alpha, &beta)
	g.Expect(beta.Spec.Pools).To(Equal([]string{"york", "hull"}))
}

func TestNothingIsLost(t *testing.T) {
	const template = `workloadTemplate: {statefulSetTemplate: {spec: {replicas: 2, newer: true}}}`

	t.Run("faults 6 and 10: a topology's extras reach the planner, with or without an expression", func(t *testing.T) {
		g := NewWithT(t)
		var alpha v1alpha1.YurtAppSet
		var beta v1beta1.YurtAppSet
		g.Expect(yaml.UnmarshalStrict([]byte(`{selector: {matchLabels: {app: a}}, `+template+`, topology: {pools: [
 {name: york, replicas: 1, tolerations: [{key: cold}], patch: {spec: {minReadySeconds: 1}}},
 {name: bath, replicas: 1, nodeSelectorTerm: {matchExpressions: [{key: ssd, operator: Exists}]}},
 {name: hull, replicas: 1}]}}`), &alpha.Spec)).To(Succeed())
		SetUp(&alpha, &beta)
		g.Expect(beta.Spec.Pools).To(Equal([]string{"york", "bath", "hull"}))
		g.Expect(beta.Spec.Workload.WorkloadTemplate.StatefulSetTemplate.Spec.Raw).To(MatchJSON(`{"replicas":2,"newer":true,"selector":{"matchLabels":{"app":"a"}}}`))
		g.Expect(HasIdleSelector(&beta)).To(BeFalse())
		g.Expect(yaml.Marshal(Extras(&beta))).To(MatchYAML(`{york: {tolerations: [{key: cold}], patch: {spec: {minReadySeconds: 1}}},
 bath: {nodes: {matchExpressions: [{key: ssd, operator: Exists}]}}}`))

		beta.Spec.Pools = []string{"bath"}
		g.Expect(Extras(&beta)).To(HaveLen(1), "a pool that has left the list has no extras")
	})

	t.Run("fault 10: going down keeps the selector, the tweaks, the limit and the order", func(t *testing.T) {
		g := NewWithT(t)
		var alpha v1alpha1.YurtAppSet
		var beta, back v1beta1.YurtAppSet
		g.Expect(yaml.UnmarshalStrict([]byte(`{spec: {pools: [york, bath], nodepoolSelector: {}, revisionHistoryLimit: 3, workload: {`+template+`,
 workloadTweaks: [{pools: [bath], tweaks: {replicas: 4}}, {pools: [bath], tweaks: {replicas: 5, containerImages: [{name: a, targetImage: b}]}}]}},
 status: {totalWorkloads: 2, readyWorkloads: 0}}`), &beta)).To(Succeed())
		SetDown(&beta, &alpha)
		g.Expect(alpha.Spec.Topology.Pools).To(HaveExactElements(
			And(HaveField("Name", "york"), HaveField("Replicas", int32(2))), And(HaveField("Name", "bath"), HaveField("Replicas", int32(5)))))
		g.Expect(alpha.Spec.RevisionHistoryLimit).To(HaveValue(Equal(int32(3))))
		g.Expect(alpha.Status).To(Equal(v1alpha1.YurtAppSetStatus{Replicas: 4, TemplateType: "StatefulSet"}), "an unready workload is not counted")
		SetUp(&alpha, &back)
		g.Expect(back.Spec).To(Equal(beta.Spec))
	})
}
