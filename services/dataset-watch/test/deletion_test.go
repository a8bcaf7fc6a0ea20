package test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func awaitNothing(name string) {
	GinkgoHelper()
	awaitGone[fluid.ThinRuntime](name)
	Expect([]bool{
		exists[corev1.PersistentVolumeClaim](name), exists[corev1.PersistentVolume](ns + "-" + name),
		exists[appsv1.DaemonSet](name + "-fuse"), exists[corev1.ConfigMap](name + "-fuse-conf"),
	}).To(HaveEach(BeFalse()))
	Expect(get[corev1.Node]("node-1").Labels).NotTo(HaveKey("fluid.io/f-" + ns + "-" + name))
}

var _ = Describe("Deletion", func() {
	BeforeEach(func() {
		bind("d")
		stage("d", "node-1")
	})

	It("of a runtime waits for its pods, then goes in order and unbinds the Dataset", func() {
		use("app", "d", "node-1")
		remove[fluid.ThinRuntime]("d")
		eventually[fluid.ThinRuntime]("d").Should(beBlocked("InUse", ": app"))
		eventually[fluid.Dataset]("d").Should(And(beBlocked("InUse", ": app"), HaveField("Status.Phase", fluid.DatasetBound)))
		Expect(get[corev1.PersistentVolumeClaim]("d").DeletionTimestamp).To(BeNil())

		since := time.Now()
		remove[corev1.Pod]("app")
		awaitNothing("d")
		eventually[fluid.Dataset]("d").Should(And(beBlocked("NoRuntime", "d"), HaveField("Status", And(
			HaveField("Phase", fluid.DatasetNotBound), HaveField("Runtimes", BeEmpty()), HaveField("CacheStates", BeEmpty())))))
		Eventually(func() []string {
			var steps []string
			for _, write := range writesSince(since) {
				// Schedules and repeated events that other scenarios left behind cause writes too.
				ours := write.Namespace == ns || write.Name == ns+"-d" || write.Name == "node-1"
				if ours && write.Code < 300 && write.Subresource == "" {
					steps = append(steps, write.Verb+" "+write.Resource)
				}
			}
			return steps
		}).Should(Equal([]string{
			"delete persistentvolumeclaims", "delete persistentvolumes", "delete daemonsets", "delete configmaps", "patch nodes", "patch thinruntimes",
		}))

		apply(runtimeFor("d"))
		awaitBound("d")
	})

	It("of a Dataset waits for pods and sidecars, but not for finished ones", func() {
		use("done", "d", "node-1")
		patchStatus[corev1.Pod]("done", `{"phase":"Succeeded"}`)
		use("app", "d", "node-1")
		apply(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: app}]}, metadata: {name: injected, namespace: ` + ns + `,
			labels: {done.sidecar.fluid.io/inject: "true"}, annotations: {fluid.io/datasets-in-use: "other,d"}}}`)
		remove[fluid.Dataset]("d")
		eventually[fluid.Dataset]("d").Should(beBlocked("InUse", ": app, injected"))
		Eventually(eventReasons).Should(ConsistOf("ErrorDeleteDataset"))
		remove[corev1.Pod]("injected")
		eventually[fluid.Dataset]("d").Should(Not(beBlocked("InUse", "injected")))
		Expect(get[fluid.ThinRuntime]("d").DeletionTimestamp).To(BeNil())

		remove[corev1.Pod]("app")
		awaitGone[fluid.Dataset]("d")
		// Kubernetes itself keeps a claim while any pod on a node names it.
		remove[corev1.Pod]("done")
		awaitNothing("d")
	})

	It("needs neither the profile nor the Dataset", func() {
		remove[fluid.ThinRuntimeProfile](ns)
		eventually[fluid.Dataset]("d").Should(And(beBlocked("ProfileNotFound", ns), HaveField("Status.Phase", fluid.DatasetBound)))
		Expect(k8s.Delete(ctx, blank[fluid.Dataset]("d"), client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		eventually[fluid.ThinRuntime]("d").Should(beBlocked("NoDataset", "d"))
		Expect(exists[appsv1.DaemonSet]("d-fuse")).To(BeTrue())
		remove[fluid.ThinRuntime]("d")
		awaitNothing("d")
	})

	It("of a Dataset removes the volume that a forced deletion of its runtime left", func() {
		patch[fluid.ThinRuntime]("d", `{"metadata":{"finalizers":null,"annotations":{"quintet.dev/paused":""}}}`)
		remove[fluid.ThinRuntime]("d")
		eventually[fluid.Dataset]("d").Should(beBlocked("NoRuntime", "d"))
		remove[fluid.Dataset]("d")
		awaitGone[fluid.Dataset]("d")
		Expect(exists[corev1.PersistentVolume](ns + "-d")).To(BeFalse())
	})
})
