package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

type checkJSON struct {
	Findings []struct {
		ref
		Verdict, Message string
	}
}

var _ = Describe("check", func() {
	It("exits 0 if all is served already", func() {
		Expect(quintet("check", "-n", example)).To(And(exits(0), prints(
			"NodePool leeds\n served", "YurtAppDaemon edge-apps-example/till\n served no pod restarts in bristol, leeds",
			"6 objects in namespace edge-apps-example: 6 served.")))
	})

	It("exits 2 for what a takeover would change or refuse, and asks only the services named", func() {
		shop := newNamespace()
		// Paused, it stands as another operator would have left it, with no workloads.
		apply(shop, till("{name: till}", "{name: till, annotations: {quintet.dev/paused: 'true'}}")+"---\n"+dataset)
		Expect(quintet("check", "edge-apps", "-n", shop)).To(And(exits(2), Not(prints("Dataset")),
			prints("YurtAppDaemon "+shop+"/till\n", "changed create Deployment till-leeds-", "1 changed.")))

		printed := quintet("check", "-A", "-o", "json")
		Expect(printed).To(exits(2))
		Expect(decoded[checkJSON](printed).Findings).To(ContainElements(
			And(HaveField("Kind", "YurtAppDaemon"), HaveField("Namespace", shop), HaveField("Verdict", "changed")),
			And(HaveField("Kind", "Dataset"), HaveField("Namespace", shop)),
			And(HaveField("Namespace", example), HaveField("Verdict", "served"))))
	})

	It("says what the user may not read", func() {
		Expect(quintet("check", "edge-apps", "-n", example, "--as", "stranger")).To(And(exits(0), prints("unchecked …forbidden")))
	})

	It("lists the services for a name that is none", func() {
		Expect(quintet("check", "edge")).To(fails(`no service "edge"; choose from ytsaurus, workspace-ops, dataset-watch, edge-apps, aws-pools`))
	})
})
