package test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

type planJSON struct {
	Changes []struct {
		ref
		Action, Note  string
		Cause         ref
		Before, After json.RawMessage
	}
	Warnings []string
}

var _ = Describe("plan", func() {
	newImage := func() string { return exampleFile("20-till.yaml", "pause:3.10", "pause:3.11") }

	It("exits 0 for what is applied, also as kubectl get prints it", func() {
		Expect(quintet("plan", "-f", exampleFolder)).To(And(exits(0), HaveField("Stdout", "No changes.\n")))
		Expect(plan(kubectl("", "get", "yad,yas,yao", "-n", example, "-o", "yaml"), "-o", "json")).
			To(And(exits(0), HaveField("Stdout", MatchJSON(`{"changes": []}`))))
	})

	It("prints a summary above a diff, exits 2, and stores nothing", func() {
		Expect(plan(newImage())).To(And(
			exits(2),
			prints("Plan: 1 to create, 1 to update, 2 to restart.",
				"In these files:\n ~ update YurtAppDaemon edge-apps-example/till\n",
				"Because of YurtAppDaemon edge-apps-example/till:",
				"! restart Deployment edge-apps-example/till-bristol-… restarts 1 pod",
				"--- YurtAppDaemon edge-apps-example/till\n+++ YurtAppDaemon edge-apps-example/till\n@@",
				"\n- …image: registry.k8s.io/pause:3.10\n+ …image: registry.k8s.io/pause:3.11\n",
				"--- Deployment edge-apps-example/till-bristol-"),
			warns("Warning: YurtAppDaemon edge-apps-example/till: restarts 2 pods in 2 pools")))
		Expect(kubectl("", "get", "yad,deployments,controllerrevisions", "-n", example, "-o", "yaml")).NotTo(ContainSubstring("pause:3.11"))
	})

	It("shows what a pool's label deletes, and with --no-diff only the summary", func() {
		closed := plan(exampleFile("10-pools.yaml", "name: bristol\n  labels: {tier: store}", "name: bristol\n  labels: {tier: closed}"), "--no-diff")
		Expect(closed).To(And(exits(2), prints("~ update NodePool bristol", "- delete Deployment edge-apps-example/till-bristol-")))
		Expect(closed).NotTo(prints("@@"))
	})

	It("gives the same as JSON, with the warnings inside", func() {
		printed := plan(newImage(), "-o", "json")
		Expect(printed).To(And(exits(2), HaveField("Stderr", "")))
		said, daemon := decoded[planJSON](printed), ref{Kind: "YurtAppDaemon", Namespace: example, Name: "till"}
		Expect(said.Warnings).To(ContainElement(ContainSubstring("restarts 2 pods")))
		Expect(said.Changes).To(HaveLen(4))
		Expect(said.Changes[0].ref).To(Equal(daemon))
		Expect(said.Changes).To(ContainElement(And(
			HaveField("Action", "restart"), HaveField("Kind", "Deployment"), HaveField("Cause", daemon), HaveField("Note", HavePrefix("restarts 1 pod")),
			HaveField("Before", ContainSubstring("pause:3.10")), HaveField("After", ContainSubstring("pause:3.11")))))
		Expect(decoded[planJSON](plan(newImage(), "-o", "json", "--no-diff")).Changes).
			To(And(HaveLen(4), HaveEach(And(HaveField("Before", BeEmpty()), HaveField("After", BeEmpty())))))
	})

	It("colours the diff on a terminal, unless NO_COLOR is set or the terminal is dumb", func() {
		file := write(GinkgoT().TempDir(), "a.yaml", configMap("prices", "tea: '2'"))
		Expect(onTerminal().run("plan", "-f", file)).To(prints("\x1b[1mPlan: 1 to create.\x1b[0m", "\x1b[32m+ tea: \"2\"\x1b[0m"))
		for _, setting := range []string{"NO_COLOR=1", "TERM=dumb"} {
			Expect(onTerminal(setting).run("plan", "-f", file)).To(And(prints("+ tea: \"2\"\n"), Not(prints("\x1b"))), setting)
		}
	})

	It("merges as kubectl apply does, on either side", func() {
		shop := newNamespace()
		apply(shop, configMap("prices", "tea: one, milk: two"))
		kubectl("", "patch", "configmap", "prices", "-n", shop, "-p", `{"data": {"bread": "three"}}`)
		Expect(plan(configMap("prices", "tea: four"), "-n", shop)).To(prints("\n bread: three\n- milk: two\n- tea: one\n+ tea: four\n"))

		taken := configMap("prices", "bread: five")
		Expect(plan(taken, "-n", shop, "--server-side")).To(fails(`conflict with "kubectl-patch"`, "--force-conflicts takes those fields over"))
		Expect(plan(taken, "-n", shop, "--server-side", "--force-conflicts")).To(prints("- bread: three\n", "+ bread: five\n"))

		By("dropping, at the first apply on the server's side, what only the client's side had applied")
		fewer := configMap("prices", "tea: one")
		said := plan(fewer, "-n", shop, "--server-side")
		kubectl(fewer, "apply", "--server-side", "-n", shop, "-f", "-")
		Expect(kubectl("", "get", "configmap", "prices", "-n", shop, "-o", "jsonpath={.data}")).To(MatchJSON(`{"bread": "three", "tea": "one"}`))
		Expect(said).To(And(exits(2), prints("\n bread: three\n- milk: two\n tea: one\n")))
		Expect(plan(fewer, "-n", shop, "--server-side")).To(exits(0))
	})

	It("reads folders, with -R those within, and the files that a shell expands", func() {
		dir := GinkgoT().TempDir()
		top, deep := write(dir, "top.yaml", configMap("top", "")), write(dir, "more/deep.yml", configMap("deep", ""))
		Expect(quintet("plan", "-f", dir)).To(prints("Plan: 1 to create.", "ConfigMap default/top"))
		Expect(quintet("plan", "-R", "-f", dir)).To(prints("Plan: 2 to create.", "ConfigMap default/deep"))
		Expect(quintet("plan", "-f", top, deep)).To(prints("Plan: 2 to create."))
	})

	It("warns of a repeated key, as render does", func() {
		Expect(plan(configMap("prices", "tea: one, tea: two"))).To(And(prints("+ tea: two"), warns("Warning: standard input:2:", "tea")))
	})

	It("plans for a namespace that the files make", func() {
		Expect(plan("{apiVersion: v1, kind: Namespace, metadata: {name: new-shop}}\n---\n"+till(), "-n", "new-shop")).To(And(
			exits(2), prints("+ create Namespace new-shop", "+ create Deployment new-shop/till-leeds-"), warns("its namespace is new in these files")))
	})

	It("plans for a user who may read and not write, and says what that leaves out", func() {
		allow("auditor", example, "get,list", "yurtappdaemons")
		Expect(plan(newImage(), "--as", "auditor")).To(And(
			exits(2), prints("+ …pause:3.11"), warns("you may not write it, which a dry run needs", "was not checked")))
	})

	DescribeTable("exits 1, with the place and the cause, for",
		func(manifests string, want string, args ...string) { Expect(plan(manifests, args...)).To(fails(want)) },
		Entry("admission's refusal", till("selector: {matchLabels: {app: till}}", "selector: {matchLabels: {app: other}}"),
			"standard input:…: YurtAppDaemon till: …deploymentTemplate.metadata.labels"),
		Entry("a misspelt field", till("nodepoolSelector", "nodePoolSelectr"), "standard input:5: …did you mean nodepoolSelector?"),
		Entry("a misspelt kind", till("YurtAppDaemon", "YurtAppDemon"), "standard input:1: …did you mean YurtAppDaemon?"),
		Entry("a misspelt group", till("openyurt.io", "openyurt.oi"), "did you mean apps.openyurt.io/v1alpha1?"),
		Entry("a version that is not served", till("v1alpha1", "v2"), "did you mean apps.openyurt.io/v1alpha1?"),
		Entry("a namespace that does not exist", till(), `namespaces "nowhere" not found`, "-n", "nowhere"),
		Entry("a namespace other than that of -n", till("{name: till}", "{name: till, namespace: a}"), "its namespace is a, but --namespace is b", "-n", "b"),
		Entry("a user who may not read", till(), `User "stranger" cannot get resource "yurtappdaemons"`, "--as", "stranger"),
		Entry("the empty output of a command that failed", "# nothing\n", "these manifests hold no object"),
		Entry("--force-conflicts alone", till(), "works only with --server-side", "--force-conflicts"),
		Entry("an unknown format", till(), "use json or text", "-o", "yaml"),
	)

	It("reports every refused object at once", func() {
		both := till("nodepoolSelector", "nodePoolSelectr") + strings.Replace(configMap("prices", ""), " data:", " dta:", 1)
		Expect(plan(both)).To(fails("YurtAppDaemon till", "ConfigMap prices: …did you mean data?"))
	})
})
