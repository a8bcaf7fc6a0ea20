package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

func overriderFor(kind, name, entries string) string {
	return `{apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppOverrider, metadata: {name: big},
 subject: {kind: ` + kind + `, name: ` + name + `}, entries: [` + entries + `]}`
}

var _ = Describe("An overrider", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	It("fault 8: is in a daemon's first write, leaves a pool out, and can be deleted", func() {
		o := overriderFor("YurtAppDaemon", "till", `{pools: [@-a], items: [{replicas: 2}]}, {pools: ["*", -@-b], patches: [
			{operation: add, path: /spec/template/spec/containers/0/env, value: [{name: SITE, value: "{{nodepool}}"}]}]}`)
		Expect(s.apply(staffed("a", ""), staffed("b", ""), o)).To(ContainSubstring("there is no YurtAppDaemon till in this namespace yet"))
		s.apply(s.daemon())
		Eventually(s.served).Should(ConsistOf("a", "b"))
		s.becomesReady()
		Expect(s.workload("a")).To(And(hasReplicas(2), hasSite(s.expand("@-a")), HaveField("GetGeneration()", int64(1))))
		Expect(s.workload("b").Pod().Spec.Containers[0].Env).To(BeEmpty())
		Expect(s.till().Status.OverriderRef).To(Equal("big"))

		Expect(s.refused(strings.Replace(o, "big", "second", 1))).To(ContainSubstring("already has the overrider big"))
		Eventually(s.preview(strings.Replace(o, ", -@-b", "", 1))).Should(ContainSubstring("YurtAppDaemon till: restarts 1 pod in 1 pool"))
		stored := &v1alpha1.YurtAppOverrider{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "big"}}
		Eventually(previewDelete(stored)).Should(ContainSubstring("YurtAppDaemon till: restarts 2 pods in 1 pool"))
		Expect(c.Delete(ctx, stored)).To(Succeed())
		Eventually(s.in("a")).Should(And(hasReplicas(1), Not(hasSite(s.expand("@-a")))))
		Eventually(s.till).Should(HaveField("Status.OverriderRef", ""))
	})

	It("that was stored beside an older one is ignored, and says so", func() {
		older := overriderFor("YurtAppDaemon", "till", `{pools: ["*"], items: [{replicas: 0}]}`)
		younger := withEdits(older, "big", "second", "replicas: 0", "replicas: 2")
		s.apply(pool("a", ""), older)
		s.storeUnjudged(younger, withEdits(older, "big", "third"), "validate.yurtappoverrider")
		s.apply(s.daemon())

		const note = "YurtAppOverrider second is ignored, since big is older"
		ignored := func() *metav1.Condition { return condition.Get(s.till(), "OverriderIgnored") }
		Eventually(ignored).Should(HaveValue(And(HaveField("Status", metav1.ConditionTrue), says("NotOldest", note))))
		Eventually(eventsWith).WithArguments(client.MatchingFields{"metadata.namespace": s.name, "involvedObject.name": "second"}).
			Should(ContainElement(HavePrefix("OverriderIgnored: " + note)))
		Eventually(s.in("a")).Should(hasReplicas(0))
		Expect(s.apply(withEdits(younger, "replicas: 2", "replicas: 1"))).To(ContainSubstring("the older overrider big has this app"))

		Expect(c.Delete(ctx, &v1alpha1.YurtAppOverrider{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "big"}})).To(Succeed())
		Eventually(s.in("a")).Should(hasReplicas(1))
		Eventually(ignored).Should(BeNil())
	})

	DescribeTable("with a patch that does not apply to one pool names it, leaves its workload alone and stops no other", func(kind *workload.Kind) {
		s.kind = kind
		// The two long names are the longest that a pool can have, and differ only at the end.
		stem := strings.Repeat("x", 61-len(s.name))
		dotted, long, longer := "st.ives.uk", stem+"1", stem+"2"
		withEnv := `{pools: [@-` + long + `, @-` + longer + `], tweaks: {patches: [{operation: add, path: /spec/template/spec/containers/0/env, value: [{name: A}]}]}}`
		s.apply(staffed(dotted, ""), staffed(long, ""), staffed(longer, ""), s.cache(withEnv))
		Eventually(s.storedCache).Should(HaveField("Status.ReadyWorkloads", int32(3)))
		before := s.workload(dotted)

		const path = "/spec/template/spec/containers/0/env/0"
		o := overriderFor("YurtAppSet", "cache", `{pools: ["*"], items: [{image: {containerName: main, imageClaim: "cache:2"}}],
			patches: [{operation: replace, path: `+path+`, value: {name: SITE, value: "{{nodepool}}"}}]}`)
		Eventually(s.preview(o)).Should(And(
			ContainSubstring("entries[0].patches[0]"), ContainSubstring(s.expand("in pool @-"+dotted)), ContainSubstring("restarts 2 pods in 2 pools")))
		s.apply(o)
		Eventually(s.cacheReady).Should(And(
			blockedBy("RenderFailed", s.expand("@-"+dotted)), blockedBy("RenderFailed", "entries[0].patches[0]: replace "+path)))
		for _, name := range []string{long, longer} {
			Eventually(s.in(name)).Should(And(runsImage("cache:2"), hasSite(s.expand("@-"+name))))
		}
		Eventually(s.eventsOn).WithArguments("YurtAppOverrider").Should(ContainElement(ContainSubstring(path)))
		Expect(s.workload(dotted)).To(And(HaveField("GetUID()", before.GetUID()), HaveField("GetGeneration()", before.GetGeneration())))

		By("going on once the patch fits")
		s.apply(s.cache(strings.Replace(withEnv, "[", "[@-"+dotted+", ", 1)))
		Eventually(s.in(dotted)).Should(hasSite(s.expand("@-" + dotted)))
		Eventually(s.cacheReady).Should(HaveField("Status", metav1.ConditionTrue))
	}, Entry("for Deployments", workload.Deployment), Entry("for StatefulSets", workload.StatefulSet))
})
