package test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

// get returns a poller of the site's pool or node of that name.
func get[T any, P interface {
	*T
	client.Object
}](s *site, name string) func() P {
	return func() P {
		GinkgoHelper()
		object := P(new(T))
		Expect(c.Get(ctx, client.ObjectKey{Name: s.name + "-" + name}, object)).To(Succeed())
		return object
	}
}

var _ = Describe("A pool", func() {
	const attributes = "labels: {region: north}, annotations: {floor: one}, " + storeTaint
	var s *site
	BeforeEach(func() { s = newSite() })
	hasStoreTaint := HaveField("Spec.Taints", ContainElement(HaveField("Key", "store")))

	It("counts its members, marks them, and cleans one that leaves", func() {
		s.apply(pool("a", attributes+", hostNetwork: true"), pool("b", "labels: {region: south}"), node("1", "a"),
			`{apiVersion: v1, kind: Node, metadata: {name: @-2, labels: {apps.openyurt.io/desired-nodepool: @-a}}}`)
		a, b, first := get[v1beta1.NodePool](s, "a"), get[v1beta1.NodePool](s, "b"), get[corev1.Node](s, "1")
		Eventually(a).Should(HaveField("Status", v1beta1.NodePoolStatus{ReadyNodeNum: 2, Nodes: []string{s.name + "-1", s.name + "-2"}}))
		Expect(a()).To(And(HaveField("Spec.Type", v1beta1.Edge), HaveField("Labels", HaveKeyWithValue(v1beta1.NodePoolTypeLabel, "edge"))))
		Eventually(get[corev1.Node](s, "2")).Should(HaveField("Labels", HaveKeyWithValue(v1beta1.NodePoolLabel, s.name+"-a")))
		marked := And(
			HaveField("Labels", And(HaveKeyWithValue("region", "north"), HaveKeyWithValue(v1beta1.HostNetworkKey, "true"))),
			HaveField("Annotations", And(HaveKeyWithValue("floor", "one"), HaveKey(v1beta1.PreviousAttributesAnnotation))),
			hasStoreTaint,
		)
		Eventually(first).Should(marked)

		By("putting back what is removed by hand")
		s.kubectl("label node @-1 region- mine=x")
		s.kubectl("taint node @-1 store- mine:NoSchedule")
		s.kubectl("label np @-a nodepool.openyurt.io/type-")
		Eventually(first).Should(marked)
		Eventually(a).Should(HaveField("Labels", HaveKey(v1beta1.NodePoolTypeLabel)))

		By("refusing to go while it has members")
		Expect(s.refusal("", "delete np @-a")).To(ContainSubstring(s.expand("still has the nodes @-1, @-2")))

		By("moving a node")
		s.kubectl("label node @-1 --overwrite apps.openyurt.io/nodepool=@-b")
		Eventually(first).Should(And(
			HaveField("Labels", Equal(map[string]string{v1beta1.NodePoolLabel: s.name + "-b", "region": "south", "mine": "x"})),
			HaveField("Annotations", Not(HaveKey("floor"))),
			HaveField("Spec.Taints", ConsistOf(HaveField("Key", "mine"))),
		))
		Eventually(a).Should(HaveField("Status.Nodes", HaveLen(1)))
		Eventually(b).Should(HaveField("Status.Nodes", HaveLen(1)))

		By("taking it out of every pool")
		s.kubectl("label node @-1 apps.openyurt.io/nodepool-")
		Eventually(first).Should(And(
			HaveField("Labels", Equal(map[string]string{"mine": "x"})),
			HaveField("Annotations", Not(HaveKey(v1beta1.PreviousAttributesAnnotation))),
		))
		Eventually(b).Should(HaveField("Status", BeZero()))
	})

	It("only counts its members when propagation is off", func() {
		Expect(sandbox.RestartService(ctx, serviceName, "--enable-sync-nodepool-configurations=false")).To(Succeed())
		DeferCleanup(func() {
			Expect(sandbox.RestartService(ctx, serviceName)).To(Succeed())
			Eventually(get[corev1.Node](s, "a")).Should(hasStoreTaint)
		})
		s.apply(staffed("a", attributes))
		Eventually(get[v1beta1.NodePool](s, "a")).Should(HaveField("Status.ReadyNodeNum", BeEquivalentTo(1)))
		Consistently(get[corev1.Node](s, "a")).ShouldNot(hasStoreTaint)
	})
})

var _ = Describe("At rest", func() {
	It("the service wakes for nothing that does not concern it, and writes nothing, even after a restart", func() {
		s := newSite()
		s.kind = workload.StatefulSet
		s.apply(staffed("a", storeTaint), s.daemon("replicas: 1,",
			"volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],"))
		s.becomesReady()
		settle()
		since, before := time.Now(), passes()

		By("a node's heartbeat")
		heartbeat := `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": "2099-01-01T00:00:00Z"}]}}`
		Expect(c.Status().Patch(ctx, get[corev1.Node](s, "a")(), client.RawPatch(types.StrategicMergePatchType, []byte(heartbeat)))).To(Succeed())
		Consistently(passes).Should(Equal(before))

		By("events of pools that change no daemon's plan")
		s.kubectl("label np @-a unrelated=x")
		s.apply(`{apiVersion: apps.openyurt.io/v1beta1, kind: NodePool, metadata: {name: @-unselected}}`)
		var daemonPasses []string
		Expect(before).To(ContainElement(ContainSubstring("yurtappdaemon"), &daemonPasses))
		Eventually(passes).ShouldNot(Equal(before))
		Consistently(passes).Should(ContainElements(daemonPasses))

		By("a restart")
		Expect(sandbox.RestartService(ctx, serviceName)).To(Succeed())
		Eventually(passes).Should(ContainElement(MatchRegexp(`"yurtappdaemon".*"success"} [1-9]`)))
		settle()
		Expect(sandbox.Writes(serviceName, since)).To(BeEmpty())
	})
})
