package test

import (
	"strings"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"quintet.dev/test/kit"
)

type rowJSON struct {
	ref
	State, Reason, Message string
	Progress               *progressJSON
}

type progressJSON struct {
	Done, Total int
	Unit        string
}

type statusJSON struct {
	Objects  []rowJSON
	Warnings []string
}

var _ = Describe("status", func() {
	It("lists a namespace's objects, with no bars in a pipe", func() {
		Expect(quintet("status", "-n", example)).To(And(exits(0), HaveField("Stderr", ""), Not(prints("█")), prints(
			"KIND NAME STATE PROGRESS MESSAGE\n", "YurtAppDaemon till Ready 2/2 pools", "YurtAppOverrider till Ready -", "YurtAppSet cache Ready 2/2 pools",
			"\n\n3 objects in namespace edge-apps-example: 3 Ready.\n")))
	})

	It("adds the kinds that have no namespace unless -n is given, and with -A every service's objects", func() {
		shop := newNamespace()
		apply(shop, dataset)
		Expect(quintet("status")).To(prints("NodePool bristol Ready 1/1 nodes", "3 objects in namespace default or in none: 3 Ready."))
		Expect(quintet("status", "-A", "-n", "ignored")).To(And(exits(0), prints(
			"NAMESPACE KIND", "- NodePool leeds", "edge-apps-example YurtAppSet cache", shop+" Dataset photos Waiting", "objects in all namespaces")))
	})

	It("picks by kind, name and label", func() {
		Expect(quintet("status", "yad,yas/cache", "np/leeds", "-n", example)).To(prints("NodePool leeds", "YurtAppDaemon till", "YurtAppSet cache", "3 objects"))
		Expect(quintet("status", "nodepools", "-l", "tier=warehouse")).To(prints("NodePool depot", "1 object in the cluster: 1 Ready."))
		Expect(quintet("status", "np/leeds", "np/york")).To(And(exits(1), prints("NodePool leeds"), warns("Error: there is no NodePool york\n")))
	})

	It("gives JSON, with an empty list for no objects", func() {
		Expect(decoded[statusJSON](quintet("status", "yas", "-n", example, "-o", "json")).Objects).To(HaveExactElements(And(
			HaveField("Kind", "YurtAppSet"), HaveField("Namespace", example), HaveField("Name", "cache"),
			HaveField("State", "Ready"), HaveField("Progress", &progressJSON{2, 2, "pools"}))))
		Expect(quintet("status", "-n", "default", "-o", "json")).To(And(exits(0), HaveField("Stdout", MatchJSON(`{"objects": []}`))))
	})

	It("shows the kinds that the user may list, and names the rest", func() {
		allow("clerk", example, "list", "yurtappdaemons")
		Expect(quintet("status", "-n", example, "--as", "clerk")).
			To(And(exits(0), prints("YurtAppDaemon till", "1 object"), warns("Warning: you may not list Dataset, YurtAppSet, YurtAppOverrider")))

		watch := invocation{}.start("status", "yad", "-n", example, "--as", "clerk", "--watch")
		Eventually(watch.stderr).Should(gbytes.Say("Warning: you may not watch YurtAppDaemon"))
	})

	DescribeTable("exits 1 for",
		func(want string, args ...string) {
			Expect(quintet(append([]string{"status"}, args...)...)).To(fails(want))
		},
		Entry("a user who may list nothing", "you may not list", "--as", "stranger"),
		Entry("an object that does not exist", "there is no YurtAppDaemon till in namespace default", "yad/till"),
		Entry("a misspelt kind", "did you mean datasets?", "datsets"),
		Entry("a bad selector", "--selector: ", "-l", "a in"),
		Entry("a name with a selector", "give either names or --selector", "np/leeds", "-l", "a=b"),
	)

	Describe("--watch", func() {
		held := till("          metadata: {labels: {app: till}}", "          metadata: {labels: {app: till}, annotations: {"+kit.HoldAnnotation+": 'true'}}")

		It("follows a rollout: with bars on a terminal, and else with a line or a JSON object for each change", func() {
			shop := newNamespace()
			screen := onTerminal().start("status", "-n", shop, "--watch")
			lines := invocation{}.start("status", "-n", shop, "-w")
			objects := invocation{}.start("status", "-n", shop, "-w", "-o", "json")
			Eventually(screen.stdout).Should(gbytes.Say("No objects in namespace " + shop))

			apply(shop, held)
			Eventually(screen.stdout).Should(gbytes.Say("\x1b\\[33m░{10} 0/2 pools"))
			Eventually(lines.stdout).Should(gbytes.Say("YurtAppDaemon " + shop + "/till  Waiting  0/2 pools"))
			Eventually(objects.stdout).Should(gbytes.Say(`"state":"Waiting".*"progress":{"done":0,"total":2,"unit":"pools"}}\n`))

			apply(shop, till())
			Eventually(screen.stdout).Should(gbytes.Say("\x1b\\[32m█{10} 2/2 pools"))
			Eventually(lines.stdout).Should(gbytes.Say("/till  Ready  2/2 pools"))
			Eventually(objects.stdout).Should(gbytes.Say(`"state":"Ready"`))

			By("fitting a terminal that shrinks, and leaving the last table on the first screen")
			Expect(pty.Setsize(screen.screen, &pty.Winsize{Cols: 30, Rows: 10})).To(Succeed())
			Eventually(screen.stdout).Should(gbytes.Say("KIND[^\n]*…"))
			Expect(screen.interrupt()).To(And(exits(0), prints("\x1b[?1049h", "\x1b[?1049l", "YurtAppDaemon till", "1 object")))

			kubectl("", "delete", "yad", "till", "-n", shop)
			Eventually(lines.stdout).Should(gbytes.Say("/till  Deleted\n"))
			Eventually(objects.stdout).Should(gbytes.Say(`"state":"Deleted"}\n`))
			Expect(lines.interrupt()).To(And(exits(0), Not(prints("░"))))
			for line := range strings.Lines(objects.interrupt().Stdout) {
				Expect(decoded[rowJSON](result{Stdout: line}).Name).To(Equal("till"))
			}
		})

		It("says when the cluster is out of reach, and then catches up", func() {
			shop, relay := newNamespace(), newRelay()
			apply(shop, dataset)
			watch := invocation{}.start("status", "datasets", "-n", shop, "--watch", "--server", relay.URL)
			Eventually(watch.stdout).Should(gbytes.Say("/photos  Waiting"))
			relay.fail()
			Eventually(watch.stderr).Should(gbytes.Say("Warning: the cluster does not answer, so this may be out of date"))

			kubectl("", "delete", "dataset", "photos", "-n", shop)
			relay.down.Store(false)
			Eventually(watch.stdout).Should(gbytes.Say("/photos  Deleted"))
			Expect(watch.interrupt()).To(exits(0))
		})
	})
})
