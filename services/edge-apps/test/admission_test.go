package test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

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

	DescribeTable("refuses a set by the field's name", func(tweaks, old, replacement, want string) {
		Expect(s.refusal(s.cache(tweaks, old, replacement), "apply -f -")).To(MatchRegexp(want))
	},
		Entry("by our rules", "", "{name: cache}", "{name: cache, annotations: {quintet.dev/rollout-soak: long}}", `rollout-soak\]: Invalid value: "long"`),
		Entry("for its template", "", "{labels: {app: cache}}", "{}", `workloadTemplate.deploymentTemplate.spec.template.metadata.labels`),
		Entry("for a tweak that has no pool yet", "{pools: [@-a], tweaks: {replicas: 2}}, {pools: [@-b], tweaks: {replicas: -1}}", "", "",
			`spec.replicas: .* future pool \w+-b, after spec.workload.workloadTweaks\[1\]`),
		Entry("for a patch", "{nodepoolSelector: {}, tweaks: {patches: [{operation: remove, path: /spec/paused}]}}", "", "",
			`workloadTweaks\[0\].tweaks.patches\[0\]: Invalid value: remove /spec/paused`),
	)

	It("keeps a set editable when a pool has come that its tweaks do not fit, and names what it drops", func() {
		const tweaks = `{pools: [@-a], tweaks: {patches: [{operation: add, path: /spec/paused, value: true}]}},
			{nodepoolSelector: {}, tweaks: {patches: [{operation: remove, path: /spec/paused}]}}`
		Expect(s.apply(s.cache(tweaks, "spec: {", "spec: {pools: [@-a], ", "replicas:", "replicsa:"))).To(ContainSubstring("spec.replicsa is dropped"))
		s.apply(pool("b", ""))
		Eventually(s.cacheReady).Should(blockedBy("RenderFailed", s.expand("@-b")))
		Expect(s.apply(s.cache("{pools: [@-a], tweaks: {replicas: 2}}, "+tweaks, "cache:1", "cache:2"))).To(ContainSubstring("workloadTweaks[2].tweaks.patches[0]"))
	})

	It("refuses a rollback to an unknown revision, and warns that a template waits for one to end", func() {
		s.apply(s.cache(""))
		Eventually(s.storedCache).Should(HaveField("Status.CurrentRevision", Not(BeEmpty())))
		revision := s.storedCache().Status.CurrentRevision
		Expect(s.refusal("", "annotate yas cache quintet.dev/rollback-to=cache-typo")).To(ContainSubstring("choose from " + revision))
		s.kubectl("annotate yas cache quintet.dev/rollback-to=" + revision)
		Expect(s.apply(s.cache("", "cache:1", "cache:2"))).To(ContainSubstring("this template will wait"))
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
