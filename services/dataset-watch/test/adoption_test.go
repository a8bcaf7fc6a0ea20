package test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

func helmRecord(name, chart string) string {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	fmt.Fprintf(zipper, `{"name":"d","chart":{"metadata":{"name":%q}}}`, chart)
	Expect(zipper.Close()).To(Succeed())
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s, labels: {owner: helm, name: d}}, stringData: {release: %q}}`,
		name, ns, base64.StdEncoding.EncodeToString(packed.Bytes()))
}

var _ = Describe("What Fluid made", func() {
	It("is adopted with no pod restarted, follows the first edit, and is removed in the end", func() {
		text, err := os.ReadFile("testdata/made-by-fluid.yaml")
		Expect(err).NotTo(HaveOccurred())
		_, err = sandbox.Kubectl(ctx, strings.ReplaceAll(string(text), "NAMESPACE", ns), "create", "-n", ns, "--field-manager=helm", "-f", "-")
		Expect(err).NotTo(HaveOccurred())
		apply(helmRecord("fluids", "thin"), helmRecord("users", "wordpress"))
		stage("d", "node-1", "node-2")
		use("app", "d", "node-1")
		set, volume := get[appsv1.DaemonSet]("d-fuse"), get[corev1.PersistentVolume]("d")
		busy, _ := fusePod("node-1")
		idle, _ := fusePod("node-2")

		apply(manifest("Dataset", "d", oneMount),
			manifest("ThinRuntime", "d", "{profileName: "+ns+", fuse: {env: [{name: LEVEL, value: runtime}, {name: OLD, value: 'yes'}]}}"))
		awaitBound("d")
		adopted := get[appsv1.DaemonSet]("d-fuse")
		Expect(adopted.Spec.UpdateStrategy.Type).To(Equal(appsv1.OnDeleteDaemonSetStrategyType))
		Expect(adopted.Spec.Template).To(Equal(set.Spec.Template))
		Expect(get[corev1.PersistentVolume]("d")).To(And(Not(beAnother(volume)), HaveField("Spec.Capacity", volume.Spec.Capacity)))
		Consistently(fusePod).WithArguments("node-2").Should(And(Not(beAnother(idle)), HaveField("Annotations", BeEmpty())))

		patch[fluid.ThinRuntime]("d", `{"spec":{"fuse":{"env":[{"name":"LEVEL","value":"new"}]}}}`)
		Eventually(fusePod).WithArguments("node-2").Should(beAnother(idle))
		edited := get[appsv1.DaemonSet]("d-fuse")
		Expect(edited.Spec.Template.Spec.Containers[0].Env[3:]).To(Equal([]corev1.EnvVar{
			{Name: "LEVEL", Value: "new"}, {Name: "MOUNT_POINT", Value: "/old-root/thin/" + ns + "/d/thin-fuse"}, {Name: "MOUNT_OPTIONS", Value: "ro"},
		}))
		Expect(edited.Annotations).To(And(HaveKey("meta.helm.sh/release-name"), Not(HaveKey("quintet.dev/held-at"))))
		Expect(fusePod("node-1")).NotTo(beAnother(busy))

		remove[corev1.Pod]("app")
		remove[fluid.Dataset]("d")
		awaitNothing("d")
		Expect([]bool{exists[corev1.PersistentVolume]("d"), exists[corev1.ConfigMap]("d-thin-values"), exists[corev1.Secret]("fluids")}).To(HaveEach(BeFalse()))
		Expect(exists[corev1.Secret]("users")).To(BeTrue())
	})

	It("is never written to while another engine serves it, or once it has finished", func() {
		const paused = `annotations: {quintet.dev/paused: ""}, name:`
		apply(strings.Replace(manifest("Dataset", "d", oneMount), "name:", paused, 1), strings.Replace(manifest("DataLoad", "o", "{}"), "name:", paused, 1))
		patchStatus[fluid.Dataset]("d", `{"phase":"Bound","conditions":[],"runtimes":[{"type":"alluxio"}]}`)
		patchStatus[fluid.DataLoad]("o", `{"phase":"Complete","duration":"1s","conditions":[]}`)
		since := time.Now()
		patch[fluid.Dataset]("d", `{"metadata":{"annotations":null}}`)
		patch[fluid.DataLoad]("o", `{"metadata":{"annotations":null}}`)
		apply(runtimeFor("d"))
		eventually[fluid.ThinRuntime]("d").Should(beBlocked("EngineNotSupported", "alluxio"))
		Consistently(writesSince).WithArguments(since).ShouldNot(ContainElement(And(HaveField("Namespace", ns), HaveField("Resource", Not(Equal("thinruntimes"))))))
	})
})
