package test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	csi "github.com/container-storage-interface/spec/lib/go/csi"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// shippedPlugin returns the pod of the node plugin's DaemonSet, as it is installed.
func shippedPlugin() corev1.PodSpec {
	GinkgoHelper()
	file, err := os.Open("../../../deploy/kustomize/dataset-watch/controller/node.yaml")
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	var set appsv1.DaemonSet
	for decoder := yaml.NewYAMLOrJSONDecoder(file, 4096); set.Kind != "DaemonSet"; {
		Expect(decoder.Decode(&set)).To(Succeed())
	}
	return set.Spec.Template.Spec
}

var _ = Describe("From a bucket to a pod", func() {
	It("reads the same bytes, downloads nothing after a DataLoad, and recovers from a killed FUSE process", func() {
		const kubelet = "/var/lib/kubelet"
		r := newPluginNode("end-to-end")
		bucket := r.serveBuckets()
		files := map[string][]byte{"cold.bin": noise("cold", 3<<20), "warm/a.bin": noise("a", 5<<20), "warm/b c/d.bin": noise("d", 100)}
		for name, content := range files {
			putFile(filepath.Join(bucket.dir, "photos/2024", name), content)
		}

		By("applying a Dataset, and starting the node plugin")
		secretOption := "{name: %s, valueFrom: {secretKeyRef: {name: keys, key: %s}}}"
		apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: %s}, stringData: {id: %s, secret: %q}}", ns, bucketKey, password+"\n"),
			manifest("Dataset", "photos", fmt.Sprintf("{mounts: [{mountPoint: 's3://photos/2024', path: /, options: {fs.s3.endpoint: %q}, encryptOptions: [%s, %s]}]}",
				bucket.url, fmt.Sprintf(secretOption, "aws.accessKeyId", "id"), fmt.Sprintf(secretOption, "aws.secretKey", "secret"))),
			// The automatic runtime is the same, but comes after a wait. Port 9567 may be taken on this machine.
			manifest("ThinRuntime", "photos", "{fuse: {args: [--port=0], env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]}}"))
		plugin := shippedPlugin()
		plugin.NodeName, plugin.Containers[0].Args = r.node, append(plugin.Containers[0].Args, "--kubeconfig=/kubeconfig")
		Eventually(r.runPod(plugin, nil, bound{r.in("kubeconfig"), "/kubeconfig", true}).Err).Should(gbytes.Say("serving"))
		r.connect("unix://" + r.onHost(kubelet) + "/csi-plugins/fuse.csi.fluid.io/csi.sock")
		awaitBound("photos")

		By("staging its volume for a pod, and running the FUSE pod that this brings")
		use("reader", "photos", r.node)
		volume := get[corev1.PersistentVolume](get[corev1.PersistentVolumeClaim]("photos").Spec.VolumeName)
		request := r.request(pluginVolume{name: volume.Spec.CSI.VolumeHandle, attributes: volume.Spec.CSI.VolumeAttributes}, "")
		request.TargetPath = filepath.Join(kubelet, "pods", string(get[corev1.Pod]("reader").UID), "volumes/kubernetes.io~csi", volume.Name, "mount")
		request.VolumeCapability.AccessMode.Mode = csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY
		Eventually(r.stage).WithArguments(pluginVolume{name: request.VolumeId, attributes: request.VolumeContext}).Should(Succeed())
		var pod *corev1.Pod
		Eventually(func() (err error) { pod, err = fusePod(r.node); return err }).Should(Succeed())
		fuse := r.runPod(pod.Spec, nil)

		By("publishing it, and reading through the mount")
		published := filepath.Join(r.onHost(filepath.Dir(request.TargetPath)), "mount")
		r.publish(request)
		expectFile := func(name string) {
			GinkgoHelper()
			Eventually(fileSum).WithArguments(r.path(published, name)).Should(Equal(sha256.Sum256(files[name])), name)
		}
		expectFile("cold.bin")
		Expect(bucket.downloads.Load()).To(BeNumerically(">", 0))
		Expect(os.WriteFile(r.path(published, "new"), nil, 0o644)).To(MatchError(syscall.EROFS))
		rclone, commandLine := rcloneOf(fuse)
		Expect([]string{commandLine, pod.String(), get[corev1.ConfigMap]("photos-fuse-conf").String()}).NotTo(ContainElement(ContainSubstring(password)))

		By("running a DataLoad's Job")
		apply(manifest("DataLoad", "warm", fmt.Sprintf("{dataset: {name: photos, namespace: %s}, target: [{path: /warm}]}", ns)))
		Eventually(exists[batchv1.Job]).WithArguments("warm-loader-job").Should(BeTrue())
		before := bucket.downloads.Load()
		Eventually(r.runPod(get[batchv1.Job]("warm-loader-job").Spec.Template.Spec, map[string]string{"photos": published})).Should(gexec.Exit(0))
		loaded := bucket.downloads.Load()
		Expect(loaded).To(BeNumerically(">=", before+2))
		expectAll := func() {
			GinkgoHelper()
			for name := range files {
				expectFile(name)
			}
		}
		expectAll()
		Expect(bucket.downloads.Load()).To(Equal(loaded))

		By("killing rclone, which its supervisor starts again")
		Expect(syscall.Kill(rclone, syscall.SIGKILL)).To(Succeed())
		Eventually(r.layers).WithArguments(published).Should(Equal(2))
		expectAll()

		By("killing the whole container, which the kubelet starts again")
		crash(fuse)
		Eventually(func() error { _, err := fileSum(r.path(published, "cold.bin")); return err }).Should(MatchError(syscall.ENOTCONN))
		fuse = r.runPod(pod.Spec, nil)
		expectAll()
		Eventually(r.events).WithArguments("photos").Should(ContainElement("FuseRecoverSucceed"))

		By("unpublishing, and stopping the FUSE pod")
		Expect(r.NodeUnpublishVolume(ctx, &csi.NodeUnpublishVolumeRequest{VolumeId: request.VolumeId, TargetPath: request.TargetPath})).Error().NotTo(HaveOccurred())
		Expect(r.layers(published)).To(BeZero())
		Eventually(fuse.Terminate()).Should(gexec.Exit(0))
		Expect(r.layers(r.onHost(request.VolumeContext["fluid_path"]))).To(BeZero())
		Expect(string(fuse.Err.Contents())).NotTo(ContainSubstring(password))

		By("deleting the Dataset, which takes the cache and leaves the bucket")
		cache := filepath.Join(r.onHost("/var/lib/quintet/cache"), ns, "photos")
		Expect(cache).To(BeADirectory())
		remove[corev1.Pod]("reader")
		remove[fluid.DataLoad]("warm")
		remove[fluid.Dataset]("photos")
		awaitGone[fluid.ThinRuntime]("photos")
		Eventually(cache).ShouldNot(BeADirectory())
		Expect(filepath.Join(bucket.dir, "photos/2024/cold.bin")).To(BeARegularFile())
	})
})
