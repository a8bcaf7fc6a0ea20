package test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// It runs first, since the timers that other scenarios leave behind rightly cause writes.
var _ = Describe("The service", SpecPriority(2), func() {
	It("writes nothing at rest, through resyncs and a restart with other defaults", func() {
		apply(`{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: ` + ns + `}, stringData: {pw: ` + password + `}}`)
		const spec = `{placement: Shared, mounts: [{mountPoint: 's3://b'}], sharedEncryptOptions: [{name: pw, valueFrom: {secretKeyRef: {name: keys, key: pw}}}]}`
		apply(manifest("Dataset", "d", spec), manifest("ThinRuntime", "d", `{profileName: `+ns+`, replicas: 1, worker: {enabled: true, image: w},
			tieredstore: {levels: [{mediumtype: MEM, path: /cache, volumeType: emptyDir}]},
			fuse: {ports: [{containerPort: 80}], resources: {limits: {cpu: "0.5"}}, readinessProbe: {tcpSocket: {port: 80}}, options: {a: b, c: ""}}}`))
		apply(manifest("Dataset", "stuck", oneMount), manifest("ThinRuntime", "stuck", "{profileName: absent}"), manifest("Dataset", "alone", oneMount))
		eventually[fluid.Dataset]("stuck").Should(beBlocked("ProfileNotFound", "absent"))
		awaitBound("d")
		stage("d", "node-1")
		eventually[fluid.ThinRuntime]("d").Should(And(beReady(),
			HaveField("Status.FuseNumberReady", BeEquivalentTo(1)), HaveField("Status.WorkerNumberReady", BeEquivalentTo(1))))
		eventually[fluid.Dataset]("alone").Should(beBlocked("NoRuntime", ""))
		Eventually(func() int {
			since := time.Now()
			time.Sleep(2 * time.Second)
			return len(writesSince(since))
		}).Should(BeZero())

		since := time.Now()
		Expect(sandbox.RestartService(ctx, service, "--sync-period=1s", "--mount-root=/elsewhere", "--fuse-config-storage=secret")).To(Succeed())
		DeferCleanup(func() { Expect(sandbox.RestartService(ctx, service)).To(Succeed()) })
		Eventually(sandbox.Requests).WithArguments(service, since).Should(ContainElement(And(HaveField("Namespace", ns), HaveField("Name", "keys"))))
		// The one thing that it has to write is the record of its new flags.
		eventually[fluid.ThinRuntimeProfile]("quintet-rclone").Should(HaveField("Annotations", ContainElement(ContainSubstring("/elsewhere"))))
		recorded := get[fluid.ThinRuntimeProfile]("quintet-rclone")
		Consistently(writesSince, 3*time.Second).WithArguments(since).ShouldNot(ContainElement(HaveField("Name", Not(Equal(recorded.Name)))))
		Expect(get[fluid.ThinRuntimeProfile](recorded.Name).ResourceVersion).To(Equal(recorded.ResourceVersion))

		By("giving the new defaults to a new Dataset")
		apply(manifest("Dataset", "new", spec), runtimeFor("new"))
		awaitBound("new")
		holds := func(text string) OmegaMatcher {
			return HaveField("Data", HaveKeyWithValue("config.json", ContainSubstring(text)))
		}
		Expect(get[corev1.Secret]("new-fuse-conf")).To(And(holds(`"pw":"`+password+`"`), holds(`"/elsewhere/thin/`)))
		Expect(exists[corev1.ConfigMap]("new-fuse-conf")).To(BeFalse())
		patch[corev1.Secret]("keys", `{"stringData":{"pw":"rotated"}}`)
		eventually[corev1.Secret]("new-fuse-conf").Should(holds(`"pw":"rotated"`))
	})
})
