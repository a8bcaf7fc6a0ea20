package test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	csi "github.com/container-storage-interface/spec/lib/go/csi"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pluginRig is the node plugin on a machine and a Node of its own, with the test as its kubelet.
type pluginRig struct {
	*machine
	csi.NodeClient
	node    string
	session *gexec.Session
}

func newPluginRig(node string) *pluginRig {
	GinkgoHelper()
	r := newPluginNode(node)
	Expect(os.MkdirAll(r.in("host"), 0o755)).To(Succeed())
	r.launch()
	r.connect(r.socket())
	return r
}

// newPluginNode returns a rig with its Node and the plugin's kubeconfig, and no plugin yet.
func newPluginNode(node string) *pluginRig {
	GinkgoHelper()
	r := &pluginRig{machine: newMachine(), node: node}
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: corev1.NodeSpec{Unschedulable: true}}
	Expect(k8s.Create(ctx, object)).To(Succeed())
	DeferCleanup(func() {
		// Pods left on a deleted node are collected a minute later, when the service should be at rest.
		patch[corev1.Node](node, `{"metadata":{"labels":null}}`)
		Eventually(func(g Gomega) {
			var pods corev1.PodList
			g.Expect(k8s.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node})).To(Succeed())
			for _, pod := range pods.Items {
				g.Expect(client.IgnoreNotFound(k8s.Delete(ctx, &pod, client.GracePeriodSeconds(0)))).To(Succeed())
			}
			g.Expect(pods.Items).To(BeEmpty())
		}).Should(Succeed())
		Expect(k8s.Delete(ctx, object)).To(Succeed())
	})

	// The shipped account, with a token that names the node as a pod's does.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "quintet-node", Name: "quintet-dataset-watch-node"}}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node},
	}}
	Expect(k8s.SubResource("token").Create(ctx, account, token)).To(Succeed())
	config, err := clientcmd.LoadFromFile(sandbox.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	for _, user := range config.AuthInfos {
		user.Token = token.Status.Token
	}
	Expect(clientcmd.WriteToFile(*config, r.in("kubeconfig"))).To(Succeed())
	return r
}

