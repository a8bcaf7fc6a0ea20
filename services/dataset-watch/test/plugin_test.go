package test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	csi "github.com/container-storage-interface/spec/lib/go/csi"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/onsi/gomega/types"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/test/kit"
)

func csiFailure(code codes.Code, message string) types.GomegaMatcher {
	return And(WithTransform(status.Code, Equal(code)), MatchError(ContainSubstring(message)))
}

var _ = Describe("The node plugin", Ordered, ContinueOnFailure, Label(sharedNamespace), func() {
	var r *pluginRig

	BeforeAll(func() {
		enter("plugin")
		r = newPluginRig("plugin-node")
		apply(manifest("Dataset", "borrowed", oneMount))
		bind("data")
		r.write("bucket/hello", "top")
		r.write("bucket/sub/hello", "sub")
		r.write("bucket/sub/deep/hello", "deep")
		r.write("bucket/old/hello", "old")
		r.write("outside/hello", "outside")
		Expect(os.Symlink(r.in("outside"), r.in("bucket/out"))).To(Succeed())
		Expect(os.Symlink("../../../../../outside", r.in("bucket/up"))).To(Succeed())
		Expect(os.Symlink("sub", r.in("bucket/near"))).To(Succeed())
	})

	AfterEach(func() {
		Expect(string(r.session.Err.Contents())).NotTo(Or(ContainSubstring(password), ContainSubstring("forbidden")))
	})

	It("publishes what was asked for and nothing outside it, and logs no request", func() {
		v := r.volume("whole", "none")
		r.fuse("bucket", v.fusePath())
		with := func(pod string, more ...string) *csi.NodePublishVolumeRequest {
			return r.request(r.volume(pod, "none", append([]string{"fluid_path", v.fusePath()}, more...)...), pod)
		}

		writable := r.publish(r.request(v, "writer"))
		Expect(r.read(writable, "hello")).To(Equal("top"))
		Expect(os.Mkdir(r.path(writable, "made"), 0o755)).To(Succeed())

		byFlag, byMode := r.request(v, "flag"), r.request(v, "mode")
		byFlag.Readonly, byMode.VolumeCapability.AccessMode.Mode = true, csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY
		for _, request := range []*csi.NodePublishVolumeRequest{byFlag, byMode, byMode} {
			Expect(os.Mkdir(r.path(r.publish(request), "refused"), 0o755)).To(MatchError(syscall.EROFS))
			Expect(r.layers(request.TargetPath)).To(Equal(1))
		}
		Expect(r.tryPublish(r.request(v, "flag"))).To(csiFailure(codes.AlreadyExists, "read-only"))

		Expect(r.read(r.publish(with("near", "fluid_sub_path", "/near/")), "hello")).To(Equal("sub"))
		Expect(r.read(r.publish(with("file", "fluid_sub_path", "sub/hello")))).To(Equal("sub"))
		for _, sub := range []string{"out", "up", "absent"} {
			Expect(r.tryPublish(with(sub, "fluid_sub_path", sub))).To(csiFailure(codes.FailedPrecondition, fmt.Sprintf("cannot open %q", sub)))
		}

		link := with("link", "node_publish_method", "symlink", "fluid_sub_path", "near")
		Expect(os.MkdirAll(link.TargetPath, 0o755)).To(Succeed())
		Expect(os.Readlink(r.publish(link))).To(Equal(v.fusePath() + "/sub"))
		r.unpublish(link.TargetPath)

		r.unpublish(writable)
		r.unpublish(writable)
		Expect(r.read(byFlag.TargetPath, "hello")).To(Equal("top"))
		Expect(r.in("bucket/sub/hello")).To(BeARegularFile())
	})

	It("finds mounts by whole path components, at or under the path, and leaves the source mounted", func() {
		v := r.volume("tree", "none")
		Expect(os.MkdirAll(v.fusePath(), 0o755)).To(Succeed())
		r.run("sh", "-ec", `mkdir "$0"; mount -t tmpfs tmpfs "$0"`, v.fusePath()+"-other")
		Expect(r.tryPublish(r.request(v, "tree"))).To(csiFailure(codes.Unavailable, "not mounted"))

		early := r.request(r.volume("early", "none", "fluid_path", v.fusePath(), "fluid.io/skip-check-mount-ready-target", "Sidecar, MountPod"), "early")
		r.publish(early)
		r.run("sh", "-ec", `mkdir "$0"; mount -t tmpfs tmpfs "$0"; printf inner >"$0/hello"`, v.fusePath()+"/a")
		Expect(r.read(early.TargetPath, "a/hello")).To(Equal("inner"))

		request := r.request(v, "tree")
		request.Readonly = true
		Expect(os.Remove(r.path(r.publish(request), "a/hello"))).To(MatchError(syscall.EROFS))
		r.unpublish(request.TargetPath)
		r.unpublish(early.TargetPath)
		Expect(r.read(v.fusePath(), "a/hello")).To(Equal("inner"))
	})

	It("recovers after any order of app and FUSE restarts, references and sub-paths too (report 3399)", func() {
		v := r.volume("shaky", "data")
		fuse := r.fuse("bucket", v.fusePath())
		whole := r.publish(r.request(v, "one"))
		reference := r.request(r.volume("reference", "borrowed", "fluid_path", v.fusePath(), "fluid_sub_path", "sub"), "two")
		reference.Readonly = true
		part := r.publish(reference)
		subPath := r.in("kubelet/pods/two/volume-subpaths", reference.VolumeId, "app/0")
		r.run("sh", "-ec", `mkdir -p "$1"; mount --bind "$0" "$1"`, part+"/deep", subPath)
		// Fluid's plugin makes plain binds, which are each other's peers.
		old := r.volume("old", "data", "fluid_path", v.fusePath(), "fluid_sub_path", "old")
		adopted := []string{r.request(old, "old-1").TargetPath, r.request(old, "old-2").TargetPath}
		for _, target := range adopted {
			r.run("sh", "-ec", `mkdir -p "$1"; mount --bind "$0" "$1"`, v.fusePath()+"/old", target)
		}

		var containers []func() (string, error)
		for restarts := 1; restarts <= 2; restarts++ {
			containers = append(containers, r.container(whole))
			crash(fuse)
			Expect(r.read(whole, "hello")).Error().To(MatchError(syscall.ENOTCONN))
			fuse = r.fuse("bucket", v.fusePath())
			for target, content := range map[string]string{whole: "top", part: "sub", subPath: "deep", adopted[0]: "old", adopted[1]: "old"} {
				Eventually(r.read).WithArguments(target, "hello").Should(Equal(content), target)
				Eventually(r.layers).WithArguments(target).Should(Equal(1+restarts), target)
			}
			for _, container := range containers {
				Eventually(container).Should(Equal("top"))
			}
		}
		Expect(os.Mkdir(r.path(part, "refused"), 0o755)).To(MatchError(syscall.EROFS))
		Expect(os.Mkdir(r.path(subPath, "refused"), 0o755)).To(MatchError(syscall.EROFS))
		Eventually(r.events).WithArguments("data").Should(ContainElement("FuseRecoverSucceed"))
		Eventually(r.events).WithArguments("borrowed").Should(ContainElement("FuseRecoverSucceed"))

		By("saying so when the new mount lacks a sub-path")
		crash(fuse)
		fuse = r.fuse("outside", v.fusePath())
		Eventually(r.read).WithArguments(whole, "hello").Should(Equal("outside"))
		Eventually(r.events).WithArguments("borrowed").Should(ContainElement("FuseRecoverFailed"))

		By("letting a pod be deleted after its FUSE pod has restarted and died (report 3444)")
		crash(fuse)
		for _, target := range append(adopted, whole, part) {
			r.unpublish(target)
		}
	})

	It("is not held up by a FUSE process that hangs, and takes one call a target", func() {
		v := r.volume("hung", "none")
		fuse := r.fuse("bucket", v.fusePath())
		target := r.publish(r.request(v, "first"))
		fuse.Signal(syscall.SIGSTOP)
		Eventually(os.ReadFile).WithArguments(fmt.Sprintf("/proc/%d/status", fuse.Command.Process.Pid)).Should(ContainSubstring("stopped"))
		results := make(chan error, 2)
		for range 2 {
			go func() { results <- r.tryPublish(r.request(v, "second")) }()
		}
		Eventually(results).Should(Receive(csiFailure(codes.Aborted, "another call")))
		r.unpublish(target)
		fuse.Signal(syscall.SIGCONT)
		Eventually(results).Should(Receive())
	})

	It("stages, says why a FUSE pod is not up, and sweeps one that never started (report 1389)", func() {
		apply(manifest("Dataset", "broken", oneMount),
			manifest("ThinRuntime", "broken", fmt.Sprintf("{profileName: %s, fuse: {imageTag: %s, cleanPolicy: OnDemand}}", ns, kit.MissingTag)))
		awaitBound("broken")
		Expect(r.stage(r.volume("orphan", "none", "runtime_name", "absent"))).To(csiFailure(codes.FailedPrecondition, "Dataset plugin/absent"))

		By("taking off a dead mount, and finding the runtime through the claim")
		dead := r.volume("dead", "data", "runtime_name", "")
		crash(r.fuse("bucket", dead.fusePath()))
		Expect(r.stage(dead)).To(Succeed())
		Expect(r.layers(dead.fusePath())).To(BeZero())

		use("waiter", "broken", r.node)
		v := r.volume("broken", "none", "runtime_name", "broken")
		Expect(r.stage(v)).To(Succeed())
		Eventually(r.tryPublish).WithArguments(r.request(v, "waiter")).Should(csiFailure(codes.Unavailable, "(ImagePullBackOff)"))
		remove[corev1.Pod]("waiter")
		Eventually(r.labels).Should(And(HaveKey("fluid.io/f-plugin-data"), Not(HaveKey("fluid.io/f-plugin-broken"))))
	})

	It("labels the nodes of a ThinRuntime's cache, and clears up after sidecars and the runtime, also across a restart", func() {
		const cache = "host/var/lib/quintet/cache/plugin/cached"
		apply(manifest("Dataset", "cached", oneMount), manifest("ThinRuntime", "cached", "{}"))
		awaitBound("cached")
		Expect(r.stage(r.volume("cached", "none", "runtime_name", "cached"))).To(Succeed())
		Eventually(r.labels).Should(And(HaveKeyWithValue("fluid.io/s-plugin-cached", "true"), HaveKeyWithValue("fluid.io/dataset-num", "1")))
		r.write(cache+"/vfs/tree/file", "data")
		r.write(cache+"/vfsMeta/tree/file", `{"Dirty": true}`)

		sidecar := func(pod string) string { return r.in("mnt/thin/plugin/cached", pod, "0a1b2c3d-4e5f") }
		apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: live, namespace: %s}, spec: {nodeName: %s,
			containers: [{name: app, image: app}], volumes: [{name: data, hostPath: {path: %q}}]}}`, ns, r.node, sidecar("live")))
		Expect(os.MkdirAll(sidecar("live"), 0o755)).To(Succeed())

		Eventually(r.session.Terminate()).Should(gexec.Exit(0))
		r.write("mnt/thin/plugin/cached/full/0a1b2c3d-4e5f/thin-fuse/file", "kept")
		crash(r.fuse("bucket", sidecar("gone")+"/thin-fuse"))
		remove[fluid.ThinRuntime]("cached")
		awaitGone[fluid.ThinRuntime]("cached")
		r.launch()
		Eventually(filepath.Dir).WithArguments(sidecar("gone")).ShouldNot(BeAnExistingFile())
		Eventually(r.labels).ShouldNot(Or(HaveKey("fluid.io/s-plugin-cached"), HaveKey("fluid.io/dataset-num")))
		Eventually(r.session.Err.Contents).Should(ContainSubstring("keeping a cache"))
		Expect(r.in(cache, "vfs/tree/file")).To(BeARegularFile())
		Expect(sidecar("live")).To(BeADirectory())
		Expect(sidecar("full") + "/thin-fuse/file").To(BeARegularFile())

		r.write(cache+"/vfsMeta/tree/file", `{"Dirty": false}`)
		remove[corev1.Pod]("live")
		for _, leftover := range []string{r.in(cache), sidecar("live")} {
			Eventually(leftover).ShouldNot(BeAnExistingFile())
		}
	})
})
