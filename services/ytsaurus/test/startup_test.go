package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/shared/condition"
	"quintet.dev/test/kit"
)

var _ = Describe("A new cluster", func() {
	It("starts nothing else while a master is unready, before or after the masters' restart", func() {
		yt := fixture.Cluster()
		yt.Spec.PrimaryMasters.PodAnnotations = map[string]string{kit.HoldAnnotation: "true"}
		c := create(yt)
		master, job := get[corev1.Pod](c, "ms-0"), get[batchv1.Job](c, "yt-master-init-job-default")
		waiting := And(inState(ytv1.ClusterStateInitializing),
			haveCondition("HttpProxyReady", metav1.ConditionFalse, "Blocked", "waits for Master"),
			haveCondition(condition.Ready, metav1.ConditionFalse, "MasterNotReady", "pod ms-0 is not ready"))

		Eventually(c.status).Should(waiting)
		Consistently(c.statefulSets).Should(ConsistOf("ms"))
		Expect(c.kubectl("get", "jobs", "-o=name")).To(BeEmpty())
		first := must(master())
		Expect(first.Annotations).To(HaveKey("ytsaurus.tech/instance-phase"))
		c.kubectl("annotate", "pod", "ms-0", kit.HoldAnnotation+"-")

		Eventually(master).Should(And(HaveField("UID", Not(Equal(first.UID))), HaveField("Annotations", Not(HaveKey("ytsaurus.tech/instance-phase")))))
		Eventually(c.status).Should(waiting)
		Consistently(c.statefulSets).Should(ConsistOf("ms"))
		Expect(job()).To(HaveField("Annotations", HaveKeyWithValue("ytsaurus.tech/init-job-reason", "CellsInitialization")))
		c.kubectl("annotate", "pod", "ms-0", kit.HoldAnnotation+"-")

		c.awaitRunning()
		Expect(c.statefulSets()).To(ConsistOf("ms", "hp", "ds"))
	})

	It("runs the corpus's minimal spec unchanged", func() {
		file := fixture.Corpus(GinkgoT(), "expected/minimal/Ytsaurus.yaml")[0]
		// Not through our types, which could change it.
		golden := *fixture.Read[map[string]any](GinkgoT(), file)
		c := cluster{newNamespace(), "test-ytsaurus"}
		Expect(sandbox.ApplyYAML(ctx, string(must(yaml.Marshal(map[string]any{
			"apiVersion": ytv1.GroupVersion.String(), "kind": "Ytsaurus",
			"metadata": map[string]string{"namespace": c.namespace, "name": c.name}, "spec": golden["spec"],
		}))))).To(Succeed())
		c.awaitRunning()
		for _, expected := range fixture.Read[ytv1.Ytsaurus](GinkgoT(), file).Status.Conditions {
			Expect(c.status()).To(haveCondition(expected.Type, expected.Status, expected.Reason, ""))
		}
	})

	It("says which object is in its way, and goes on once that has gone", func() {
		c := cluster{newNamespace(), "yt"}
		c.kubectl("create", "configmap", "yt-master-config", "--from-literal=mine=1")
		yt := fixture.Cluster()
		yt.Namespace = c.namespace
		Expect(api.Create(ctx, yt)).To(Succeed())
		Eventually(c.status).Should(haveCondition(condition.Stalled, metav1.ConditionTrue, "Conflict", "yt-master-config"))
		Expect(c.statefulSets()).To(BeEmpty())
		Expect(get[corev1.ConfigMap](c, "yt-master-config")()).To(HaveField("Data", HaveLen(1)))

		c.kubectl("delete", "configmap", "yt-master-config")
		c.kubectl("annotate", "ytsaurus", c.name, "nudge=1") // sooner than its own retry
		Eventually(c.statefulSets).Should(ContainElement("ms"))
	})

	It("is left alone while unmanaged, or another operator's", func() {
		c := create(fixture.Edited(`isManaged: false`))
		yt := fixture.Cluster()
		yt.Labels = map[string]string{"ytsaurus.tech/operator-instance": "other"}
		other := create(yt)
		Consistently(c.status).Should(HaveField("Conditions", BeEmpty()))

		c.patch(`{"isManaged":true}`)
		Eventually(c.statefulSets).Should(ContainElement("ms"))
		Expect(other.status()).To(HaveField("Conditions", BeEmpty()))
	})
})