func (r *pluginRig) connect(socket string) {
	GinkgoHelper()
	connection, err := grpc.NewClient(socket, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(connection.Close)
	r.NodeClient = csi.NewNodeClient(connection)
}

func (r *pluginRig) in(elements ...string) string {
	return filepath.Join(r.dir, filepath.Join(elements...))
}

func (r *pluginRig) socket() string {
	return "unix://" + r.in("kubelet/csi-plugins/fuse.csi.fluid.io/csi.sock")
}

// launch gives the plugin a namespace of its own, as a container with Bidirectional mounts has.
func (r *pluginRig) launch() {
	GinkgoHelper()
	r.session = r.start(r.command("unshare", "--mount", "--propagation", "unchanged", r.programs[service], "node-plugin",
		"--node-name", r.node, "--kubeconfig", r.in("kubeconfig"), "--kubelet-root", r.in("kubelet"),
		"--mount-root", r.in("mnt"), "--host-root", r.in("host"), "--mount-timeout", "200ms"))
	Eventually(r.session.Err).Should(gbytes.Say("serving"))
}

// pluginVolume is a PersistentVolume that points into the rig's folder.
type pluginVolume struct {
	name       string
	attributes map[string]string
}

func (v pluginVolume) fusePath() string { return v.attributes["fluid_path"] }

// volume makes a volume that the Dataset "data" serves, under the claim of another
// Dataset if it is a reference's. more has pairs of attribute and value.
func (r *pluginRig) volume(name, claim string, more ...string) pluginVolume {
	GinkgoHelper()
	v := pluginVolume{name: ns + "-rig-" + name, attributes: map[string]string{
		"fluid_path": r.in("mnt/thin", ns, "data", name), "runtime_namespace": ns, "runtime_name": "data",
	}}
	for i := 0; i < len(more); i += 2 {
		v.attributes[more[i]] = more[i+1]
	}
	var attributes []string
	for key, value := range v.attributes {
		attributes = append(attributes, fmt.Sprintf("%s: %q", key, value))
	}
	apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s, labels: {fluid.io/dataset-id: rig}}, spec: {
		accessModes: [ReadWriteMany], capacity: {storage: "1"}, claimRef: {namespace: %s, name: %s},
		csi: {driver: fuse.csi.fluid.io, volumeHandle: %[1]s, volumeAttributes: {%[4]s}}}}`, v.name, ns, claim, strings.Join(attributes, ", ")))
	return v
}

// fuse does a FUSE pod's work: it mounts a folder of the rig at path.
func (r *pluginRig) fuse(folder, path string) *gexec.Session {
	GinkgoHelper()
	// The plugin may take a dead mount off at any moment.
	r.run("sh", "-c", `umount --lazy --no-canonicalize "$0"; mkdir -p "$0"`, path)
	session := r.start(r.command(r.programs["rclone"], "mount", r.in(folder), path, "--links", "--cache-dir", r.in("rclone")))
	Eventually(r.layers).WithArguments(path).Should(Equal(1))
	return session
}

func (r *pluginRig) write(path, content string) {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(r.in(path)), 0o755)).To(Succeed())
	Expect(os.WriteFile(r.in(path), []byte(content), 0o644)).To(Succeed())
}

func (r *pluginRig) read(elements ...string) (string, error) {
	content, err := os.ReadFile(r.path(elements...))
	return string(content), err
}

// layers counts the mounts at a point, hidden ones too.
func (r *pluginRig) layers(point string) (int, error) {
	table, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(r.holder), "mountinfo"))
	return strings.Count(string(table), " "+point+" "), err
}

func (r *pluginRig) request(v pluginVolume, pod string) *csi.NodePublishVolumeRequest {
	return &csi.NodePublishVolumeRequest{
		VolumeId: v.name, VolumeContext: v.attributes, Secrets: map[string]string{"key": password},
		StagingTargetPath: r.in("kubelet/staging"),
		TargetPath:        r.in("kubelet/pods", pod, "volumes/kubernetes.io~csi", v.name, "mount"),
		VolumeCapability: &csi.VolumeCapability{
			AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{}},
			AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER},
		},
	}
}

func (r *pluginRig) tryPublish(request *csi.NodePublishVolumeRequest) error {
	_, err := r.NodePublishVolume(ctx, request)
	return err
}

// publish retries, as the kubelet does, and returns the target.
func (r *pluginRig) publish(request *csi.NodePublishVolumeRequest) string {
	GinkgoHelper()
	Eventually(r.tryPublish).WithArguments(request).Should(Succeed())
	return request.TargetPath
}

func (r *pluginRig) unpublish(target string) {
	GinkgoHelper()
	Expect(r.NodeUnpublishVolume(ctx, &csi.NodeUnpublishVolumeRequest{VolumeId: "any", TargetPath: target})).Error().NotTo(HaveOccurred())
	Expect(r.layers(target)).To(BeZero())
	Expect(os.Lstat(r.path(target))).Error().To(MatchError(os.ErrNotExist))
}

func (r *pluginRig) stage(v pluginVolume) error {
	request := r.request(v, "any")
	_, err := r.NodeStageVolume(ctx, &csi.NodeStageVolumeRequest{
		VolumeId: v.name, VolumeContext: v.attributes, StagingTargetPath: request.StagingTargetPath, VolumeCapability: request.VolumeCapability,
	})
	return err
}

// container mounts a target with HostToContainer in a new namespace, and returns a reader of the file "hello" there.
func (r *pluginRig) container(target string) func() (string, error) {
	GinkgoHelper()
	Expect(os.MkdirAll(r.in("app"), 0o755)).To(Succeed())
	command := r.command("unshare", "--mount", "--propagation", "slave", "sh", "-ec", `mount --rbind "$0" "$1"; echo; exec cat`, target, r.in("app"))
	input, err := command.StdinPipe()
	Expect(err).NotTo(HaveOccurred())
	output, err := command.StdoutPipe()
	Expect(err).NotTo(HaveOccurred())
	Expect(command.Start()).To(Succeed())
	DeferCleanup(func() {
		Expect(input.Close()).To(Succeed())
		Expect(command.Wait()).To(Succeed())
	})
	Expect(bufio.NewReader(output).ReadString('\n')).To(Equal("\n"))
	return func() (string, error) {
		content, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(command.Process.Pid), "root", r.in("app/hello")))
		return string(content), err
	}
}

func (r *pluginRig) labels() (map[string]string, error) {
	node, err := read[corev1.Node](r.node)
	return node.Labels, err
}

func (r *pluginRig) events(dataset string) (reasons []string, err error) {
	var events corev1.EventList
	err = k8s.List(ctx, &events, client.InNamespace(ns), client.MatchingFields{"involvedObject.name": dataset, "source": "fuse.csi.fluid.io"})
	for _, event := range events.Items {
		reasons = append(reasons, event.Reason)
	}
	return reasons, err
}
