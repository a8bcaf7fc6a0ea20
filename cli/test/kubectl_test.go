package test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"quintet.dev/test/kit"
)

var _ = Describe("kubectl's conventions", func() {
	throughKubectl := func() invocation { return invocation{program: filepath.Join(sandbox.Dir, "bin", "kubectl")} }
	// twoContexts returns a kubeconfig whose second context, "example", has a namespace.
	twoContexts := func() string {
		config, err := clientcmd.LoadFromFile(sandbox.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		config.Contexts["example"] = config.Contexts[kit.ContextName].DeepCopy()
		config.Contexts["example"].Namespace = example
		path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(clientcmd.WriteToFile(*config, path)).To(Succeed())
		return path
	}

	It("runs as kubectl quintet, which passes the exit code on", func() {
		in := throughKubectl()
		in.stdin = configMap("prices", "")
		Expect(in.run("quintet", "plan", "-f", "-")).To(And(exits(2), prints("Plan: 1 to create.")))
	})

	It("takes --kubeconfig over KUBECONFIG, and the namespace of --context", func() {
		file := twoContexts()
		Expect(quintet("why", "yad/till", "--kubeconfig", file, "--context", "example")).To(And(exits(0), prints("edge-apps-example/till")))
		Expect(quintet("status", "--kubeconfig", file, "--context", "absent")).To(fails(`context "absent" does not exist`))
	})

	It("takes --cache-dir, and caches nothing", func() {
		dir := GinkgoT().TempDir()
		Expect(quintet("status", "np", "--cache-dir", dir)).To(And(exits(0), prints("3 Ready")))
		Expect(os.ReadDir(dir)).To(BeEmpty())
	})

	// offers returns what is offered for the last word of a line. A slow machine gets time to answer.
	offers := func(in invocation, line string) (words []string) {
		GinkgoHelper()
		command, rest, _ := strings.Cut(line, " ")
		args := append([]string{"__complete", command, "--request-timeout=2m"}, strings.Split(rest, " ")...)
		if in.program != "" {
			args = append([]string{"__complete", "quintet"}, args[1:]...)
		}
		printed := in.run(args...)
		Expect(printed).To(exits(0))
		for line := range strings.Lines(printed.Stdout) {
			if !strings.HasPrefix(line, ":") {
				words = append(words, strings.TrimSpace(line))
			}
		}
		return words
	}

	DescribeTable("completes",
		func(line string, want ...string) { Expect(offers(invocation{}, line)).To(Equal(want)) },
		Entry("the installed kinds", "status ", "dataset", "nodepool", "yurtappdaemon", "yurtappoverrider", "yurtappset"),
		Entry("KIND NAME", "why -n "+example+" yas ", "cache"),
		Entry("namespaces", "status -n edge", example),
		Entry("services", "check da", "dataset-watch"),
		Entry("formats", "plan -o ", "json", "text"),
	)

	It("completes contexts", func() {
		Expect(offers(invocation{env: []string{"KUBECONFIG=" + twoContexts()}}, "status --context ")).To(Equal([]string{"example", kit.ContextName}))
	})

	It("completes KIND/NAME for kubectl, through the script", func() {
		Expect(offers(throughKubectl(), "why np/l")).To(Equal([]string{"np/leeds"}))
	})

	Describe("with a cluster that is down", func() {
		It("names the server in every command, and offers no completion", func() {
			relay := newRelay()
			relay.fail()
			for _, args := range [][]string{{"plan", "-f", exampleFolder}, {"why", "np/leeds"}, {"status", "--watch"}, {"check"}} {
				Expect(quintet(append(args, "--server", relay.URL)...)).To(fails("cannot reach the cluster at " + relay.URL))
			}
			Expect(quintet("status", "--server", strings.Replace(relay.URL, "//", "//me:swordfish@", 1))).
				To(And(fails("cannot reach the cluster at "+relay.URL), Not(warns("swordfish"))))
			Expect(offers(invocation{}, "why --server "+relay.URL+" np/")).To(BeEmpty())
		})

		It("gives up after --request-timeout", func() {
			silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }))
			DeferCleanup(silent.Close)
			Expect(quintet("status", "--server", silent.URL, "--request-timeout=100ms")).To(fails("cannot reach the cluster at " + silent.URL))
		})
	})

	It("says when the cluster refuses the credentials", func() {
		Expect(quintet("status", "--token", "expired")).To(fails("does not accept your credentials"))
	})

	It("works on a cluster with none of the CRDs", func() {
		bare := "--server=" + newRelay("apps.openyurt.io", "data.fluid.io").URL
		Expect(quintet("status", "-A", bare)).To(And(exits(0), prints("No objects in all namespaces."), warns("the cluster has none of Quintet's kinds")))
		Expect(quintet("check", "-A", bare)).To(And(exits(0), HaveField("Stdout", "Nothing to take over in all namespaces.\n")))
		Expect(quintet("why", "nodepools/leeds", bare)).To(fails("install edge-apps, which brings its CRD"))
		Expect(plan(till(), bare)).To(fails("standard input:1: YurtAppDaemon till: …install its CRD first"))

		By("planning for a kind whose CRD is among the files")
		Expect(plan(till(), "-f", "deploy/crds/apps.openyurt.io_yurtappdaemons.yaml", "--no-diff", bare)).
			To(And(exits(2), prints("+ create YurtAppDaemon default/till"), warns("its CRD is new in these files")))
	})
})
