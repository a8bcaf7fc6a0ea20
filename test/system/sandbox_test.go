package system

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/programs"
)

var _ = Describe("the sandbox with all five services", Ordered, func() {
	var (
		dir, giteaHome string
		sandbox        *kit.Sandbox
		cluster        client.Client
		readme         []block
		newcomer       reader
	)
	up := func(ctx context.Context) string {
		GinkgoHelper()
		return succeed(ctx, "sandbox", append([]string{"-dir", dir, "up"}, programs.Services...)...)
	}
	processes := func() map[int]string { return processesOf(dir, giteaHome) }
	writesSince := func(since time.Time) []kit.Request {
		var all []kit.Request
		for _, service := range programs.Services {
			writes, err := sandbox.Writes(service, since)
			Expect(err).NotTo(HaveOccurred())
			all = append(all, writes...)
		}
		return all
	}
	// rendered returns the Kubernetes objects that the plugin says an example makes.
	rendered := func(ctx context.Context, service string) []*unstructured.Unstructured {
		var objects []*unstructured.Unstructured
		decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(succeed(ctx, "kubectl-quintet", "render", "-f", "deploy/examples/"+service)))
		for documents := 0; ; documents++ {
			object := &unstructured.Unstructured{}
			err := decoder.Decode(object)
			if errors.Is(err, io.EOF) {
				Expect(documents).NotTo(BeZero())
				return objects
			}
			Expect(err).NotTo(HaveOccurred())
			if !strings.HasSuffix(object.GroupVersionKind().Group, ".outside.quintet.dev") {
				objects = append(objects, object)
			}
		}
	}

	BeforeAll(func(ctx context.Context) {
		if runtime.GOOS != "linux" {
			Skip("it looks at processes through /proc")
		}
		dir = filepath.Join(GinkgoT().TempDir(), "a sandbox")
		DeferCleanup(kit.Stop, dir)
		// The README's make test is to test one small module, and not this one again.
		readme, newcomer = blocksIn("README.md", ""), reader{dir: dir, env: []string{"MODULE=deploy", "TESTFLAGS="}}
		Expect(readme[0].commands).To(ContainSubstring("make run"))
		output, err := newcomer.follow(ctx, readme[0])
		Expect(output, err).To(And(ContainSubstring("All examples are Ready"), ContainSubstring("simulated"), ContainSubstring("Try next")))

		sandbox, err = kit.Start(ctx, kit.Options{Dir: dir, Services: programs.Services, Built: true})
		Expect(err).NotTo(HaveOccurred())
		cluster, err = sandbox.NewClient()
		Expect(err).NotTo(HaveOccurred())
		giteaHome, err = filepath.EvalSymlinks(filepath.Join(dir, "state", "gitea"))
		Expect(err).NotTo(HaveOccurred())

		By("running each command that it suggests")
		for line := range strings.Lines(output) {
			if args, ok := strings.CutPrefix(line, "  kubectl quintet "); ok {
				Eventually(func() outcome {
					return execute(ctx, "kubectl-quintet", append(strings.Fields(args), "--kubeconfig", sandbox.Kubeconfig)...)
				}).Should(HaveField("Code", 0), line)
			} else if args, ok := strings.CutPrefix(line, "  kubectl "); ok {
				Expect(sandbox.Kubectl(ctx, "", strings.Fields(args)...)).To(ContainSubstring("True"))
			}
		}
	})

	It("writes nothing in an idle minute", func(ctx context.Context) {
		Expect(writesSince(time.Time{})).NotTo(BeEmpty(), "the audit log shows the services' writes")
		Eventually(func() []kit.Request { return writesSince(time.Now().Add(-5 * time.Second)) }).Should(BeEmpty())
		Consistently(ctx, writesSince).WithArguments(time.Now()).Within(time.Minute).ProbeEvery(5 * time.Second).Should(BeEmpty())
	})

	It("serves every metric that the dashboard, the alerts and the manual name", func() { expectMetrics(sandbox) })

	It("listens on loopback alone", func() {
		var addresses []string
		for pid := range processes() {
			addresses = append(addresses, listeners(pid)...)
		}
		Expect(addresses).To(HaveEach(HavePrefix("0100007F:")))
	})

	It("has made what kubectl quintet render prints", func(ctx context.Context) {
		for _, service := range programs.Services {
			for _, want := range rendered(ctx, service) {
				live := want.DeepCopy()
				Expect(cluster.Get(ctx, client.ObjectKeyFromObject(want), live)).To(Succeed())
				Expect(missing(want.Object["spec"], live.Object["spec"], "spec")).To(BeEmpty(), "%s %s", want.GetKind(), want.GetName())
			}
		}
	})

	It("changes nothing when it is started again", func(ctx context.Context) {
		before, since := processes(), time.Now()
		Expect(up(ctx)).NotTo(ContainSubstring("Starting"))
		Expect(processes()).To(Equal(before))
		Expect(writesSince(since)).To(BeEmpty())
		Expect(writesByClient(dir, "sandbox", since)).To(BeZero())
		Expect(writesByClient(dir, "sandbox", time.Time{})).NotTo(BeZero())
	})

	It("does what the README says", func(ctx context.Context) {
		Expect(newcomer.follow(ctx, readme[1:len(readme)-1]...)).Error().NotTo(HaveOccurred())
	})

	It("does what each service's walk-through says", func(ctx context.Context) {
		setUp := block{place: readme[1].place, commands: strings.SplitAfter(readme[1].commands, "\n")[0]}
		Expect(setUp.commands).To(HavePrefix("export KUBECONFIG="))
		forEachService(func(service string) {
			Expect(newcomer.follow(ctx, append([]block{setUp}, blocksIn("docs/"+service+".md", "Walk-through")...)...)).Error().NotTo(HaveOccurred())
		})
	})

	It("does what kubectl quintet plan said, and no more", func(ctx context.Context) {
		forEachService(func(service string) { expectPlanToComeTrue(ctx, sandbox, cluster, service) })
	})

	It("has given each service all the rights that it used", func() {
		for _, service := range programs.Services {
			Expect(sandbox.Requests(service, time.Time{})).NotTo(ContainElement(HaveField("Denied", true)), service)
		}
	})

	It("reports a process that died, with the end of its log, and starts it again", func(ctx context.Context) {
		for pid, line := range processes() {
			if strings.HasPrefix(line, paths["edge-apps"]) {
				Expect(syscall.Kill(pid, syscall.SIGKILL)).To(Succeed())
			}
		}
		Eventually(sandbox.Died).Should(HaveOccurred())
		log := strings.Split(strings.TrimSpace(sandbox.Log("edge-apps")), "\n")
		Expect(up(ctx)).To(And(ContainSubstring("edge-apps died"), ContainSubstring(log[len(log)-1])))
		Expect(sandbox.Died()).To(Succeed())
	})

	It("takes away what the examples made when they are deleted", func(ctx context.Context) {
		Expect(sandbox.Kubectl(ctx, "", "delete", "--recursive", "--filename", "deploy/examples", "--ignore-not-found", "--timeout=3m")).To(ContainSubstring("deleted"))
		for _, service := range programs.Services {
			for _, object := range rendered(ctx, service) {
				Eventually(cluster.Get).WithArguments(ctx, client.ObjectKeyFromObject(object), object).Should(MatchError(apierrors.IsNotFound, "not found"))
			}
		}
	})

	It("leaves no process when it is stopped", func(ctx context.Context) {
		Expect(processes()).NotTo(BeEmpty())
		Expect(newcomer.follow(ctx, readme[len(readme)-1])).Error().NotTo(HaveOccurred())
		Expect(processes()).To(BeEmpty())
		Expect(giteaHome).NotTo(BeAnExistingFile())
	})
})

