package ship

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
)

var _ = Describe("outside the checkout", Ordered, ContinueOnFailure, func() {
	const image = "registry.example/team/edge-apps:" + release
	var dist string
	folder := func(program string) string {
		return strings.Join([]string{program, release, runtime.GOOS, runtime.GOARCH}, "_")
	}
	unpack := func(ctx context.Context, program string) string {
		dir := GinkgoT().TempDir()
		succeed(ctx, nil, "tar", "-xzf", filepath.Join(dist, folder(program)+".tar.gz"), "-C", dir)
		return filepath.Join(dir, folder(program))
	}
	// reconcile uses only the binary, and the base and the example under dir.
	reconcile := func(ctx context.Context, service, binary, dir, object string) cluster {
		GinkgoHelper()
		c := startCluster(ctx)
		Expect(c.Surround(ctx, service)).To(Succeed())
		c.kubectl(ctx, "apply", "--server-side", "-k", filepath.Join(dir, "deploy", "kustomize", service))
		Expect(c.RunInstalled(ctx, service, binary)).To(Succeed())
		Expect(c.Apply(ctx, filepath.Join(dir, "deploy", "examples", service))).To(Succeed())
		c.kubectl(ctx, "wait", object, "--all", "-n", service+"-example", "--for=condition=Ready", "--timeout=2m")
		c.expectNoRefusal(service)
		return c
	}

	BeforeAll(func(ctx context.Context) {
		dist = filepath.Join(GinkgoT().TempDir(), "a release")
		succeed(ctx, nil, "make", "dist", "SERVICES=edge-apps", "VERSION="+release, "REGISTRY=registry.example/team", "DIST="+dist)
	})

	It("make dist has written what was asked for, with checksums that hold", func() {
		sums, err := os.ReadFile(filepath.Join(dist, "checksums.txt"))
		Expect(err).NotTo(HaveOccurred())
		var want []string
		for _, name := range []string{folder("edge-apps") + ".tar.gz", folder("kubectl-quintet") + ".tar.gz", "quintet-edge-apps-1.2.3.tgz"} {
			content, err := os.ReadFile(filepath.Join(dist, name))
			Expect(err).NotTo(HaveOccurred())
			want = append(want, fmt.Sprintf("%x  %s", sha256.Sum256(content), name))
		}
		Expect(strings.Split(strings.TrimSpace(string(sums)), "\n")).To(ConsistOf(want))
		Expect(os.ReadDir(dist)).To(HaveLen(len(want) + 1))
	})

	It("the packaged chart names the release's image", func(ctx context.Context) {
		deployment := ofKind[appsv1.Deployment](render(ctx, filepath.Join(dist, "quintet-edge-apps-1.2.3.tgz")), "Deployment")[0]
		Expect(deployment.Spec.Template.Spec.Containers).To(ConsistOf(HaveField("Image", image)))
	})

	It("an archive reconciles its example, and the plugin's renders it", func(ctx context.Context) {
		dir := unpack(ctx, "edge-apps")
		Expect(succeed(ctx, nil, filepath.Join(dir, "edge-apps"), "--version")).To(Equal("edge-apps " + release))
		c := reconcile(ctx, "edge-apps", filepath.Join(dir, "edge-apps"), dir, "yurtappdaemon")
		Expect(c.field(ctx, "edge-apps", "..image")).To(Equal(image))

		plugin := filepath.Join(unpack(ctx, "kubectl-quintet"), "kubectl-quintet")
		Expect(succeed(ctx, nil, plugin, "render", "-f", filepath.Join(dir, "deploy", "examples", "edge-apps"))).To(ContainSubstring("kind: Deployment"))
	})

	It("the plugin's archive has the script that completes its arguments", func(ctx context.Context) {
		dir := unpack(ctx, "kubectl-quintet")
		path := "PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH")
		Expect(succeed(ctx, nil, "env", path, "kubectl_complete-quintet", "pl")).To(ContainSubstring("plan\t"))
	})

	It("what make install gives in a clone reconciles its example", func(ctx context.Context) {
		if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
			Skip("the checkout is not a git repository")
		}
		clone, prefix := filepath.Join(GinkgoT().TempDir(), "a clone"), filepath.Join(GinkgoT().TempDir(), "a prefix")
		succeed(ctx, nil, "git", "clone", "--quiet", "--depth=1", "file://"+root, clone)
		succeed(ctx, nil, "make", "-C", clone, "install", "SERVICES=ytsaurus", "PREFIX="+prefix)
		Expect(os.ReadDir(filepath.Join(prefix, "bin"))).To(ConsistOf(
			HaveField("Name()", "ytsaurus"), HaveField("Name()", "kubectl-quintet"), HaveField("Name()", "kubectl_complete-quintet")))
		reconcile(ctx, "ytsaurus", filepath.Join(prefix, "bin", "ytsaurus"), clone, "ytsaurus")
	})
})
