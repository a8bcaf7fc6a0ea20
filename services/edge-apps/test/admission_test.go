package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/shared/condition"
)

var _ = Describe("Admission", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	DescribeTable("refuses a daemon by the field's name", func(old, replacement, want string) {
		Expect(s.refusal(s.daemon(old, replacement), "apply -f -")).To(ContainSubstring(want))
	},
		Entry("by our rules", "{selector: {matchLabels: {app: till}}", "{selector: {}", "spec.selector: Required value"),
		Entry("by the API server's", `"till:1"`, `""`, "spec.workloadTemplate.deploymentTemplate.spec.template.spec.containers[0].image"),
		Entry("for a port listed twice", `"till:1"`, `"till:1", ports: [{containerPort: 80}, {containerPort: 80}]`, "ports: duplicate entries"),
	)

	It("writes a daemon's defaults, so that applying it again changes nothing", func() {
		s.apply(s.daemon())
		Expect(s.till().Spec.RevisionHistoryLimit).To(HaveValue(BeEquivalentTo(10)))
		Expect(string(s.till().Spec.WorkloadTemplate.DeploymentTemplate.Spec.Raw)).To(ContainSubstring(`"imagePullPolicy":"Always"`))
		s.apply(s.daemon())
		Expect(s.till().Generation).To(BeEquivalentTo(1))
		Expect(s.refusal(s.daemon("replicas: 1", "minReadySeconds: 1"), "apply -f -")).To(ContainSubstring("spec.minReadySeconds: Forbidden"))
	})

	It("takes the untidy manifests that OpenYurt took, and names what it drops", func() {
		output := s.apply(staffed("a", ""), s.daemon(
			"containers:", "nodeSelector: {disk: ssd}, affinity: {podAntiAffinity: {}}, containers:",
			`"till:1"`, `"till:1", imagePulPolicy: Never, env: [{name: A, value: old}, {name: A, value: new}]`))
		Expect(output).To(And(
			ContainSubstring("spec.template.spec.nodeSelector is dropped"),
			ContainSubstring("spec.template.spec.containers[0].imagePulPolicy is dropped"),
		))
		s.becomesReady()
		Expect(s.workload("a").Pod().Spec.Containers).To(ConsistOf(HaveField("Env", []corev1.EnvVar{{Name: "A", Value: "new"}})))
	})

	It("guards a pool in either version", func() {
		Expect(s.refusal(pool("a", "type: Moon"), "apply -f -")).To(ContainSubstring(`spec.type: Unsupported value: "Moon"`))
		s.apply(pool("a", ""))
		Expect(s.refusal(strings.Replace(pool("a", "type: Cloud"), "v1beta1", "v1alpha1", 1), "apply -f -")).To(ContainSubstring("it cannot change"))
	})

	It("lets a daemon that was stored without it be edited, and the controller names what is wrong", func() {
		const selectors = "patch %swebhookconfiguration quintet-edge-apps --type=strategic -p "
		skip := func(selector string) {
			for kind, hook := range map[string]string{"mutating": "default", "validating": "validate"} {
				s.kubectl(strings.Replace(selectors, "%s", kind, 1) +
					`{"webhooks":[{"name":"` + hook + `.yurtappdaemon.quintet.dev","objectSelector":` + selector + `}]}`)
			}
		}
		skip(`{"matchLabels":{"no":"object"}}`)
		Eventually(s.try).WithArguments(s.daemon("{selector: {matchLabels: {app: till}}", "{selector: {}"), "apply -f -").Should(ContainSubstring("created"))
		skip("null")
		Eventually(func() error {
			_, err := s.try(s.daemon("{name: till}", "{name: other}", `"till:1"`, `""`), "create --dry-run=server -f -")
			return err
		}).Should(HaveOccurred())

		Eventually(s.ready).Should(blockedBy("InvalidSpec", "spec.selector"))
		Expect(condition.IsTrue(s.till(), condition.Stalled)).To(BeTrue())
		s.kubectl("label yad till still=editable")
		s.apply(staffed("a", ""), s.daemon())
		s.becomesReady()
	})
})

var _ = Describe("Conversion", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	It("keeps all of a v1alpha1 pool", func() {
		Expect(s.apply(`{apiVersion: apps.openyurt.io/v1alpha1, kind: NodePool,
			metadata: {name: @-a, annotations: {nodepool.openyurt.io/hostnetwork: "True"}}, spec: {selector: {matchLabels: {a: b}}}}`)).
			To(And(ContainSubstring("spec.selector selects nothing"), ContainSubstring("node webhooks are not supported yet")))
		Expect(get[v1beta1.NodePool](s, "a")().Spec).To(Equal(v1beta1.NodePoolSpec{Type: v1beta1.Edge, HostNetwork: true}))
		Expect(get[v1alpha1.NodePool](s, "a")().Spec.Selector.MatchLabels).To(HaveKey("a"))
	})

	It("keeps what only v1beta1 can say of a set through an edit in v1alpha1, and says that sets do nothing yet", func() {
		Expect(s.apply(`{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet, metadata: {name: cache}, spec: {
			pools: [a], nodepoolSelector: {}, workload: {workloadTemplate: {deploymentTemplate: {spec: {replicas: 2}}},
			workloadTweaks: [{pools: [a], tweaks: {patches: [{operation: add, path: /spec/paused, value: true}]}}]}}}`)).
			To(ContainSubstring("YurtAppSet is not supported yet"))
		key, beta, alpha := client.ObjectKey{Namespace: s.name, Name: "cache"}, &v1beta1.YurtAppSet{}, &v1alpha1.YurtAppSet{}
		Eventually(func() (*v1alpha1.YurtAppSet, error) { return alpha, c.Get(ctx, key, alpha) }).
			Should(HaveField("Status.Conditions", ContainElement(blockedBy("NotSupported", "YurtAppSet"))))
		Expect(alpha.Spec.Topology.Pools).To(ConsistOf(And(HaveField("Name", "a"), HaveField("Replicas", BeEquivalentTo(2)))))

		alpha.Spec.Topology.Pools[0].Replicas = 5
		alpha.Spec.Topology.Pools[0].Tolerations = []corev1.Toleration{toleratesStore}
		Expect(c.Update(ctx, alpha)).To(Succeed())
		Expect(alpha.Spec.Topology.Pools[0].Tolerations).To(HaveLen(1))
		Expect(c.Get(ctx, key, beta)).To(Succeed())
		Expect(beta.Spec.NodePoolSelector).NotTo(BeNil())
		Expect(beta.Spec.Workload.WorkloadTweaks).To(HaveExactElements(
			HaveField("Tweaks.Patches", HaveLen(1)), HaveField("Tweaks.Replicas", HaveValue(BeEquivalentTo(5)))))
	})
})
