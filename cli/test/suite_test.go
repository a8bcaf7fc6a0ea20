// Package test runs the plugin's binary against one control plane, which has edge-apps with its
// example, and the CRD of Dataset with no controller.
package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/programs"
	"quintet.dev/test/kit/specs"
)

// No spec changes the example.
const example, exampleFolder = "edge-apps-example", "deploy/examples/edge-apps"

var (
	ctx     context.Context
	sandbox *kit.Sandbox
	binary  string
	home    string
	spaces  int
)

func TestPlugin(t *testing.T) {
	ctx, home = t.Context(), t.TempDir()
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	specs.Run(t, "kubectl-quintet")
}

var _ = BeforeSuite(func() {
	installer, err := programs.NewInstaller(nil)
	Expect(err).NotTo(HaveOccurred())
	paths, err := installer.Ensure(ctx, "kubectl-quintet", "edge-apps")
	Expect(err).NotTo(HaveOccurred())
	binary = paths["kubectl-quintet"]

	sandbox, err = kit.Start(ctx, kit.Options{
		Services: []string{"edge-apps"}, CRDs: []string{"deploy/crds/data.fluid.io_datasets.yaml"}, Built: true,
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sandbox.Stop)
	Expect(sandbox.RunExample(ctx, "edge-apps")).To(Succeed())
	Eventually(func() result { return quintet("status", "-n", example, "nodepools,yad,yas,yao") }).Should(prints(": 6 Ready."))
	Eventually(func() result { return quintet("check", "-n", example) }).Should(prints(": 6 served."))
})

var _ = AfterEach(func() { Expect(sandbox.Died()).To(Succeed()) })

func kubectl(stdin string, args ...string) string {
	GinkgoHelper()
	output, err := sandbox.Kubectl(ctx, stdin, args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// apply applies on the client's side, as plan assumes by default.
func apply(namespace, manifests string) {
	GinkgoHelper()
	kubectl(manifests, "apply", "-n", namespace, "-f", "-")
}

func newNamespace() string {
	GinkgoHelper()
	spaces++
	name := fmt.Sprint("shop-", spaces)
	Expect(sandbox.ApplyYAML(ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")).To(Succeed())
	return name
}

// allow lets a user do some things in a namespace, to the resources given as kubectl names them.
func allow(user, namespace, verbs, resources string) {
	GinkgoHelper()
	kubectl("", "create", "role", user, "-n", namespace, "--verb", verbs, "--resource", resources)
	kubectl("", "create", "rolebinding", user, "-n", namespace, "--role", user, "--user", user)
	verb, _, _ := strings.Cut(verbs, ",")
	resource, _, _ := strings.Cut(resources, ",")
	Eventually(func() (string, error) {
		return sandbox.Kubectl(ctx, "", "auth", "can-i", verb, resource, "-n", namespace, "--as", user)
	}).Should(ContainSubstring("yes"))
}

func write(dir, name, content string) string {
	GinkgoHelper()
	path := filepath.Join(dir, name)
	Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

// till returns a daemon for the example's two stores, with pairs of old and new text replaced.
func till(edits ...string) string {
	return strings.NewReplacer(edits...).Replace(`apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata: {name: till}
spec:
  nodepoolSelector: {matchLabels: {tier: store}}
  selector: {matchLabels: {app: till}}
  workloadTemplate:
    deploymentTemplate:
      metadata: {labels: {app: till}}
      spec:
        template:
          metadata: {labels: {app: till}}
          spec:
            containers: [{name: main, image: "registry.k8s.io/pause:3.10"}]
`)
}

// exampleFile returns a file of the example, with pairs of old and new text replaced.
func exampleFile(name string, edits ...string) string {
	GinkgoHelper()
	content, err := os.ReadFile(filepath.Join(sandbox.Root, exampleFolder, name))
	Expect(err).NotTo(HaveOccurred())
	return strings.NewReplacer(edits...).Replace(string(content))
}

func configMap(name, data string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {" + data + "}}\n"
}

const dataset = `{apiVersion: data.fluid.io/v1alpha1, kind: Dataset, metadata: {name: photos},
 spec: {mounts: [{name: photos, mountPoint: "s3://photos"}]}}`
