package test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func runImage(image string) OmegaMatcher {
	return HaveField("Spec.Containers", ConsistOf(HaveField("Image", image)))
}

var _ = Describe("A bound Dataset", func() {
	BeforeEach(func() { bind("d") })

	It("gets a new image on idle nodes at once, and on a busy one when its pod ends", func() {
		stage("d", "node-1", "node-2")
		use("app", "d", "node-1")
		busy, _ := fusePod("node-1")
		edit := manifest("ThinRuntimeProfile", ns, "{fileSystemType: fuse.test, fuse: {image: fuse, imageTag: v2}}")
		Eventually(dryRun).WithArguments(edit).Should(ContainSubstring("replaces 1 idle FUSE pod now, and 1 more"))
		apply(edit)
		Eventually(fusePod).WithArguments("node-2").Should(runImage("fuse:v2"))
		eventually[fluid.ThinRuntime]("d").Should(And(beReady(), haveCondition("FusesUpToDate", HaveField("Message", ContainSubstring("on node-1 run")))))
		Expect(fusePod("node-1")).NotTo(beAnother(busy))
		remove[corev1.Pod]("app")
		Eventually(fusePod).WithArguments("node-1").Should(runImage("fuse:v2"))
	})

	It("gets a new mount in its config, and tells each FUSE pod once", func() {
		stage("d", "node-1")
		eventually[fluid.ThinRuntime]("d").Should(HaveField("Status.FuseNumberReady", int32(1)))
		before, _ := fusePod("node-1")
		for i, source := range []string{"s3://second", "s3://third"} {
			patch[fluid.Dataset]("d", `{"spec":{"mounts":[{"name":"a","mountPoint":"`+source+`"}]}}`)
			Eventually(config).WithArguments("d").Should(ContainSubstring(source))
			eventually[corev1.ConfigMap]("d-fuse-conf").Should(HaveField("Annotations", Not(HaveKey("quintet.dev/config-change"))))
			Expect(fusePod("node-1")).To(And(Not(beAnother(before)), HaveField("Annotations", HaveKeyWithValue("fluid.io/f-update-fuse-config", fmt.Sprint(i+1)))))
		}
		eventually[fluid.Dataset]("d").Should(HaveField("Status.Mounts", ConsistOf(HaveField("MountPoint", "s3://third"))))
	})

	It("gets a new volume for new access modes and nodes, once no pod uses it", func() {
		stage("d", "node-1")
		use("app", "d", "node-1")
		claim := get[corev1.PersistentVolumeClaim]("d")
		fuse, _ := fusePod("node-1")
		edit := manifest("Dataset", "d", "{accessModes: [ReadWriteMany], mounts: [{name: a, mountPoint: 's3://bucket/a'}]}")
		Eventually(dryRun).WithArguments(edit).Should(ContainSubstring("makes 1 PersistentVolume again, with the claim, once unused (in use by 1 pod)"))
		apply(edit)
		patch[fluid.ThinRuntime]("d", `{"spec":{"fuse":{"imageTag":"v2","nodeSelector":{"kubernetes.io/hostname":"node-2"}}}}`)
		eventually[appsv1.DaemonSet]("d-fuse").Should(HaveField("Spec.Template", runImage("fuse:v2")))
		eventually[fluid.Dataset]("d").Should(And(beBlocked("InUse", ": app"), HaveField("Status.Phase", fluid.DatasetBound)))
		Consistently(fusePod).WithArguments("node-1").ShouldNot(beAnother(fuse))
		Expect(get[corev1.PersistentVolumeClaim]("d").DeletionTimestamp).To(BeNil())

		remove[corev1.Pod]("app")
		eventually[corev1.PersistentVolumeClaim]("d").Should(And(beAnother(claim), HaveField("Spec.AccessModes", ConsistOf(corev1.ReadWriteMany))))
		awaitBound("d")
		Expect(get[corev1.PersistentVolume](ns + "-d").Spec.NodeAffinity).NotTo(BeNil())
		Expect(get[appsv1.DaemonSet]("d-fuse").Spec.Template.Spec.NodeSelector).To(HaveKey("kubernetes.io/hostname"))
	})

	It("names the node and the cause when a FUSE pod fails", func() {
		patch[fluid.ThinRuntime]("d", `{"spec":{"fuse":{"podMetadata":{"annotations":{"sandbox.quintet.dev/hold":""}}}}}`)
		eventually[appsv1.DaemonSet]("d-fuse").Should(HaveField("Spec.Template.Annotations", HaveKey("sandbox.quintet.dev/hold")))
		patch[corev1.Node]("node-3", `{"metadata":{"labels":{"fluid.io/f-`+ns+`-d":"true"}}}`)
		Eventually(fusePod).WithArguments("node-3").ShouldNot(BeNil())
		pod, _ := fusePod("node-3")
		patchStatus[corev1.Pod](pod.Name, `{"containerStatuses":[{"name":"thin-fuse","state":{"waiting":{"reason":"ImagePullBackOff"}}}]}`)
		eventually[fluid.ThinRuntime]("d").Should(And(beBlocked("FusesNotReady", "node node-3 (ImagePullBackOff)"), HaveField("Status.FusePhase", fluid.RuntimeNotReady)))
	})

	It("gets back each child that is deleted", func() {
		set, configMap := get[appsv1.DaemonSet]("d-fuse"), get[corev1.ConfigMap]("d-fuse-conf")
		remove[appsv1.DaemonSet]("d-fuse")
		remove[corev1.ConfigMap]("d-fuse-conf")
		eventually[appsv1.DaemonSet]("d-fuse").Should(beAnother(set))
		eventually[corev1.ConfigMap]("d-fuse-conf").Should(beAnother(configMap))

		claim := get[corev1.PersistentVolumeClaim]("d")
		remove[corev1.PersistentVolumeClaim]("d")
		eventually[corev1.PersistentVolumeClaim]("d").Should(And(beAnother(claim), HaveField("Status.Phase", corev1.ClaimBound)))

		volume := get[corev1.PersistentVolume](ns + "-d")
		use("app", "d", "node-1")
		remove[corev1.PersistentVolume](volume.Name)
		eventually[fluid.Dataset]("d").Should(beBlocked("InUse", "PersistentVolume "+volume.Name+" is being deleted"))
		remove[corev1.Pod]("app")
		eventually[corev1.PersistentVolume](volume.Name).Should(And(beAnother(volume), HaveField("Status.Phase", corev1.VolumeBound)))
		awaitBound("d")
	})

	It("gets back a volume that is removed by force, and keeps the claim that a pod uses", func() {
		use("app", "d", "node-1")
		claim, volume := get[corev1.PersistentVolumeClaim]("d"), get[corev1.PersistentVolume](ns+"-d")
		remove[corev1.PersistentVolume](volume.Name)
		patch[corev1.PersistentVolume](volume.Name, `{"metadata":{"finalizers":null}}`)
		eventually[corev1.PersistentVolume](volume.Name).Should(And(beAnother(volume), HaveField("Spec.ClaimRef.UID", claim.UID)))
		awaitBound("d")
		Expect(get[corev1.PersistentVolumeClaim]("d")).NotTo(beAnother(claim))
	})

	It("gets back what is edited by hand, and keeps what others add", func() {
		volume, text := get[corev1.PersistentVolume](ns+"-d"), config("d")
		const metadata = `"metadata":{"labels":{"fluid.io/dataset-id":null,"fluid.io/managed-by":null,"team":"ml"},"annotations":{"CreatedBy":null},"ownerReferences":null}`
		patch[corev1.PersistentVolume](volume.Name, `{`+metadata+`,"spec":{"persistentVolumeReclaimPolicy":"Delete","accessModes":["ReadWriteOnce"],"capacity":{"storage":"1Gi"}}}`)
		patch[corev1.PersistentVolumeClaim]("d", `{`+metadata+`}`)
		patch[corev1.ConfigMap]("d-fuse-conf", `{`+metadata+`,"data":{"config.json":"{}"}}`)
		patch[appsv1.DaemonSet]("d-fuse", `{`+metadata+`,"spec":{"minReadySeconds":1,"template":{"spec":{"priorityClassName":null,"hostNetwork":false}}}}`)

		labelled := HaveField("Labels", And(HaveKey("fluid.io/dataset-id"), HaveKey("team")))
		marked := HaveField("Annotations", HaveKeyWithValue("CreatedBy", "fluid"))
		owned := HaveField("OwnerReferences", HaveLen(1))
		eventually[corev1.PersistentVolume](volume.Name).Should(And(labelled, marked, Not(beAnother(volume)), HaveField("Spec", BeComparableTo(volume.Spec))))
		eventually[corev1.PersistentVolumeClaim]("d").Should(And(labelled, marked))
		eventually[corev1.ConfigMap]("d-fuse-conf").Should(And(labelled, owned, HaveField("Data", HaveKeyWithValue("config.json", text))))
		eventually[appsv1.DaemonSet]("d-fuse").Should(And(labelled, owned, HaveField("Spec.MinReadySeconds", int32(1)),
			HaveField("Spec.Template.Spec", And(HaveField("HostNetwork", true), HaveField("PriorityClassName", "system-node-critical")))))

		patch[appsv1.DaemonSet]("d-fuse", `{"metadata":{"ownerReferences":null}}`)
		eventually[appsv1.DaemonSet]("d-fuse").Should(owned)
	})
})
