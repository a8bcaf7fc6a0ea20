package test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func referenceTo(name, target string) string {
	return manifest("Dataset", name, "{mounts: [{mountPoint: 'dataset://"+target+"'}]}")
}

// within runs f with another namespace as the scenario's.
func within(namespace string, f func()) {
	own := ns
	defer func() { ns = own }()
	ns = namespace
	f()
}

var _ = Describe("a reference", func() {
	It("shows its source from another namespace, follows it, and holds it", func() {
		lake := ns
		apply(manifest("Dataset", "photos", oneMount), runtimeFor("photos"))
		// So long that labels need the Dataset's UID.
		enter(lake + "-" + strings.Repeat("x", 55))
		apply(referenceTo("view", lake+"/photos/cats"), referenceTo("chain", ns+"/view"), referenceTo("early", lake+"/later"))
		awaitBound("view")
		eventually[fluid.Dataset]("chain").Should(beBlocked("InvalidMount", "itself a reference"))
		eventually[fluid.Dataset]("early").Should(beBlocked("SourceNotReady", "no Dataset "+lake+"/later"))
		claim := get[corev1.PersistentVolumeClaim]("view")
		Expect(get[corev1.PersistentVolume](claim.Spec.VolumeName).Spec.CSI).To(And(HaveField("VolumeHandle", lake+"-photos"),
			HaveField("VolumeAttributes", And(HaveKeyWithValue("fluid_sub_path", "cats"), HaveKeyWithValue("runtime_name", "photos")))))
		use("app", "view", "node-1")

		By("following edits to the source")
		within(lake, func() {
			patch[fluid.Dataset]("photos", `{"spec":{"mounts":[{"name":"b","mountPoint":"s3://bucket/b"}]}}`)
			patch[fluid.ThinRuntime]("photos", `{"spec":{"fuse":{"imageTag":"v2"}}}`)
		})
		eventually[corev1.ConfigMap]("view-fuse-conf").Should(HaveField("Data", ContainElement(ContainSubstring("s3://bucket/b"))))
		eventually[appsv1.DaemonSet]("view-fuse").Should(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "fuse:v2"))))
		eventually[fluid.Dataset]("view").Should(HaveField("Status.Mounts", ConsistOf(HaveField("Name", "b"))))

		By("holding up the source's deletion, and being held by its pod")
		entry := ns + "/view"
		within(lake, func() {
			remove[fluid.Dataset]("photos")
			eventually[fluid.Dataset]("photos").Should(And(beBlocked("InUse", entry), HaveField("Status.DatasetRef", ConsistOf(entry))))
		})
		remove[fluid.Dataset]("view")
		eventually[fluid.Dataset]("view").Should(beBlocked("InUse", "app"))
		Expect(get[corev1.PersistentVolumeClaim]("view")).To(And(HaveField("UID", claim.UID), HaveField("DeletionTimestamp", BeNil())))
		remove[corev1.Pod]("app")
		awaitGone[fluid.Dataset]("view")
		awaitGone[fluid.ThinRuntime]("view")
		awaitGone[corev1.PersistentVolume](claim.Spec.VolumeName)
		within(lake, func() { awaitGone[fluid.ThinRuntime]("photos") })
	})

	It("crosses namespaces only for who may read the source, or by its invitation", func() {
		lake := ns
		apply(manifest("Dataset", "open", oneMount), manifest("Dataset", "closed", oneMount), manifest("Dataset", "readable", oneMount))
		patch[fluid.Dataset]("open", fmt.Sprintf(`{"metadata":{"annotations":{"quintet.dev/share-with":"other, %s-team"}}}`, lake))
		enter(lake + "-team")
		grant := func(namespace, rule string) string {
			return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: ada, namespace: %s},
				rules: [{apiGroups: [data.fluid.io], resources: [datasets], %s}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: ada, namespace: %[1]s},
				roleRef: {kind: Role, name: ada}, subjects: [{kind: Group, name: analysts}]}`, namespace, rule)
		}
		apply(grant(ns, "verbs: ['*']"), grant(lake, "verbs: [get], resourceNames: [readable]"), referenceTo("old", lake+"/closed"))
		asAda := func(text string, args ...string) error {
			_, err := sandbox.Kubectl(ctx, text, append(args, "--as=ada", "--as-group=analysts", "--dry-run=server", "-n", ns)...)
			return err
		}
		create := func(target string) error { return asAda(referenceTo("new", target), "create", "-f", "-") }
		edit := func(change string) error { return asAda("", "patch", "dataset", "old", "--type=merge", "-p", change) }
		refusal := MatchError(And(ContainSubstring("ada may not get Dataset"), ContainSubstring("quintet.dev/share-with")))

		for _, target := range []string{lake + "/readable", lake + "/open", ns + "/own"} {
			Eventually(create).WithArguments(target).WithPolling(time.Second).Should(Succeed())
		}
		Expect([]error{create(lake + "/closed"), create(lake + "/missing"), edit(`{"spec":{"accessModes":["ReadWriteMany"]}}`)}).To(HaveEach(refusal))
		Expect(edit(`{"metadata":{"labels":{"a":"b"}},"spec":{"placement":"Shared"}}`)).To(Succeed())
	})
})
