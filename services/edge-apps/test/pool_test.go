package test

import (
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gomegatypes "github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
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

// cacheSet runs in every pool of a site, with another image in those labelled ring=canary.
const cacheSet = `{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet, metadata: {name: cache},
 spec: {nodepoolSelector: {matchLabels: {site: @}}, workload: {
  workloadTweaks: [{nodepoolSelector: {matchLabels: {ring: canary}}, tweaks: {containerImages: [{name: main, targetImage: "cache:2"}]}}],
  workloadTemplate: {deploymentTemplate: {spec: {selector: {matchLabels: {app: cache}}, template: {
   metadata: {labels: {app: cache}}, spec: {containers: [{name: main, image: "cache:1"}]}}}}}}}}`

func (s *site) cacheIsReady() (bool, error) {
	var set v1beta1.YurtAppSet
	err := c.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "cache"}, &set)
	return condition.IsTrue(&set, condition.Ready), err
}

// nodeAdmissions returns the API server's count of its calls to the node webhooks.
func nodeAdmissions() []string {
	GinkgoHelper()
	metrics, err := sandbox.Kubectl(ctx, "", "get", "--raw=/metrics")
	Expect(err).NotTo(HaveOccurred())
	return regexp.MustCompile(`(?m)^apiserver_admission_webhook_request_total.*\.node\.quintet\.dev.*$`).FindAllString(metrics, -1)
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

		By("putting back what is removed by hand, and for report 1038 the type label")
		s.kubectl("label node @-1 region- mine=x")
		s.kubectl("taint node @-1 store- mine:NoSchedule")
		s.kubectl("label np @-a nodepool.openyurt.io/type-")
		Eventually(first).Should(marked)
		Eventually(a).Should(HaveField("Labels", HaveKey(v1beta1.NodePoolTypeLabel)))

		By("report 2412: naming the way out to a pool or a node that is refused")
		const wayOut = "quintet.dev/allow-pool-change=true"
		Expect(s.refusal("", "delete np @-a")).To(And(ContainSubstring(s.expand("still has the nodes @-1, @-2")), ContainSubstring(wayOut)))
		const move = "label node @-1 --overwrite apps.openyurt.io/nodepool=@-b"
		Expect(s.refusal("", move)).To(ContainSubstring(wayOut))

		By("fault 11: moving a node, and recounting both pools")
		s.kubectl("annotate node @-1 " + wayOut)
		s.kubectl(move)
		Eventually(first).Should(And(
			HaveField("Labels", Equal(map[string]string{v1beta1.NodePoolLabel: s.name + "-b", "region": "south", "mine": "x"})),
			HaveField("Annotations", Not(HaveKey("floor"))),
			HaveField("Spec.Taints", ConsistOf(HaveField("Key", "mine"))),
		))
		Eventually(a).Should(HaveField("Status.Nodes", HaveLen(1)))
		Eventually(b).Should(HaveField("Status.Nodes", HaveLen(1)))

		Eventually(s.kubectl).WithArguments("get events -n default --field-selector=reason=NodePoolChanged,type=Warning,involvedObject.name=@-1").
			Should(ContainSubstring(s.expand("Left pool @-a for pool @-b")))

		By("report 2402: taking it out of every pool, so that the pool can go")
		s.kubectl("label node @-1 apps.openyurt.io/nodepool-")
		Eventually(first).Should(And(
			HaveField("Labels", Equal(map[string]string{"mine": "x"})),
			HaveField("Annotations", Not(HaveKey(v1beta1.PreviousAttributesAnnotation))),
		))
		Eventually(b).Should(HaveField("Status", BeZero()))
		Expect(s.kubectl("get np @-b")).To(MatchRegexp(`Edge +0 +0 `))
		s.kubectl("delete np @-b")
	})

	It("labels a node as it registers, and only warns of a missing pool", func() {
		const joining = `{apiVersion: v1, kind: Node, metadata: {name: @-1, labels: {apps.openyurt.io/desired-nodepool: @-a}}}`
		Expect(s.try(joining, "create --dry-run=server -f -")).To(ContainSubstring(s.expand("Warning: there is no NodePool @-a")))
		s.apply(pool("a", "hostNetwork: true"))
		Expect(s.try(joining, "create -o jsonpath={.metadata.labels} -f -")).To(MatchJSON(s.expand(
			`{"apps.openyurt.io/desired-nodepool": "@-a", "apps.openyurt.io/nodepool": "@-a", "nodepool.openyurt.io/hostnetwork": "true"}`)))
		Expect(s.kubectl("label node @-1 apps.openyurt.io/nodepool-")).To(ContainSubstring("remove it too"))
		Expect(get[corev1.Node](s, "1")().Labels).To(HaveKeyWithValue(v1beta1.NodePoolLabel, s.name+"-a"))
	})

	It("fault 11: is not held up by a node that cannot be written", func() {
		const policy = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: @}, spec: {
			matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [nodes], resourceNames: [@-1], operations: [UPDATE]}]},
			validations: [{expression: "!('region' in object.metadata.labels)"}]}}`
		s.apply(policy, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: @},
			spec: {policyName: @, validationActions: [Deny]}}`, node("1", "a"), node("2", "a"))
		Eventually(func() error {
			_, err := s.try("", "label node @-1 region=x --dry-run=server")
			return err
		}).Should(MatchError(ContainSubstring("denied")))

		s.apply(pool("a", attributes))
		Eventually(get[corev1.Node](s, "2")).Should(hasStoreTaint)
		Eventually(get[v1beta1.NodePool](s, "a")).Should(HaveField("Status.Nodes", HaveLen(2)))
		Expect(get[corev1.Node](s, "1")()).NotTo(hasStoreTaint)

		s.kubectl("delete validatingadmissionpolicybinding @")
		Eventually(get[corev1.Node](s, "1")).WithTimeout(2 * time.Minute).Should(hasStoreTaint)
	})

	It("warns of what its edit does to daemons and to sets", func() {
		s.apply(staffed("a", ""), s.daemon(), cacheSet)
		s.becomesReady()
		Eventually(s.cacheIsReady).Should(BeTrue())
		try := func(manifest string) func() (string, error) {
			return func() (string, error) { return s.try(manifest, "apply --dry-run=server -f -") }
		}
		says := func(warning string) gomegatypes.GomegaMatcher { return ContainSubstring(s.expand(warning)) }
		Eventually(try(pool("a", storeTaint))).Should(And(
			says("YurtAppDaemon @/till: restarts 1 pod in 1 pool"), says("YurtAppSet @/cache: its pods do not tolerate"), Not(says("cache: restarts"))))
		Eventually(try(pool("new", storeTaint))).Should(And(says("YurtAppSet @/cache: its pods do not tolerate"), Not(says("till"))))
		Eventually(s.kubectl).WithArguments("label np @-a ring=canary --dry-run=server").
			Should(And(says("YurtAppSet @/cache: restarts 1 pod in 1 pool"), Not(says("till"))))
		Eventually(s.kubectl).WithArguments("label np @-a site- --dry-run=server").
			Should(And(says("YurtAppDaemon @/till: deletes workloads in 1 pool"), says("YurtAppSet @/cache: deletes workloads in 1 pool")))
		Expect(s.kubectl("label np @-a unrelated=x --dry-run=server")).NotTo(ContainSubstring("Warning"))
	})

	It("lets nodes register and move while the service is down, and catches up", func() {
		s.apply(staffed("a", attributes+", hostNetwork: true"), pool("b", ""))
		Eventually(get[corev1.Node](s, "a")).Should(hasStoreTaint)
		Expect(sandbox.StopService(serviceName)).To(Succeed())
		DeferCleanup(func() { Expect(sandbox.StartService(ctx, serviceName)).To(Succeed()) })
		s.apply(`{apiVersion: v1, kind: Node, metadata: {name: @-2, labels: {apps.openyurt.io/desired-nodepool: @-a}}}`)
		s.kubectl("label node @-a --overwrite apps.openyurt.io/nodepool=@-b")

		Expect(sandbox.StartService(ctx, serviceName)).To(Succeed())
		Eventually(get[corev1.Node](s, "2")).Should(HaveField("Labels", And(HaveKey(v1beta1.NodePoolLabel), HaveKey(v1beta1.HostNetworkKey))))
		Eventually(get[corev1.Node](s, "a")).Should(And(Not(hasStoreTaint), HaveField("Labels", HaveLen(1))))
		Eventually(get[v1beta1.NodePool](s, "a")).Should(HaveField("Status.Nodes", ConsistOf(s.name+"-2")))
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

		By("a node's heartbeat, which reaches neither a webhook nor a controller")
		admitted := nodeAdmissions()
		heartbeat := `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": "2099-01-01T00:00:00Z"}]}}`
		Expect(c.Status().Patch(ctx, get[corev1.Node](s, "a")(), client.RawPatch(types.StrategicMergePatchType, []byte(heartbeat)))).To(Succeed())
		Consistently(passes).Should(Equal(before))

		By("nor does an update that changes no label, or one of a node in no pool, reach a webhook")
		s.kubectl("annotate node @-a note=x --dry-run=server")
		s.kubectl("label node node-1 note=x --dry-run=server")
		Expect(nodeAdmissions()).To(And(Not(BeEmpty()), Equal(admitted)))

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
