package test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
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
	"quintet.dev/test/kit"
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

// heartbeat renews a node's Ready condition, with another time for each round.
func (s *site) heartbeat(name string, round int) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": "2099-01-01T00:%02d:00Z"}]}}`, round%60)
	Expect(c.Status().Patch(ctx, get[corev1.Node](s, name)(), client.RawPatch(types.StrategicMergePatchType, patch))).To(Succeed())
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
		s.label("node @-1 region- mine=x")
		s.kubectl("taint node @-1 store- mine:NoSchedule")
		s.label("np @-a nodepool.openyurt.io/type-")
		Eventually(first).Should(marked)
		Eventually(a).Should(HaveField("Labels", HaveKey(v1beta1.NodePoolTypeLabel)))

		By("report 2412: naming the way out to a pool or a node that is refused")
		const wayOut = "quintet.dev/allow-pool-change=true"
		Expect(s.refusal("delete np @-a")).To(And(ContainSubstring(s.expand("still has the nodes @-1, @-2")), ContainSubstring(wayOut)))
		const move = "node @-1 apps.openyurt.io/nodepool=@-b"
		// The node webhooks fail open, so a slow answer lets a request through.
		Eventually(func() error { return errorOf(s.previewMark("labels", move)()) }).Should(MatchError(ContainSubstring(wayOut)))

		By("fault 11: moving a node, and recounting both pools")
		s.annotate("node @-1 " + wayOut)
		s.label(move)
		Eventually(first).Should(And(
			HaveField("Labels", Equal(map[string]string{v1beta1.NodePoolLabel: s.name + "-b", "region": "south", "mine": "x"})),
			HaveField("Annotations", Not(HaveKey("floor"))),
			HaveField("Spec.Taints", ConsistOf(HaveField("Key", "mine"))),
		))
		Eventually(a).Should(HaveField("Status.Nodes", HaveLen(1)))
		Eventually(b).Should(HaveField("Status.Nodes", HaveLen(1)))

		Eventually(eventsWith).WithArguments(client.MatchingFields{"type": "Warning", "involvedObject.name": s.expand("@-1")}).
			Should(ContainElement(s.expand("NodePoolChanged: Left pool @-a for pool @-b")))

		By("report 2402: taking it out of every pool, so that the pool can go")
		s.label("node @-1 apps.openyurt.io/nodepool-")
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
		Eventually(s.preview(joining)).Should(ContainSubstring(s.expand("Warning: there is no NodePool @-a")))
		s.apply(pool("a", "hostNetwork: true"))
		Eventually(s.try).WithArguments(joining, "create --dry-run=server -o jsonpath={.metadata.labels} -f -").Should(MatchJSON(s.expand(
			`{"apps.openyurt.io/desired-nodepool": "@-a", "apps.openyurt.io/nodepool": "@-a", "nodepool.openyurt.io/hostnetwork": "true"}`)))
		s.apply(joining)
		Eventually(s.previewMark("labels", "node @-1 apps.openyurt.io/nodepool-")).Should(ContainSubstring("remove it too"))
		s.label("node @-1 apps.openyurt.io/nodepool-")
		Eventually(get[corev1.Node](s, "1")).Should(HaveField("Labels", HaveKeyWithValue(v1beta1.NodePoolLabel, s.name+"-a")))
	})

	It("fault 11: is not held up by a node that cannot be written", func() {
		const policy = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: @}, spec: {
			matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [nodes], resourceNames: [@-1], operations: [UPDATE]}]},
			validations: [{expression: "!('region' in object.metadata.labels)"}]}}`
		s.apply(policy, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: @},
			spec: {policyName: @, validationActions: [Deny]}}`, node("1", "a"), node("2", "a"))
		Eventually(func() error { return errorOf(s.previewMark("labels", "node @-1 region=x")()) }).Should(MatchError(ContainSubstring("denied")))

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
		says := func(warning string) gomegatypes.GomegaMatcher { return ContainSubstring(s.expand(warning)) }
		Eventually(s.preview(pool("a", storeTaint))).Should(And(
			says("YurtAppDaemon @/till: restarts 1 pod in 1 pool"), says("YurtAppSet @/cache: its pods do not tolerate"), Not(says("cache: restarts"))))
		Eventually(s.preview(pool("new", storeTaint))).Should(And(says("YurtAppSet @/cache: its pods do not tolerate"), Not(says("till"))))
		Eventually(s.previewMark("labels", "np @-a ring=canary")).
			Should(And(says("YurtAppSet @/cache: restarts 1 pod in 1 pool"), Not(says("till"))))
		Eventually(s.previewMark("labels", "np @-a site-")).
			Should(And(says("YurtAppDaemon @/till: deletes workloads in 1 pool"), says("YurtAppSet @/cache: deletes workloads in 1 pool")))
		Eventually(s.previewMark("labels", "np @-a unrelated=x")).Should(BeEmpty())
	})

	It("lets nodes register and move while the service is down, and catches up, with propagation off and on", func() {
		s.apply(staffed("a", attributes+", hostNetwork: true"), pool("b", ""))
		Eventually(get[corev1.Node](s, "a")).Should(hasStoreTaint)
		Expect(sandbox.StopService(serviceName)).To(Succeed())
		DeferCleanup(func() {
			if CurrentSpecReport().Failed() {
				Expect(sandbox.RestartService(ctx, serviceName)).To(Succeed())
			}
		})
		s.apply(`{apiVersion: v1, kind: Node, metadata: {name: @-2, labels: {apps.openyurt.io/desired-nodepool: @-a}}}`)
		s.label("node @-a apps.openyurt.io/nodepool=@-b")

		Expect(sandbox.StartService(ctx, serviceName, "--enable-sync-nodepool-configurations=false")).To(Succeed())
		joined := get[corev1.Node](s, "2")
		Eventually(joined).Should(HaveField("Labels", And(HaveKey(v1beta1.NodePoolLabel), HaveKey(v1beta1.HostNetworkKey))))
		Eventually(get[v1beta1.NodePool](s, "a")).Should(HaveField("Status.Nodes", ConsistOf(s.name+"-2")))
		Expect(joined()).NotTo(hasStoreTaint, "it would have come in the same write as the labels")

		Expect(sandbox.RestartService(ctx, serviceName)).To(Succeed())
		Eventually(joined).Should(hasStoreTaint)
		Eventually(get[corev1.Node](s, "a")).Should(And(Not(hasStoreTaint), HaveField("Labels", HaveLen(1))))
	})
})

