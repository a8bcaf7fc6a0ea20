package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

// withEdits returns text after each pair of edits: old, new.
func withEdits(text string, edits ...string) string {
	GinkgoHelper()
	for i := 0; i < len(edits); i += 2 {
		Expect(text).To(ContainSubstring(edits[i]))
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	return text
}

// cache returns the manifest of the set "cache", with these tweaks and edits.
func (s *site) cache(tweaks string, edits ...string) string {
	GinkgoHelper()
	return withEdits(`{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet, metadata: {name: cache},
 spec: {nodepoolSelector: {matchLabels: {site: @}}, workload: {workloadTweaks: [`+tweaks+`],
  workloadTemplate: {`+s.kind.Field+`: {spec: {replicas: 1, selector: {matchLabels: {app: cache}}, template: {
   metadata: {labels: {app: cache}}, spec: {containers: [{name: main, image: "cache:1"}]}}}}}}}}`, edits...)
}

func (s *site) storedCache() *v1beta1.YurtAppSet {
	GinkgoHelper()
	set := &v1beta1.YurtAppSet{}
	Expect(c.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "cache"}, set)).To(Succeed())
	return set
}

// cacheReady returns the set's Ready condition of the present generation, or an empty one.
func (s *site) cacheReady() metav1.Condition {
	set := s.storedCache()
	if ready := condition.Get(set, condition.Ready); ready != nil && set.Status.ObservedGeneration == set.Generation {
		return *ready
	}
	return metav1.Condition{}
}

func hasReplicas(n int32) types.GomegaMatcher { return HaveField("Replicas()", n) }

func hasSite(pool string) types.GomegaMatcher {
	return HaveField("Pod().Spec.Containers", ContainElement(HaveField("Env", []corev1.EnvVar{{Name: "SITE", Value: pool}})))
}

var _ = Describe("A set", func() {
	// Reports 2646 and 2777, and fault 6: StatefulSets pass the same test.
	DescribeTable("tweaks each pool's workload, and follows the pools", func(kind *workload.Kind) {
		s := newSite()
		s.kind = kind
		const tweaks = `{nodepoolSelector: {}, tweaks: {patches: [
			{operation: add, path: /spec/template/spec/containers/0/env, value: [{name: SITE, value: "{{nodepool-name}}"}]}]}},
			{nodepoolSelector: {matchLabels: {ring: canary}}, tweaks: {containerImages: [{name: main, targetImage: "cache:2"}]}},
			{pools: [@-a], tweaks: {replicas: 2}}`
		byName := strings.Replace(staffed("b", ""), "site: @", "", 1)
		s.apply(staffed("a", ""), byName, s.cache(tweaks, "spec: {", "spec: {pools: [@-b, @-missing], "))
		Eventually(s.storedCache).Should(HaveField("Status", And(
			HaveField("TotalWorkloads", int32(2)), HaveField("ReadyWorkloads", int32(2)), HaveField("UpdatedWorkloads", int32(2)))))
		Eventually(s.cacheReady).Should(HaveField("Status", metav1.ConditionTrue))
		Expect(s.storedCache().Spec.RevisionHistoryLimit).To(HaveValue(BeEquivalentTo(10)))
		a, b := s.workload("a"), s.workload("b")
		Expect(a).To(And(hasReplicas(2), runsImage("cache:1"), hasSite(s.expand("@-a"))))
		Expect(b).To(And(hasReplicas(1), hasSite(s.expand("@-b"))))
		Expect(b.Pod().Spec.NodeSelector).To(Equal(map[string]string{v1beta1.NodePoolLabel: s.expand("@-b")}))
		Expect(a.GetGeneration()).To(BeEquivalentTo(1), "report 2085: it is written once, in its final form")

		By("fault 9: relabelling a pool brings its tweaks, and restarts no other pool")
		s.label("np @-b ring=canary")
		Eventually(s.in("b")).Should(runsImage("cache:2"))
		Expect(s.workload("a").Pod()).To(Equal(a.Pod()))

		By("making a deleted workload again")
		Expect(c.Delete(ctx, a.Object())).To(Succeed())
		Eventually(s.in("a")).Should(And(HaveField("GetUID()", Not(Equal(a.GetUID()))), hasReplicas(2)))

		By("saying what an edit costs, and taking a workload away")
		Eventually(s.preview(s.cache(tweaks, "cache:1", "cache:3"))).Should(And(
			ContainSubstring("restarts 2 pods in 1 pool"), ContainSubstring("deletes workloads in 1 pool")))
		s.apply(s.cache(tweaks))
		Eventually(s.served).Should(ConsistOf("a"))
	}, Entry("of Deployments", workload.Deployment), Entry("of StatefulSets", workload.StatefulSet))

	It("report 1543: names the pool whose taint it does not tolerate, before and after", func() {
		s := newSite()
		s.apply(staffed("a", ""), staffed("b", "taints: [{key: store, effect: NoSchedule}]"))
		Eventually(get[corev1.Node](s, "b")).Should(HaveField("Spec.Taints", ContainElement(HaveField("Key", "store"))))
		Eventually(s.preview(s.cache(""))).Should(ContainSubstring(s.expand("does not tolerate the taints of @-b,")))
		s.apply(s.cache(""))
		Eventually(s.cacheReady).Should(And(blockedBy("Progressing", s.expand("@-b")), Not(blockedBy("Progressing", s.expand("@-a")))))
		Expect(s.workload("b").Pod().Spec.Tolerations).To(BeEmpty())
	})
})
