package test

import (
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/inspect"
)

// It runs early, while a start has few other scenarios' objects to go through.
var _ = Describe("The command line's check", SpecPriority(1), func() {
	It("says what the takeover then does with what Fluid left", func() {
		Expect(sandbox.StopService(service)).To(Succeed())
		DeferCleanup(func() { Expect(sandbox.StartService(ctx, service)).To(Succeed()) })
		// Nothing tells the service's flags before it is installed.
		Expect(sandbox.Kubectl(ctx, "", "delete", "thinruntimeprofile", "quintet-rclone", "--ignore-not-found")).Error().NotTo(HaveOccurred())

		text, err := os.ReadFile("testdata/made-by-fluid.yaml")
		Expect(err).NotTo(HaveOccurred())
		// The volume's name is cluster-wide, and another scenario has the early one.
		left := strings.NewReplacer("NAMESPACE", ns, "kind: PersistentVolume\nmetadata:\n  name: d", "kind: PersistentVolume\nmetadata:\n  name: "+ns+"-d",
			"volumeName: d", "volumeName: "+ns+"-d").Replace(string(text))
		Expect(sandbox.Kubectl(ctx, left, "create", "-n", ns, "--field-manager=helm", "-f", "-")).Error().NotTo(HaveOccurred())
		dataset := manifest("Dataset", "d", oneMount)
		apply(dataset, manifest("ThinRuntime", "d", "{profileName: "+ns+", disablePrometheus: true}"),
			manifest("Dataset", "half", oneMount), runtimeFor("half"),
			manifest("Dataset", "juice", oneMount), manifest("JuiceFSRuntime", "juice", "{}"))
		patchStatus[fluid.Dataset]("d", `{"phase":"Bound","conditions":[],"runtimes":[{"type":"thin"}]}`)
		patchStatus[fluid.Dataset]("juice", `{"phase":"Bound","conditions":[],"runtimes":[{"type":"juicefs"}]}`)
		stage("d", "node-1")
		eventually[corev1.PersistentVolumeClaim]("d").Should(HaveField("Status.Phase", corev1.ClaimBound))

		refusals := []any{
			beFinding("Dataset", "juice", inspect.Refused, "bound to the engine juicefs"), beFinding("JuiceFSRuntime", "juice", inspect.Refused, "not served"),
			beFinding("ThinRuntime", "d", inspect.Ignored, "spec.disablePrometheus"),
		}
		made := []string{"PersistentVolume " + ns + "-half", "PersistentVolumeClaim half", "ConfigMap half-fuse-conf", "DaemonSet half-fuse"}
		said := []any{beFinding("Dataset", "d", inspect.Adopted, "OnDelete"), beFinding("ThinRuntimeProfile", ns, inspect.Adopted, "")}
		done := []string{"update DaemonSet d-fuse"}
		for _, object := range made {
			kind, name, _ := strings.Cut(object, " ")
			said = append(said, And(beFinding("Dataset", "half", inspect.Changed, "creates "+kind+" "), HaveField("Message", ContainSubstring(name))))
			done = append(done, "create "+object)
		}
		Expect(findings()).To(ConsistOf(append(said, refusals...)...))
		Expect(findings(strings.Replace(dataset, "bucket/a", "bucket/edited", 1))).To(ContainElement(beFinding("Dataset", "d", inspect.Changed, "changes the mount /a")))

		By("starting the service")
		before, set, juice := takeStock(), get[appsv1.DaemonSet]("d-fuse"), get[fluid.Dataset]("juice")
		Expect(sandbox.StartService(ctx, service)).To(Succeed())
		awaitBound("d")
		awaitBound("half")
		Eventually(findings).Should(ConsistOf(append(refusals, beFinding("Dataset", "d", inspect.Served, ""),
			beFinding("Dataset", "half", inspect.Served, ""), beFinding("ThinRuntimeProfile", ns, inspect.Served, ""))...))
		// The sidecars' scripts touch nothing that runs, so check leaves them out.
		Expect(slices.DeleteFunc(before.changes(), func(change string) bool { return strings.Contains(change, "check-") })).To(ConsistOf(done))
		Expect(get[appsv1.DaemonSet]("d-fuse").Spec).To(And(
			HaveField("Template", set.Spec.Template), HaveField("UpdateStrategy.Type", appsv1.OnDeleteDaemonSetStrategyType)))
		Expect(get[fluid.Dataset]("juice").ResourceVersion).To(Equal(juice.ResourceVersion))
	})
})
