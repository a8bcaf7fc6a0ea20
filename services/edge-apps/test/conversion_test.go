package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

var _ = Describe("Conversion", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	alpha := func() (*v1alpha1.YurtAppSet, error) {
		set := &v1alpha1.YurtAppSet{}
		return set, c.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "cache"}, set)
	}

	It("keeps all of a v1alpha1 pool", func() {
		Expect(s.apply(`{apiVersion: apps.openyurt.io/v1alpha1, kind: NodePool,
			metadata: {name: @-a, annotations: {nodepool.openyurt.io/hostnetwork: "True"}}, spec: {selector: {matchLabels: {a: b}}}}`)).
			To(ContainSubstring("spec.selector selects nothing"))
		Expect(get[v1beta1.NodePool](s, "a")().Spec).To(Equal(v1beta1.NodePoolSpec{Type: v1beta1.Edge, HostNetwork: true}))
		Expect(get[v1alpha1.NodePool](s, "a")().Spec.Selector.MatchLabels).To(HaveKey("a"))
	})

	DescribeTable("faults 6 and 10: runs all of a v1alpha1 set", func(kind *workload.Kind) {
		s.kind = kind
		set := `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppSet, metadata: {name: cache}, spec: {selector: {matchLabels: {app: cache}},
			workloadTemplate: {` + kind.Field + `: {spec: {replicas: 1, template: {metadata: {labels: {app: cache}}, spec: {containers: [{name: main, image: "cache:1"}]}}}}},
			topology: {pools: [{name: @-b, replicas: 1}, {name: north, replicas: 2, tolerations: [{key: store, operator: Exists}],
				nodeSelectorTerm: {matchExpressions: [{key: apps.openyurt.io/nodepool, operator: In, values: [@-a]}, {key: slow, operator: DoesNotExist}]},
				patch: {spec: {template: {spec: {containers: [{name: main, image: "cache:2"}]}}}}}]}}}`
		s.apply(staffed("a", "taints: [{key: store, effect: NoSchedule}]"), staffed("b", ""), set)
		Eventually(alpha).Should(HaveField("Status", And(HaveField("ReadyReplicas", int32(2)), HaveField("TemplateType", kind.Name))))
		a := s.workload("a")
		Expect(a).To(And(hasReplicas(2), runsImage("cache:2")))
		Expect(a.Pod().Spec.Tolerations).To(ConsistOf(HaveField("Key", "store")))
		Expect(a.Pod().Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).To(ConsistOf(
			HaveField("MatchExpressions", []corev1.NodeSelectorRequirement{{Key: "slow", Operator: corev1.NodeSelectorOpDoesNotExist}})))
		Expect(s.workload("b")).To(And(hasReplicas(1), runsImage("cache:1")))

		By("judging and following an edit that only v1alpha1 can say")
		Expect(s.refused(strings.Replace(set, `image: "cache:2"`, `image: ""`, 1))).To(ContainSubstring("after spec.topology.pools[north]"))
		edit := strings.Replace(set, "cache:2", "cache:3", 1)
		Eventually(s.preview(edit)).Should(ContainSubstring("restarts 2 pods in 1 pool"))
		s.apply(edit)
		Eventually(s.in("a")).Should(runsImage("cache:3"))
	}, Entry("of Deployments", workload.Deployment), Entry("of StatefulSets", workload.StatefulSet))

	It("keeps what only v1beta1 can say of a set through an edit in v1alpha1", func() {
		s.apply(s.cache(`{pools: [@-a], tweaks: {patches: [{operation: add, path: /spec/minReadySeconds, value: 1}]}}`, "spec: {", "spec: {pools: [@-a], "))
		s.kubectl(`patch yurtappsets.v1alpha1.apps.openyurt.io cache --type=json -p [{"op":"replace","path":"/spec/topology/pools/0/replicas","value":5}]`)
		Expect(alpha()).To(HaveField("Spec.Topology.Pools", ConsistOf(HaveField("Replicas", int32(5)))))
		Expect(s.storedCache().Spec.NodePoolSelector).NotTo(BeNil())
		Expect(s.storedCache().Spec.Workload.WorkloadTweaks).To(HaveExactElements(
			HaveField("Tweaks.Patches", HaveLen(1)), HaveField("Tweaks.Replicas", HaveValue(BeEquivalentTo(5)))))
	})
})
