package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit"
)

type nodeJSON struct {
	ref
	State, Reason, Message string
	Children               []nodeJSON
}

type whyJSON struct {
	Tree    nodeJSON
	Blocker []nodeJSON
}

var _ = Describe("why", func() {
	It("prints the tree of a Ready object, and exits 0", func() {
		Expect(quintet("why", "yurtappdaemon/till", "-n", example)).To(And(exits(0), prints(
			"YurtAppDaemon edge-apps-example/till Ready", "├─ NodePool bristol Ready", "│ └─ Deployment till-bristol-… Ready",
			"│ └─ Pod till-bristol-… Ready on node bristol-1", "└─ NodePool leeds Ready", "\n\nNothing blocks it.\n")))
		Expect(quintet("why", "nodepool", "leeds", "-o", "json")).To(And(exits(0), prints(`"name": "leeds-1"`, `"blocker": []`)))
	})

	It("names the first blocker down to its cause, and exits 2", func() {
		shop := newNamespace()
		apply(shop, till("pause:3.10", "pause:"+kit.MissingTag))
		// With both pods failed, the first blocker no longer moves.
		Eventually(func() result { return quintet("why", "yad/till", "-n", shop) }).Should(And(exits(2), prints(
			"Pod till-bristol-… Failed", "Pod till-leeds-… Failed",
			"Blocked: YurtAppDaemon till → NodePool bristol → Deployment till-bristol-… → Pod till-bristol-",
			"Cause: ImagePullBackOff: container main cannot get the image registry.k8s.io/pause:missing")))

		printed := quintet("why", "yad/till", "-n", shop, "-o", "json")
		Expect(printed).To(exits(2))
		said := decoded[whyJSON](printed)
		Expect(said.Tree.Children).To(HaveLen(2))
		Expect(said.Blocker).To(HaveExactElements(
			HaveField("Kind", "YurtAppDaemon"), HaveField("Kind", "NodePool"), HaveField("Kind", "Deployment"),
			And(HaveField("Kind", "Pod"), HaveField("State", "Failed"), HaveField("Reason", "ImagePullBackOff"))))

		By("explaining Kubernetes' own workloads too")
		Expect(quintet("why", "deploy", said.Blocker[2].Name, "-n", shop)).To(And(exits(2), prints("Cause: ImagePullBackOff")))
	})

	DescribeTable("takes a kind as kubectl does:",
		func(word string) {
			Expect(quintet("why", word+"/cache", "-n", example)).To(And(exits(0), prints("YurtAppSet edge-apps-example/cache Ready")))
		},
		Entry("with capitals and its group", "YurtAppSet.apps.openyurt.io"),
		Entry("in the plural, with another version", "yurtappsets.v1alpha1.apps.openyurt.io"),
	)

	It("shows what the user may read, and marks the rest", func() {
		allow("tenant", example, "get,list", "yurtappdaemons,deployments,replicasets,pods")
		Expect(quintet("why", "yad/till", "-n", example, "--as", "tenant")).
			To(And(exits(0), prints("NodePool * Unknown Unreadable: …forbidden", "Pod till-leeds-… Ready")))
	})

	DescribeTable("exits 1 for",
		func(want string, args ...string) {
			Expect(quintet(append([]string{"why"}, args...)...)).To(fails(want))
		},
		Entry("an object that does not exist", "there is no YurtAppDaemon till in namespace default\n", "yad/till"),
		Entry("a misspelt kind", `the cluster has no kind "nodepol"; did you mean nodepool?`, "nodepol/leeds"),
		Entry("a misspelt group", "did you mean nodepool?", "nodepool.openyurt.io/leeds"),
		Entry("a kind that resembles none", "kubectl api-resources lists those that it has", "giraffe/a"),
		Entry("a kind whose service is not installed", "no kind Ytsaurus.cluster.ytsaurus.tech; install ytsaurus", "ytsaurus/a"),
		Entry("a kind that it cannot explain", "ConfigMap is not one of Quintet's kinds", "cm/a"),
		Entry("a kind without a name", "name one object, as KIND/NAME or KIND NAME", "yad"),
		Entry("a user who may not read it", `User "stranger" cannot get resource "nodepools"`, "np/leeds", "--as", "stranger"),
	)
})
