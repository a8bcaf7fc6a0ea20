package podhook

import (
	"encoding/json"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestAFieldOfANewerKubernetesStaysWithItsContainer(t *testing.T) {
	g := NewWithT(t)
	raw := []byte(`{"metadata": {}, "spec": {"future": 1, "containers": [{"name": "app", "future": 2, "resources": {}}]}}`)
	before := &corev1.Pod{}
	g.Expect(json.Unmarshal(raw, before)).To(Succeed())
	after := before.DeepCopy()
	after.Spec.InitContainers = []corev1.Container{{Name: "native"}}
	after.Spec.Containers = []corev1.Container{{Name: "first"}, {Name: "second"}, {Name: "app", Image: "edited"}}

	operations, err := patch(before, after)
	g.Expect(err).NotTo(HaveOccurred())
	text, err := json.Marshal(operations)
	g.Expect(err).NotTo(HaveOccurred())
	decoded, err := jsonpatch.DecodePatch(text)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(decoded.Apply(raw)).To(MatchJSON(`{"metadata": {}, "spec": {"future": 1, "initContainers": [{"name": "native", "resources": {}}], "containers": [
		{"name": "first", "resources": {}}, {"name": "second", "resources": {}}, {"name": "app", "image": "edited", "future": 2, "resources": {}}]}}`))
	g.Expect(patch(after, after)).To(BeEmpty())
}

func TestSidecarMode(t *testing.T) {
	for _, tc := range []struct {
		mode, server string
		native       bool
	}{{"auto", "v1.28.15-eks-1", false}, {"auto", "v1.29.0-gke.1", true}, {"native", "v1.28.0", true}, {"legacy", "v1.35.0", false}} {
		NewWithT(t).Expect(isNative(tc.mode, func() (string, error) { return tc.server, nil })).To(Equal(tc.native), "%v", tc)
	}
}

func TestNeededSecrets(t *testing.T) {
	g, template := NewWithT(t), &corev1.PodSpec{}
	g.Expect(yaml.UnmarshalStrict([]byte(`{containers: [{env: [{valueFrom: {secretKeyRef: {name: env}}}]}], volumes: [
		{secret: {secretName: volume}}, {secret: {secretName: optional, optional: true}}, {projected: {sources: [{secret: {name: projected}}]}}]}`), template)).To(Succeed())
	g.Expect(neededSecrets(template)).To(Equal([]string{"env", "projected", "volume"}))
}
