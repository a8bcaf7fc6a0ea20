package ship

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit"
)

var _ = Describe("the Tiltfile", func() {
	var env []string
	BeforeEach(func() {
		if _, err := os.Stat(filepath.Join(root, "tilt_config.json")); err == nil {
			Skip("tilt_config.json would change the settings")
		}
		cloud := httptest.NewServer(http.NotFoundHandler())
		DeferCleanup(cloud.Close)
		env = []string{"TILT_DISABLE_ANALYTICS=1", "TILT_CLOUD_ADDRESS=" + cloud.Listener.Addr().String(), "SANDBOX_DIR=" + filepath.Join(GinkgoT().TempDir(), "a sandbox")}
	})
	sandboxDir := func() string { return strings.TrimPrefix(env[2], "SANDBOX_DIR=") }
	ci := func(ctx context.Context, args ...string) (string, error) {
		return execute(ctx, env, "tilt", append([]string{"ci", "--port=0", "--timeout=10m", "--"}, args...)...)
	}
	use := func(kubeconfig string) {
		path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(os.WriteFile(path, []byte(kubeconfig), 0o600)).To(Succeed())
		env = append(env, "KUBECONFIG="+path)
	}
	// useContext makes a context current whose server has nothing, and takes no write.
	useContext := func(context string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer GinkgoRecover()
			Expect(r.Method).To(Equal(http.MethodGet))
			http.NotFound(w, r)
		}))
		DeferCleanup(server.Close)
		use(fmt.Sprintf("{current-context: %[1]s, contexts: [{name: %[1]s, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %[2]q}}]}", context, server.URL))
	}
	// resources returns what the Tiltfile defines: the paths that each resource's command depends on.
	resources := func(ctx context.Context, args ...string) map[string][]string {
		GinkgoHelper()
		var result struct {
			Manifests []struct {
				Name         string
				DeployTarget struct{ Deps []string }
			}
		}
		Expect(json.Unmarshal([]byte(succeed(ctx, env, "tilt", append([]string{"alpha", "tiltfile-result", "--"}, args...)...)), &result)).To(Succeed())
		found := map[string][]string{}
		for _, manifest := range result.Manifests {
			found[manifest.Name] = nil
			for _, path := range manifest.DeployTarget.Deps {
				Expect(path).To(BeADirectory())
				found[manifest.Name] = append(found[manifest.Name], strings.TrimPrefix(path, root+"/"))
			}
		}
		return found
	}

	It("runs the chosen service in the sandbox, which outlives it until tilt down", func(ctx context.Context) {
		DeferCleanup(kit.Stop, sandboxDir())
		Expect(ci(ctx, "edge-apps")).To(And(ContainSubstring("All examples are Ready"), Not(ContainSubstring("ytsaurus"))))

		By("running again, in the sandbox's own context")
		env = append(env, "KUBECONFIG="+filepath.Join(sandboxDir(), "kubeconfig"))
		Expect(ci(ctx, "edge-apps")).NotTo(ContainSubstring("] Starting"))
		succeed(ctx, env, "kubectl", "wait", "yurtappdaemon/till", "-n", "edge-apps-example", "--for=condition=Ready")

		succeed(ctx, env, "tilt", "down")
		Expect(kit.Running(sandboxDir())).To(BeFalse())
	})

	It("has a service depend on its own module, its API types and shared alone", func(ctx context.Context) {
		all := resources(ctx)
		Expect(all).To(HaveLen(11))
		Expect(all["edge-apps"]).To(ConsistOf("services/edge-apps", "api/openyurt", "shared"))
		Expect(all["edge-apps-generate"]).To(ConsistOf("api/openyurt"))
	})

	It("refuses a context that is not known to be for development, until it is listed", func(ctx context.Context) {
		useContext("production")
		Expect(ci(ctx, "--registry", startRegistry())).Error().
			To(MatchError(And(ContainSubstring("not known to be for development"), ContainSubstring("--allow-context production"))))
		Expect(sandboxDir()).NotTo(BeAnExistingFile())
		Expect(resources(ctx, "edge-apps", "--allow-context", "production", "--registry", startRegistry())).To(And(HaveKey("edge-apps"), Not(HaveKey("sandbox"))))
	})

	It("asks for a registry in a development cluster", func(ctx context.Context) {
		useContext("kind-dev")
		Expect(ci(ctx)).Error().To(MatchError(ContainSubstring("--registry")))
	})

	It("lists the services when it is given an unknown one", func(ctx context.Context) {
		Expect(ci(ctx, "edge")).Error().To(MatchError(ContainSubstring("choose from ytsaurus")))
	})

	It("ships an image and a chart to a development cluster, and takes them away", func(ctx context.Context) {
		c, address := startCluster(ctx), startRegistry()
		c.serveLogs(ctx)
		kubeconfig, err := os.ReadFile(c.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		use(strings.ReplaceAll(string(kubeconfig), kit.ContextName, "kind-dev"))
		values := filepath.Join(GinkgoT().TempDir(), "my values.yaml")
		Expect(os.WriteFile(values, []byte("logLevel: debug"), 0o600)).To(Succeed())

		Expect(ci(ctx, "edge-apps", "--registry", address, "--registry-in-cluster", "registry.example", "--base-image", "scratch", "--values", values)).
			To(ContainSubstring("SUCCESS"))
		Expect(c.field(ctx, "edge-apps", ".status.availableReplicas")).To(Equal("1"))
		Expect(c.field(ctx, "edge-apps", "..args")).To(ContainSubstring("--log-level=debug"))
		image := c.field(ctx, "edge-apps", "..image")
		Expect(image).To(HavePrefix("registry.example/edge-apps@sha256:"))
		pushed, err := name.NewDigest(address + strings.TrimPrefix(image, "registry.example"))
		Expect(err).NotTo(HaveOccurred())
		Expect(remote.Head(pushed, remote.WithContext(ctx))).NotTo(BeNil())

		succeed(ctx, env, "tilt", "down", "--", "edge-apps")
		Expect(c.leftovers(ctx)).To(BeEmpty())
		Expect(c.crds(ctx)).To(ContainElement(nodePools))
	})
})

// serveLogs stands in for the kubelets, since Tilt asks for each pod's log.
func (c cluster) serveLogs(ctx context.Context) {
	GinkgoHelper()
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	DeferCleanup(kubelet.Close)
	for node := range strings.FieldsSeq(c.kubectl(ctx, "get", "nodes", "-o", "name")) {
		c.kubectl(ctx, "patch", node, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
			`{"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`,
			kubelet.Listener.Addr().(*net.TCPAddr).Port))
	}
}