var ofASite = regexp.MustCompile(`^s\d+\b`)

var _ = Describe("At rest", func() {
	It("fault 2: the service wakes for no heartbeat, and writes nothing, even after a restart", func() {
		s := newSite()
		s.kind = workload.StatefulSet
		s.apply(staffed("a", storeTaint), s.daemon("replicas: 1,",
			"volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],"))
		s.becomesReady()
		Eventually(get[corev1.Node](s, "a")).Should(HaveField("Spec.Taints", ConsistOf(HaveField("Key", "store"))))

		By("a heartbeat reaches no controller; nor does it, an update that changes no label, or one of a node in no pool reach a webhook")
		// The counters are of the whole cluster, so a round in which another spec's objects stir is tried again.
		round := 0
		Eventually(func(g Gomega) {
			round++
			before := passes()
			s.heartbeat("a", round)
			g.Consistently(passes).Should(And(Not(BeEmpty()), Equal(before)))
		}).Should(Succeed())
		since := time.Now()
		Eventually(func(g Gomega) {
			round++
			before := nodeAdmissions()
			s.heartbeat("a", round)
			Expect(s.mark(dryRun(), "annotations", "node @-a note=x")).To(BeEmpty())
			Expect(s.mark(dryRun(), "labels", "node node-1 note=x")).To(BeEmpty())
			g.Expect(nodeAdmissions()).To(And(Not(BeEmpty()), Equal(before)))
		}).Should(Succeed())

		By("events of pools that change no plan, and a restart")
		s.label("np @-a unrelated=x")
		s.apply(`{apiVersion: apps.openyurt.io/v1beta1, kind: NodePool, metadata: {name: @-unselected}}`)
		Expect(sandbox.RestartService(ctx, serviceName)).To(Succeed())
		Eventually(passes).Should(ContainElement(MatchRegexp(`"yurtappdaemon".*"success"} [1-9]`)))
		settle()
		writes, err := sandbox.Writes(serviceName, since)
		Expect(err).NotTo(HaveOccurred())
		// Another spec's nodes may still be coming up.
		Expect(slices.DeleteFunc(writes, func(r kit.Request) bool {
			owner := cmp.Or(ofASite.FindString(r.Namespace), ofASite.FindString(r.Name))
			return owner != "" && owner != s.name
		})).To(BeEmpty())
	})
})
