package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/condition"
)

// storeUnjudged stores a manifest with a validating webhook switched off. It returns once
// the webhook is back, which its refusal of the probe shows.
func (s *site) storeUnjudged(manifest, probe, webhook string) {
	GinkgoHelper()
	choose := func(selector string) {
		patch := `{"webhooks": [{"name": "` + webhook + `.quintet.dev", "objectSelector": ` + selector + `}]}`
		configuration := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "quintet-edge-apps"}}
		Expect(c.Patch(ctx, configuration, client.RawPatch(types.StrategicMergePatchType, []byte(patch)))).To(Succeed())
	}
	choose(`{"matchLabels": {"no": "object"}}`)
	Eventually(func() error { return errorOf(s.send(c, manifest)) }).Should(Succeed())
	choose("null")
	Eventually(func() error { return errorOf(s.preview(probe)()) }).Should(MatchError(ContainSubstring("denied the request")))
}

func errorOf(_ string, err error) error { return err }

var _ = Describe("Admission", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	DescribeTable("refuses a daemon by the field's name", func(old, replacement, want string) {
		Expect(s.refused(s.daemon(old, replacement))).To(ContainSubstring(want))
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
		Expect(s.refused(s.daemon("replicas: 1", "minReadySeconds: 1"))).To(ContainSubstring("spec.minReadySeconds: Forbidden"))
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

	DescribeTable("refuses a set by the field's name", func(tweaks, old, replacement, want string) {
		Expect(s.refused(s.cache(tweaks, old, replacement))).To(MatchRegexp(want))
	},
		Entry("by our rules", "", "{name: cache}", "{name: cache, annotations: {quintet.dev/rollout-soak: long}}", `rollout-soak\]: Invalid value: "long"`),
		Entry("for its template", "", "{labels: {app: cache}}", "{}", `workloadTemplate.deploymentTemplate.spec.template.metadata.labels`),
		Entry("for a tweak that has no pool yet", "{pools: [@-a], tweaks: {replicas: 2}}, {pools: [@-b], tweaks: {replicas: -1}}", "", "",
			`spec.replicas: .* future pool \w+-b, after spec.workload.workloadTweaks\[1\]`),
		Entry("for a patch", "{nodepoolSelector: {}, tweaks: {patches: [{operation: remove, path: /spec/paused}]}}", "", "",
			`workloadTweaks\[0\].tweaks.patches\[0\]: Invalid value: remove /spec/paused`),
		Entry("for a patch that adds a field which the cluster lacks", "{nodepoolSelector: {}, tweaks: {patches: [{operation: add, path: /spec/pasued, value: true}]}}", "", "",
			`spec.pasued: this cluster has no such field, so correct or remove it .* after spec.workload.workloadTweaks\[0\]`),
	)

	It("keeps a set editable when a pool has come that its tweaks do not fit, and names what it drops", func() {
		const tweaks = `{pools: [@-a], tweaks: {patches: [{operation: add, path: /spec/paused, value: true}]}},
			{nodepoolSelector: {}, tweaks: {patches: [{operation: remove, path: /spec/paused}]}}`
		Expect(s.apply(s.cache(tweaks, "spec: {", "spec: {pools: [@-a], ", "replicas:", "replicsa:"))).To(ContainSubstring("spec.replicsa is dropped"))
		s.applyWarned(pool("b", ""), "YurtAppSet @/cache: no workload can be rendered for this pool: spec.workload.workloadTweaks[1].tweaks.patches[0]")
		Eventually(s.cacheReady).Should(blockedBy("RenderFailed", s.expand("@-b")))
		s.applyWarned(s.cache("{pools: [@-a], tweaks: {replicas: 2}}, "+tweaks, "cache:1", "cache:2"), "workloadTweaks[2].tweaks.patches[0]")
	})

	It("refuses a rollback to an unknown revision, and warns that a template waits for one to end", func() {
		s.apply(s.cache(""))
		Eventually(s.storedCache).Should(HaveField("Status.CurrentRevision", Not(BeEmpty())))
		revision := s.storedCache().Status.CurrentRevision
		Expect(s.mark(c, "annotations", "yas cache quintet.dev/rollback-to=cache-typo")).Error().To(MatchError(ContainSubstring("choose from " + revision)))
		s.annotate("yas cache quintet.dev/rollback-to=" + revision)
		Expect(s.apply(s.cache("", "cache:1", "cache:2"))).To(ContainSubstring("this template will wait"))
	})

	It("guards a pool in either version", func() {
		Expect(s.refused(pool("a", "type: Moon"))).To(ContainSubstring(`spec.type: Unsupported value: "Moon"`))
		s.apply(pool("a", ""))
		Expect(s.refused(strings.Replace(pool("a", "type: Cloud"), "v1beta1", "v1alpha1", 1))).To(ContainSubstring("it cannot change"))
	})

	It("lets a daemon that was stored without it be edited, and the controller names what is wrong", func() {
		s.storeUnjudged(s.daemon("{selector: {matchLabels: {app: till}}", "{selector: {}"),
			s.daemon("{name: till}", "{name: other}", `"till:1"`, `""`), "validate.yurtappdaemon")
		Eventually(s.ready).Should(blockedBy("InvalidSpec", "spec.selector"))
		Expect(condition.IsTrue(s.till(), condition.Stalled)).To(BeTrue())
		s.label("yad till still=editable")
		s.apply(staffed("a", ""), s.daemon())
		s.becomesReady()
	})
})
