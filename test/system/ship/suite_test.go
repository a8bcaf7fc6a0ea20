// Package ship tests each way by which a service reaches its users: images, charts, bases,
// archives, a clone, and Tilt.
package ship

import (
	"context"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/programs"
	"quintet.dev/test/kit/specs"
)

var (
	root  string
	paths map[string]string
	// environment keeps every program away from the user's clusters, daemons and settings.
	environment []string
)

func TestShip(t *testing.T) {
	ctrllog.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	specs.Run(t, "ship")
}

var _ = BeforeSuite(func(ctx context.Context) {
	installer, err := programs.NewInstaller(nil)
	Expect(err).NotTo(HaveOccurred())
	root = installer.Root
	names, err := programs.ForSandbox(programs.Services)
	Expect(err).NotTo(HaveOccurred())
	paths, err = installer.Ensure(ctx, append(names, "helm", "ko", "tilt")...)
	Expect(err).NotTo(HaveOccurred())

	// Go's folders follow XDG's too, and must stay where they are.
	goFolders := strings.Split(succeed(ctx, nil, "go", "env", "GOCACHE", "GOENV"), "\n")
	scratch := GinkgoT().TempDir()
	environment = []string{
		"GOCACHE=" + goFolders[0], "GOENV=" + goFolders[1], "QUINTET_CACHE=" + installer.Cache,
		"MAKEFLAGS=", "MAKELEVEL=", "KUBERNETES_SERVICE_HOST=", "DOCKER_HOST=unix://" + filepath.Join(scratch, "no-docker"),
	}
	for _, name := range []string{
		"KUBECONFIG", "KUBECACHEDIR", "DOCKER_CONFIG", "TILT_DEV_DIR",
		"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR",
	} {
		environment = append(environment, name+"="+filepath.Join(scratch, name))
	}
})

// execute runs a program in the checkout. Its error has all that the program printed.
func execute(ctx context.Context, env []string, program string, args ...string) (string, error) {
	if path, ok := paths[program]; ok {
		program = path
	}
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stdout, command.Stderr = root, &stdout, &stderr
	command.Env = slices.Concat(os.Environ(), environment, env)
	// Tilt stops what it has started only if it is asked to stop.
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	GinkgoWriter.Println(filepath.Base(program), strings.Join(args, " "))
	if err := command.Run(); err != nil {
		return "", &failure{err, stdout.String() + stderr.String()}
	}
	return strings.TrimSpace(stdout.String()), nil
}

type failure struct {
	cause  error
	output string
}

func (f *failure) Error() string { return f.cause.Error() + "\n" + f.output }

// succeed runs a program that must exit with 0, and returns its standard output.
func succeed(ctx context.Context, env []string, program string, args ...string) string {
	GinkgoHelper()
	output, err := execute(ctx, env, program, args...)
	if err != nil {
		Fail(program + ": " + err.Error())
	}
	return output
}

// forAll does something for all five services at once.
func forAll(do func(service string)) {
	var group sync.WaitGroup
	for _, service := range programs.Services {
		group.Go(func() {
			defer GinkgoRecover()
			do(service)
		})
	}
	group.Wait()
}

// startRegistry returns the address of an empty registry on loopback.
func startRegistry() string {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	DeferCleanup(server.Close)
	return server.Listener.Addr().String()
}

// cluster is a control plane on which nothing of Quintet is installed yet.
//
// The API server would call an installed webhook at its Service's address, where nothing of
// ours listens. So no test makes a custom object before [kit.Sandbox.RunInstalled].
type cluster struct{ *kit.Sandbox }

// startCluster starts one whose namespace for the services enforces restricted Pod Security.
func startCluster(ctx context.Context) cluster {
	GinkgoHelper()
	sandbox, err := kit.Start(ctx, kit.Options{Built: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sandbox.Stop)
	c := cluster{sandbox}
	c.kubectl(ctx, "label", "namespace", kit.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	Eventually(c.Kubectl).WithArguments(ctx, "", "get", "serviceaccount", "default", "-n", kit.Namespace).Should(ContainSubstring("default"))
	_, err = c.Kubectl(ctx, "", "run", "unrestricted", "--image=none", "-n", kit.Namespace, "--dry-run=server")
	Expect(err).To(MatchError(ContainSubstring(`violates PodSecurity "restricted`)))
	return c
}

func (c cluster) kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	return succeed(ctx, []string{"KUBECONFIG=" + c.Kubeconfig}, "kubectl", args...)
}

func (c cluster) helm(ctx context.Context, args ...string) string {
	GinkgoHelper()
	return succeed(ctx, []string{"KUBECONFIG=" + c.Kubeconfig}, "helm", append(args, "--namespace", kit.Namespace)...)
}

// field returns a part of a service's Deployment.
func (c cluster) field(ctx context.Context, service, path string) string {
	GinkgoHelper()
	return c.kubectl(ctx, "get", "deployment", "quintet-"+service, "-n", kit.Namespace, "-o", "jsonpath={"+path+"}")
}

// leftovers lists what is installed of any service, but for CRDs.
func (c cluster) leftovers(ctx context.Context) string {
	GinkgoHelper()
	return c.kubectl(ctx, "get", "-A", "-o", "name", "-l", "app.kubernetes.io/part-of=quintet",
		"deployments,daemonsets,csidrivers,services,serviceaccounts,poddisruptionbudgets,networkpolicies,roles,rolebindings,clusterroles,clusterrolebindings,"+
			"mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings")
}

func (c cluster) crds(ctx context.Context) []string {
	GinkgoHelper()
	return strings.Fields(c.kubectl(ctx, "get", "crds", "-o", "jsonpath={.items[*].metadata.name}"))
}

// shippedCRDs returns the names of the CRDs in deploy/crds.
func shippedCRDs() []string {
	GinkgoHelper()
	files, err := os.ReadDir(filepath.Join(root, "deploy", "crds"))
	Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, file := range files {
		group, plural, _ := strings.Cut(strings.TrimSuffix(file.Name(), ".yaml"), "_")
		names = append(names, plural+"."+group)
	}
	return names
}

// expectNoRefusal checks that a service had every right that it used.
func (c cluster) expectNoRefusal(service string) {
	GinkgoHelper()
	requests, err := c.Requests(service, time.Time{})
	Expect(err).NotTo(HaveOccurred())
	Expect(requests).To(ContainElement(HaveField("Subresource", "status")), service)
	Expect(slices.DeleteFunc(requests, func(r kit.Request) bool { return !r.Denied })).To(BeEmpty(), service)
}
