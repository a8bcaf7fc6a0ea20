package test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

const (
	wantsSidecars = "serverless.fluid.io/inject"
	wantsAffinity = "fuse.serverful.fluid.io/inject"
)

// optedIn returns a pod that mounts a claim. No scheduler takes it.
func optedIn(label, claim string) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{}
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `{metadata: {generateName: reader-, namespace: %s, labels: {%s: "true"}}, spec: {schedulerName: none,
		containers: [{name: app, image: app, volumeMounts: [{name: data, mountPath: /data}]}],
		volumes: [{name: data, persistentVolumeClaim: {claimName: %q}}]}}`, ns, label, claim), pod)).To(Succeed())
	return pod
}

// admitted returns a pod as the API server would store it.
func admitted(pod *corev1.Pod) (*corev1.Pod, error) {
	pod = pod.DeepCopy()
	return pod, k8s.Create(ctx, pod, client.DryRunAll)
}

func podRefusal(pod *corev1.Pod) error {
	_, err := admitted(pod)
	return err
}

var _ = Describe("Pod injection", func() {
	It("gives sidecars and affinity to pods that ask, with scripts made ahead and no write of its own", func() {
		apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: check-fluid-mount-ready, namespace: %s}, data: {check-fluid-mount-ready.sh: by Fluid}}", ns),
			manifest("Dataset", "photos", oneMount), manifest("ThinRuntime", "photos", "{profileName: "+ns+", fuse: {nodeSelector: {kubernetes.io/os: linux}}}"),
			manifest("Dataset", "cached", oneMount), manifest("ThinRuntime", "cached", "{}"))
		awaitBound("photos")
		awaitBound("cached")
		eventually[corev1.ConfigMap]("check-fluid-mount-ready").Should(And(
			HaveField("OwnerReferences", HaveLen(2)), HaveField("Data", ContainElement(HavePrefix("#!/bin/sh")))))
		eventually[corev1.ConfigMap]("fuse.test-default-check-mount").Should(HaveField("OwnerReferences", ConsistOf(HaveField("Name", "photos"))))

		By("adding native sidecars that the API server accepts")
		since := time.Now()
		pod := optedIn(wantsSidecars, "photos")
		pod.Annotations = map[string]string{"file-prefetcher.fluid.io/inject": "true"}
		Eventually(admitted).WithArguments(pod).Should(And(
			HaveField("Spec.InitContainers", HaveExactElements(And(HaveField("Name", "fluid-fuse-0"), HaveField("Image", "fuse:v1")))),
			HaveField("Spec.Containers", HaveExactElements(HaveField("Name", "fluid-file-prefetcher"), HaveField("Name", "app"))),
			HaveField("Spec.Volumes", ContainElement(And(HaveField("Name", "data"),
				HaveField("HostPath.Path", MatchRegexp("^/runtime-mnt/thin/"+ns+"/photos/reader/[0-9a-f-]{36}/thin-fuse$")))))))
		Expect(admitted(optedIn(wantsSidecars, "cached"))).To(HaveField("Spec.InitContainers", ConsistOf(HaveField("Args", ContainElement("--sidecar")))))

		By("steering a pod to the cache")
		Expect(admitted(optedIn(wantsAffinity, "photos"))).To(HaveField("Spec.Affinity.NodeAffinity", And(
			HaveField("RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms", ConsistOf(HaveField("MatchExpressions", ConsistOf(HaveField("Key", "kubernetes.io/os"))))),
			HaveField("PreferredDuringSchedulingIgnoredDuringExecution", ConsistOf(HaveField("Preference.MatchExpressions", ConsistOf(HaveField("Key", "fluid.io/s-"+ns+"-photos"))))))))

		By("refusing what cannot work, and seeing no other pods")
		Expect(podRefusal(optedIn(wantsAffinity, "gone"))).To(MatchError(ContainSubstring(`there is no PersistentVolumeClaim "gone"`)))
		Expect(podRefusal(optedIn(wantsAffinity, "../x"))).To(MatchError(ContainSubstring(`there is no PersistentVolumeClaim "../x"`)))
		Expect(admitted(optedIn("other", "gone"))).To(HaveField("Spec.Affinity", BeNil()))
		Expect(writesSince(since)).NotTo(ContainElement(And(HaveField("Namespace", ns), HaveField("Name", ContainSubstring("check-")))))

		By("keeping the sidecar's host folder from the application")
		pod = optedIn(wantsSidecars, "photos")
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "thin-fuse-mount-0", MountPath: "/host"})
		Expect(podRefusal(pod)).To(MatchError(ContainSubstring(`Not found: "thin-fuse-mount-0"`)))

		By("granting no more than the namespace's Pod Security level")
		patch[corev1.Namespace](ns, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"baseline"}}}`)
		Eventually(podRefusal).WithArguments(optedIn(wantsSidecars, "photos")).Should(MatchError(ContainSubstring("violates PodSecurity")))
		Expect(podRefusal(optedIn(wantsAffinity, "photos"))).To(Succeed())

		By("putting a script right, and letting it go with its last runtime")
		patch[corev1.ConfigMap]("fuse.test-default-check-mount", `{"data":{"check-mount.sh":"edited"}}`)
		eventually[corev1.ConfigMap]("fuse.test-default-check-mount").Should(HaveField("Data", ConsistOf(HavePrefix("#!/bin/sh"))))
		remove[fluid.ThinRuntime]("photos")
		awaitGone[corev1.ConfigMap]("fuse.test-default-check-mount")
	})

	It("gives a reference in another namespace a sidecar only once its Secret is there", func() {
		secret := func() string {
			return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: %s}, stringData: {k: %s}}", ns, password)
		}
		source := ns
		apply(secret(), runtimeFor("photos"), manifest("Dataset", "photos",
			"{mounts: [{name: a, mountPoint: 's3://bucket/a', encryptOptions: [{name: k, valueFrom: {secretKeyRef: {name: key, key: k}}}]}]}"))
		enter(source + "-reader")
		Eventually(sandbox.ApplyYAML).WithArguments(ctx, manifest("Dataset", "shared", "{mounts: [{name: a, mountPoint: 'dataset://"+source+"/photos/cats'}]}")).Should(Succeed())
		pod := optedIn(wantsSidecars, "shared")
		Eventually(podRefusal).WithArguments(pod).Should(MatchError(ContainSubstring("create Secret key in namespace " + ns)))
		Expect(admitted(optedIn(wantsAffinity, "shared"))).To(HaveField("Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution",
			ConsistOf(HaveField("Preference.MatchExpressions", ConsistOf(HaveField("Key", "fluid.io/s-"+source+"-photos"))))))

		apply(secret())
		injected, err := admitted(pod)
		Expect(err).NotTo(HaveOccurred())
		Expect(injected.Spec.Containers[0].VolumeMounts[0]).To(And(HaveField("SubPath", "cats"), HaveField("ReadOnly", true)))
		// Fluid's sidecar names a ConfigMap that only the source's namespace has.
		Expect(injected.Spec.Volumes).To(ContainElement(HaveField("Name", "thin-conf-0")))
		for _, volume := range injected.Spec.Volumes {
			if volume.ConfigMap != nil {
				Eventually(exists[corev1.ConfigMap]).WithArguments(volume.ConfigMap.Name).Should(BeTrue(), volume.ConfigMap.Name)
			}
		}
	})

	It("refuses new pods while a blocking migration runs", func() {
		apply(manifest("Dataset", "photos", "{accessModes: [ReadWriteMany], mounts: [{name: a, mountPoint: 's3://bucket/a'}]}"), runtimeFor("photos"),
			manifest("DataMigrate", "move", fmt.Sprintf(`{block: true, schedulerName: none,
				from: {externalStorage: {uri: 's3://bucket/b'}}, to: {dataset: {name: photos, namespace: %s}}}`, ns)))
		eventually[fluid.DataMigrate]("move").Should(opPhase(fluid.OperationExecuting))
		Eventually(podRefusal).WithArguments(optedIn(wantsAffinity, "photos")).Should(MatchError(ContainSubstring("DataMigrate move blocks Dataset photos")))
		remove[fluid.DataMigrate]("move")
		awaitGone[fluid.DataMigrate]("move")
		Eventually(podRefusal).WithArguments(optedIn(wantsAffinity, "photos")).Should(Succeed())
	})

	It("keeps trying to stop the last sidecar of a finished application", func() {
		// The pod has no node, so the API server authorizes each exec and then has nowhere to send it.
		apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: job, namespace: %s,
			labels: {%s: "true", done.sidecar.fluid.io/inject: "true", fluid.io/managed-by: fluid}}, spec: {schedulerName: none, restartPolicy: Never, containers: [
			{name: fluid-fuse-1, image: fuse, env: [{name: MOUNT_POINT, value: /mount}]}, {name: fluid-fuse-0, image: fuse}, {name: app, image: app}]}}`, ns, wantsSidecars))
		patchStatus[corev1.Pod]("job", `{"phase":"Running","containerStatuses":[{"name":"app","state":{"terminated":{"exitCode":0}}},
			{"name":"fluid-fuse-0","state":{"terminated":{"exitCode":0}}},{"name":"fluid-fuse-1","state":{"running":{}}}]}`)
		defer remove[corev1.Pod]("job")
		Eventually(func() ([]corev1.Event, error) {
			var events corev1.EventList
			err := k8s.List(ctx, &events, client.InNamespace(ns), client.MatchingFields{"reason": "SidecarNotStopped"})
			return events.Items, err
		}).Should(ContainElement(And(HaveField("Message", MatchRegexp("fluid-fuse-1: .*does not have a host")), HaveField("Series", Not(BeNil())))))
	})
})
