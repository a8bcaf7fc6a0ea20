package observe

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"quintet.dev/services/dataset-watch/internal/plan"
)

func TestTheCacheHoldsNoContentOfOthers(t *testing.T) {
	g := NewWithT(t)
	pod := &corev1.Pod{}
	g.Expect(yaml.Unmarshal([]byte(`{metadata: {namespace: ns, annotations: {a: private}}, spec: {nodeName: node,
		containers: [{args: [private]}], volumes: [{name: private}, {persistentVolumeClaim: {claimName: d}}]}}`), pod)).To(Succeed())
	trimmed, err := trim(pod)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(trimmed)).NotTo(ContainSubstring("private"))
	g.Expect(plan.Concerns(trimPod(pod))).To(ConsistOf(HaveField("Name", "d")))
	g.Expect(trimPod(pod).Spec.NodeName).To(Equal("node"))
}