var _ = Describe("a sandbox that cannot start", func() {
	It("shows the end of the log of the process that died, and leaves none behind", func(ctx context.Context) {
		bin, dir := GinkgoT().TempDir(), GinkgoT().TempDir()
		DeferCleanup(kit.Stop, dir)
		broken := "#!/bin/sh\n[ \"$1\" = --version ] && echo Kubernetes v1.34.0 && exit\necho its last words\nexit 1\n"
		Expect(os.WriteFile(filepath.Join(bin, "kube-apiserver"), []byte(broken), 0o755)).To(Succeed())
		GinkgoT().Setenv("PATH", bin+":"+os.Getenv("PATH"))

		result := execute(ctx, "sandbox", "-dir", dir, "up", "edge-apps")
		Expect(result.Code).To(Equal(1))
		Expect(result.Stdout).To(ContainSubstring("Starting etcd"))
		Expect(result.Stderr).To(And(ContainSubstring("kube-apiserver died"), ContainSubstring("its last words")))
		Expect(processesOf(dir)).To(BeEmpty())
	})
})

// writesByClient counts the writes in the audit log by the program of that name.
func writesByClient(dir, name string, since time.Time) int {
	GinkgoHelper()
	content, err := os.ReadFile(filepath.Join(dir, "logs", "audit.log"))
	Expect(err).NotTo(HaveOccurred())
	count := 0
	for line := range strings.Lines(string(content)) {
		var event struct {
			UserAgent                string
			RequestReceivedTimestamp time.Time
		}
		if json.Unmarshal([]byte(line), &event) == nil && strings.HasPrefix(event.UserAgent, name+"/") && event.RequestReceivedTimestamp.After(since) {
			count++
		}
	}
	return count
}

// missing returns the paths at which live lacks a value of want.
func missing(want, live any, path string) []string {
	var paths []string
	switch want := want.(type) {
	case map[string]any:
		have, _ := live.(map[string]any)
		for name, value := range want {
			paths = append(paths, missing(value, have[name], path+"."+name)...)
		}
	case []any:
		have, _ := live.([]any)
		if len(have) != len(want) {
			return []string{path}
		}
		for i := range want {
			paths = append(paths, missing(want[i], have[i], path+"[]")...)
		}
	default:
		// The server fills in what is zero.
		if want != nil && want != int64(0) && want != live {
			return []string{path}
		}
	}
	return paths
}
