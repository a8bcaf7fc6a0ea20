package test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

func config(name string) string {
	configMap, _ := read[corev1.ConfigMap](name + "-fuse-conf")
	return configMap.Data["config.json"]
}

func eventReasons() []string {
	var events eventsv1.EventList
	Expect(k8s.List(ctx, &events, client.InNamespace(ns))).To(Succeed())
	var reasons []string
	for _, event := range events.Items {
		if event.Regarding.Kind == "Dataset" {
			reasons = append(reasons, event.Reason)
		}
	}
	return reasons
}

var _ = Describe("Binding", func() {
	It("brings the example to Ready", func() {
		Expect(sandbox.RunExample(ctx, service)).To(Succeed())
		ns = "dataset-watch-example"
		const id = "dataset-watch-example-photos"
		dataset, runtime := get[fluid.Dataset]("photos"), get[fluid.ThinRuntime]("photos")
		Expect(dataset.Status.Phase).To(Equal(fluid.DatasetBound))
		Expect(dataset.Status.Runtimes).To(Equal([]fluid.Runtime{{Name: "photos", Namespace: ns, Category: "Accelerate", Type: "thin"}}))
		Expect(dataset.Status.Mounts).To(HaveLen(2))
		Expect(dataset.Finalizers).To(ConsistOf("fluid-dataset-controller-finalizer"))
		Expect(runtime.Finalizers).To(ConsistOf("thin-runtime-controller-finalizer"))
		Expect(runtime.OwnerReferences).To(ConsistOf(And(HaveField("UID", dataset.UID), HaveField("Controller", BeNil()))))
		Expect(runtime.Status.SetupDuration).NotTo(BeEmpty())
		Expect([]map[string]string{dataset.Labels, runtime.Labels}).To(HaveEach(HaveKeyWithValue("fluid.io/dataset-id", id)))

		Expect(get[corev1.PersistentVolumeClaim]("photos").Status.Phase).To(Equal(corev1.ClaimBound))
		Expect(get[corev1.PersistentVolume](id).Spec.CSI.Driver).To(Equal("fuse.csi.fluid.io"))
		Expect(metav1.IsControlledBy(get[appsv1.DaemonSet]("photos-fuse"), runtime)).To(BeTrue())
		Expect(config("photos")).To(And(ContainSubstring(`"/etc/fluid/secrets/bucket-keys/key"`), Not(ContainSubstring("example-key"))))

		stage("photos", "node-1")
		eventually[fluid.ThinRuntime]("photos").Should(And(beReady(), HaveField("Status.FuseNumberReady", int32(1))))
	})

	It("names each thing that is missing, and goes on when it comes", func() {
		apply(manifest("Dataset", "d", `{mounts: [{mountPoint: 's3://b', encryptOptions: [{name: pw, valueFrom: {secretKeyRef: {name: my.keys, key: pw}}}]}]}`))
		eventually[fluid.Dataset]("d").Should(And(beBlocked("NoRuntime", "ThinRuntime named d"), HaveField("Status.Phase", fluid.DatasetNotBound)))
		apply(manifest("ThinRuntime", "d", "{profileName: late-"+ns+"}"))
		eventually[fluid.Dataset]("d").Should(beBlocked("ProfileNotFound", "late-"+ns))
		apply(manifest("ThinRuntimeProfile", "late-"+ns, "{fileSystemType: nfs}"))
		eventually[fluid.Dataset]("d").Should(And(beBlocked("InvalidRuntime", "spec.fuse.image"), haveCondition(condition.Stalled), haveCondition("NotReady")))
		patch[fluid.ThinRuntimeProfile]("late-"+ns, `{"spec":{"fuse":{"image":"fuse"}}}`)
		eventually[fluid.Dataset]("d").Should(beBlocked("SecretNotFound", "no Secret my.keys"))
		apply(`{apiVersion: v1, kind: Secret, metadata: {name: my.keys, namespace: ` + ns + `}}`)
		eventually[fluid.Dataset]("d").Should(beBlocked("SecretNotFound", `no key "pw"`))
		Expect(exists[corev1.PersistentVolumeClaim]("d")).To(BeFalse())
		patch[corev1.Secret]("my.keys", `{"stringData":{"pw":"`+password+`"}}`)
		awaitBound("d")
		Expect(get[fluid.Dataset]("d").Status.Conditions).To(HaveLen(1))

		apply(runtimeFor("alone"))
		eventually[fluid.ThinRuntime]("alone").Should(beBlocked("NoDataset", "alone"))
	})

	It("leaves a claim or a volume that is someone else's", func() {
		apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c, namespace: `+ns+`},
			spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
			`{apiVersion: v1, kind: PersistentVolume, metadata: {name: `+ns+`-v},
			spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /x}}}`,
			manifest("Dataset", "c", oneMount), runtimeFor("c"), manifest("Dataset", "v", oneMount), runtimeFor("v"))
		eventually[fluid.Dataset]("c").Should(beBlocked("ClaimConflict", "PersistentVolumeClaim c"))
		eventually[fluid.Dataset]("v").Should(beBlocked("ClaimConflict", "PersistentVolume "+ns+"-v"))
		remove[fluid.Dataset]("c")
		awaitGone[fluid.ThinRuntime]("c")
		Expect(get[corev1.PersistentVolumeClaim]("c")).To(And(HaveField("DeletionTimestamp", BeNil()), HaveField("Labels", BeEmpty())))
		remove[corev1.PersistentVolume](ns + "-v")
		awaitBound("v")
	})

	It("binds the longest names, with workers", func() {
		enter(strings.Repeat("n", 63))
		name := strings.Repeat("d", 63)
		apply(manifest("Dataset", name, oneMount), manifest("ThinRuntime", name, "{profileName: "+ns+", replicas: 2, worker: {enabled: true, image: w}}"))
		awaitBound(name)
		Expect(get[corev1.PersistentVolumeClaim](name).Labels).To(HaveKey("fluid.io/s-" + string(get[fluid.Dataset](name).UID)))
		eventually[fluid.ThinRuntime](name).Should(HaveField("Status.WorkerNumberReady", BeEquivalentTo(2)))
		patch[fluid.ThinRuntime](name, `{"spec":{"worker":{"enabled":false}}}`)
		eventually[fluid.ThinRuntime](name).Should(HaveField("Status.DesiredWorkerNumberScheduled", BeZero()))
	})

	It("keeps a-b/c and a/b-c apart", func() {
		first, second := ns, ns+"-b"
		bind("b-c")
		enter(second)
		bind("c")
		uid := string(get[fluid.Dataset]("c").UID)
		Expect(get[corev1.PersistentVolumeClaim]("c").Spec.VolumeName).To(Equal(uid))
		Expect(get[appsv1.DaemonSet]("c-fuse").Spec.Template.Spec.NodeSelector).To(Equal(map[string]string{"fluid.io/f-" + uid: "true"}))

		ns = first
		stage("b-c", "node-1")
		ns = second
		remove[fluid.Dataset]("c")
		awaitGone[fluid.ThinRuntime]("c")
		Expect(exists[corev1.PersistentVolume](uid)).To(BeFalse())
		Expect(get[corev1.PersistentVolume](first + "-b-c").DeletionTimestamp).To(BeNil())
		Expect(get[corev1.Node]("node-1").Labels).To(HaveKey("fluid.io/f-" + first + "-b-c"))
	})

	It("wraps a pvc:// source, and lets it go", func() {
		patch[fluid.ThinRuntimeProfile](ns, `{"spec":{"nodePublishSecretPolicy":"CopyNodePublishSecretAndMountIfNotExists"}}`)
		apply(manifest("Dataset", "d", "{mounts: [{name: a, mountPoint: 'pvc://source'}]}"), runtimeFor("d"))
		eventually[fluid.Dataset]("d").Should(beBlocked("SourceNotReady", "source"))
		apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s-store}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Gi},
			claimRef: {namespace: %[1]s, name: source}, csi: {driver: other.example.com, volumeHandle: h, nodePublishSecretRef: {namespace: default, name: %[1]s}}}}`, ns),
			fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: source, namespace: %s},
			spec: {storageClassName: "", volumeName: %[1]s-store, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`, ns))
		eventually[fluid.Dataset]("d").Should(beBlocked("SecretNotFound", "default/"+ns))
		apply(`{apiVersion: v1, kind: Secret, metadata: {name: ` + ns + `, namespace: default}, stringData: {pw: ` + password + `}}`)
		awaitBound("d")
		Expect(config("d")).To(ContainSubstring(`"persistentVolumeAttrs":{"source":{"driver":"other.example.com"`))
		Expect(get[corev1.Secret]("d-thin-publish-secret").Data).To(HaveKeyWithValue("pw", []byte(password)))
		eventually[corev1.PersistentVolumeClaim]("source").Should(HaveField("Labels", HaveKeyWithValue("fluid.io/managed-by", "d")))
		Expect(get[fluid.Dataset]("d").OwnerReferences).To(ConsistOf(HaveField("Name", "source")))

		remove[fluid.ThinRuntime]("d")
		awaitGone[fluid.ThinRuntime]("d")
		Expect(get[corev1.PersistentVolumeClaim]("source")).To(And(HaveField("DeletionTimestamp", BeNil()), HaveField("Labels", BeEmpty())))
		Expect(get[fluid.Dataset]("d").OwnerReferences).To(BeEmpty())
		Expect(exists[corev1.Secret]("d-thin-publish-secret")).To(BeFalse())
	})

	It("says once that another engine is not supported", func() {
		apply(manifest("Dataset", "juice", oneMount), manifest("JuiceFSRuntime", "juice", "{}"))
		eventually[fluid.Dataset]("juice").Should(beBlocked("EngineNotSupported", "JuiceFSRuntime is not supported"))
		Eventually(eventReasons).Should(ConsistOf("EngineNotSupported"))
		apply(runtimeFor("juice"))
		awaitBound("juice")
	})
})
