package system

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"quintet.dev/test/kit"
)

var _ = Describe("a service that cannot start", Ordered, ContinueOnFailure, func() {
	var bare *kit.Sandbox
	BeforeAll(func(ctx context.Context) {
		var err error
		bare, err = kit.Start(ctx, kit.Options{})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(bare.Stop)
	})
	fail := func(code int, message string) types.GomegaMatcher {
		return And(HaveField("Code", code), HaveField("Stderr", MatchRegexp(message)))
	}
	kubeconfigWith := func(old, replacement string) string {
		content, err := os.ReadFile(bare.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(os.WriteFile(path, []byte(strings.Replace(string(content), old, replacement, 1)), 0o600)).To(Succeed())
		return path
	}

	DescribeTable("names the cause", func(ctx context.Context, service, kind string) {
		start := func(kubeconfig string, args ...string) outcome {
			return execute(ctx, service, append([]string{
				"--kubeconfig", kubeconfig, "--webhook-port=0", "--metrics-bind-address=0", "--health-probe-bind-address=0",
			}, args...)...)
		}
		Expect(start(bare.Kubeconfig)).To(fail(1, "no CRD for .*"+kind+".*deploy/crds"))
		Expect(start(bare.Kubeconfig, "--concurrency=0")).To(fail(2, "--concurrency 0"))
		Expect(start(bare.Kubeconfig, "--colour")).To(fail(2, "unknown flag: --colour"))
		Expect(start(kubeconfigWith(bare.Config.BearerToken, "wrong"))).To(fail(1, "refuses our credentials"))

		closed, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		Expect(closed.Close()).To(Succeed())
		host := "https://" + closed.Addr().String()
		Expect(start(kubeconfigWith(bare.Config.Host, host))).To(fail(1, "cannot reach the API server at "+host+".*refused"))
	},
		Entry(nil, "ytsaurus", "Ytsaurus"),
		Entry(nil, "workspace-ops", "Workspace"),
		Entry(nil, "dataset-watch", "Dataset"),
		Entry(nil, "edge-apps", "YurtAppDaemon"),
		Entry(nil, "aws-pools", "AWSMachinePool"),
	)
})
