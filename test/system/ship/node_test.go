package ship

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	nodeNamespace = "quintet-node"
	nodePlugin    = "quintet-dataset-watch-node"
	podWebhooks   = "MutatingWebhookConfiguration//fluid-pod-admission-webhook"
)

func pluginPod(rendered manifests) corev1.PodSpec {
	return ofKind[appsv1.DaemonSet](rendered, "DaemonSet")[0].Spec.Template.Spec
}

func controllerArgs(rendered manifests) []string {
	return ofKind[appsv1.Deployment](rendered, "Deployment")[0].Spec.Template.Spec.Containers[0].Args
}

var _ = Describe("what dataset-watch adds to its chart", func() {
	source := chart("dataset-watch")

	DescribeTable("gives the controller and the plugin one mount image", func(ctx context.Context, values, want string) {
		rendered := render(ctx, source, "--set", values)
		Expect(pluginPod(rendered).Containers[0].Image).To(Equal(want))
		Expect(controllerArgs(rendered)).To(ContainElement("--mount-image=" + want))
	},
		Entry(nil, "image.repository=registry.example/dataset-watch,image.tag=v1", "registry.example/dataset-watch-mount:v1"),
		Entry(nil, "image.tag=v1,mountImage.repository=other,mountImage.tag=v2", "other:v2"),
		Entry(nil, "mountImage.digest=sha256:"+strings.Repeat("a", 64), "quintet.local/dataset-watch-mount@sha256:"+strings.Repeat("a", 64)),
		// This is how the values of an older release look under --reuse-values.
		Entry(nil, "mountImage=null,mountRoot=null,node=null", "quintet.local/dataset-watch-mount:v0.0.0-devel"),
	)

	It("follows the manual's kustomization to another registry", func(ctx context.Context) {
		manual, err := os.ReadFile(filepath.Join(root, "docs", "install.md"))
		Expect(err).NotTo(HaveOccurred())
		example := regexp.MustCompile(`resources: \[\.\./quintet/deploy/kustomize/dataset-watch\][^\x60]*`).Find(manual)
		dir := GinkgoT().TempDir()
		Expect(os.Symlink(root, filepath.Join(dir, "quintet"))).To(Succeed())
		Expect(os.Mkdir(filepath.Join(dir, "mine"), 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "mine", "kustomization.yaml"), example, 0o644)).To(Succeed())
		stream := succeed(ctx, nil, "kubectl", "kustomize", filepath.Join(dir, "mine"))
		Expect(stream).NotTo(ContainSubstring("quintet.local"))
		Expect(controllerArgs(parse(stream))).To(ContainElement("--mount-image=" + pluginPod(parse(stream)).Containers[0].Image))
	})

	It("shares each folder that the plugin is told of with the node, and registers its socket", func(ctx context.Context) {
		rendered := render(ctx, source, "--set", "node.kubeletRoot=/k,mountRoot=/new,node.extraMountRoots={/old,/new},extraArgs={--mount-root=/flag},"+
			"node.extraArgs={--mount-timeout=1m},mountImage.pullSecrets={pull}")
		pod := pluginPod(rendered)
		plugin := pod.Containers[0]
		Expect(plugin.Args).To(ContainElements("--kubelet-root=/k", "--mount-root=/new", "--mount-root=/old", "--mount-root=/flag", "--mount-timeout=1m"))
		Expect(controllerArgs(rendered)).To(ContainElements("--mount-root=/new", "--mount-image-pull-secrets=pull"))
		var shared []string
		for _, mount := range plugin.VolumeMounts {
			if mount.MountPropagation != nil && *mount.MountPropagation == corev1.MountPropagationBidirectional {
				shared = append(shared, mount.MountPath)
				Expect(pod.Volumes).To(ContainElement(And(HaveField("Name", mount.Name), HaveField("HostPath.Path", mount.MountPath))))
			}
		}
		Expect(shared).To(ConsistOf("/k", "/new", "/old", "/flag"))
		Expect(pod.Containers[1].Args).To(ContainElement("--kubelet-registration-path=/k/csi-plugins/fuse.csi.fluid.io/csi.sock"))

		By("passing only flags that the binary has")
		succeed(ctx, nil, "dataset-watch", append(plugin.Args, "--help")...)
	})

	It("shows the pod webhooks, which fail closed, only the pods that opt in", func(ctx context.Context) {
		rendered := render(ctx, source, "--set", "namespaces={a}")
		hooks := ofKind[admissionv1.MutatingWebhookConfiguration](manifests{podWebhooks: rendered[podWebhooks]}, "MutatingWebhookConfiguration")[0].Webhooks
		Expect(hooks).To(ConsistOf(
			HaveField("ObjectSelector.MatchLabels", Equal(map[string]string{"serverless.fluid.io/inject": "true"})),
			HaveField("ObjectSelector.MatchLabels", Equal(map[string]string{"fuse.serverful.fluid.io/inject": "true"})),
		))
		Expect(hooks).To(HaveEach(HaveField("NamespaceSelector.MatchExpressions", ContainElement(HaveField("Values", ConsistOf("a"))))))
	})

	It("can leave the plugin, its namespace and the pod webhooks out", func(ctx context.Context) {
		Expect(render(ctx, source, "--set", "node.enabled=false,webhooks.skip={pods}")).NotTo(HaveKey(MatchRegexp("node|CSIDriver|fluid-pod")))
		Expect(render(ctx, source, "--set", "node.namespace=kube-system,node.createNamespace=false")).
			To(And(HaveKey("DaemonSet/kube-system/"+nodePlugin), Not(HaveKey(HavePrefix("Namespace/")))))
		Expect(execute(ctx, nil, "helm", "template", source, "--namespace", nodeNamespace)).Error().To(MatchError(ContainSubstring("node.namespace: ")))
	})
})

// expectNodePlugin checks an installed plugin's pods, and what its account may do to a node.
func (c cluster) expectNodePlugin(ctx context.Context) {
	GinkgoHelper()
	c.kubectl(ctx, "wait", "daemonset/"+nodePlugin, "-n", nodeNamespace, "--for=jsonpath={.status.numberReady}=3", "--timeout=2m")
	pod := c.kubectl(ctx, "get", "pods", "-n", nodeNamespace, "--field-selector=spec.nodeName=node-1", "-o", "jsonpath={.items[0].metadata.name}")
	token := c.kubectl(ctx, "create", "token", nodePlugin, "-n", nodeNamespace, "--bound-object-kind=Pod", "--bound-object-name="+pod)
	patch := func(node, change string) (string, error) {
		return execute(ctx, []string{"KUBECONFIG=" + c.Kubeconfig}, "kubectl", "--token="+token, "patch", "node", node, "--dry-run=server", "--type=merge", "-p", change)
	}
	const own = `{"metadata": {"labels": {"fluid.io/f-a-b": "true"}}}`
	Eventually(func() error { _, err := patch("node-2", own); return err }).Should(MatchError(ContainSubstring("only its own node")))
	Expect(patch("node-1", own)).To(ContainSubstring("patched"))
	for _, change := range []string{
		`{"metadata": {"labels": {"pool": "secure"}}}`, `{"metadata": {"labels": {"kubernetes.io/os": null}}}`,
		`{"metadata": {"annotations": {"a": "b"}}}`, `{"spec": {"unschedulable": true}}`,
	} {
		Expect(patch("node-1", change)).Error().To(MatchError(ContainSubstring("only the labels")), change)
	}
}
