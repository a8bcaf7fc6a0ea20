package pool

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1beta1"
)

func TestNode(t *testing.T) {
	const record = v1beta1.PreviousAttributesAnnotation + ": "
	const taintRecord = record + `'{"taints":[{"key":"k","value":"pool","effect":"NoSchedule"}]}'`
	for name, tc := range map[string]struct {
		node, spec, want string
		off              bool
	}{
		"a pool that never had any writes no record": {node: `{}`, spec: `{}`, want: `{}`},
		"the pool's values win, and what it dropped goes": {
			node: `{metadata: {labels: {a: node, b: old, c: own}, annotations: {` + record + `'{"labels":{"b":"old"}}'}}}`,
			spec: `{labels: {a: pool}}`,
			want: `{metadata: {labels: {a: pool, c: own}, annotations: {` + record + `'{"labels":{"a":"pool"}}'}}}`,
		},
		"report 196: a taint that the node has is not doubled or moved": {
			node: `{spec: {taints: [{key: k, value: node, effect: NoSchedule}, {key: k, effect: NoExecute}]}}`,
			spec: `{taints: [{key: k, value: pool, effect: NoSchedule}]}`,
			want: `{metadata: {annotations: {` + taintRecord + `}}, spec: {taints: [{key: k, value: pool, effect: NoSchedule}, {key: k, effect: NoExecute}]}}`,
		},
		"an unreadable record counts as empty": {
			node: `{metadata: {labels: {a: b}, annotations: {` + record + `'{"labels":{"a":"b"},"taints":1}'}}}`, spec: `{}`,
			want: `{metadata: {labels: {a: b}, annotations: {` + record + `'{}'}}}`,
		},
		"a pool cannot move its nodes": {node: `{}`, spec: `{labels: {apps.openyurt.io/nodepool: other}}`, want: `{}`},
		"a host-network label that no pool gave stays": {
			node: `{metadata: {labels: {nodepool.openyurt.io/hostnetwork: "true"}}}`, spec: `{}`,
			want: `{metadata: {labels: {nodepool.openyurt.io/hostnetwork: "true"}}}`,
		},
		"with propagation off, nothing is put on or taken off": {
			node: `{metadata: {annotations: {` + taintRecord + `}}, spec: {taints: [{key: k, effect: NoSchedule}]}}`, spec: `{labels: {a: b}}`, off: true,
			want: `{metadata: {annotations: {` + taintRecord + `}}, spec: {taints: [{key: k, effect: NoSchedule}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var node, want corev1.Node
			var pool v1beta1.NodePool
			g.Expect(yaml.UnmarshalStrict([]byte(tc.node), &node)).To(Succeed())
			g.Expect(yaml.UnmarshalStrict([]byte(tc.want), &want)).To(Succeed())
			g.Expect(yaml.UnmarshalStrict([]byte(tc.spec), &pool.Spec)).To(Succeed())
			wantYAML, err := yaml.Marshal(want)
			g.Expect(err).NotTo(HaveOccurred())

			once := Node(&node, &pool, !tc.off)
			g.Expect(yaml.Marshal(once)).To(MatchYAML(wantYAML))
			g.Expect(Node(once, &pool, !tc.off)).To(Equal(once), "a second pass must change nothing")
		})
	}
}

func TestStatus(t *testing.T) {
	node := func(name string, ready corev1.ConditionStatus) corev1.Node {
		return corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
		}
	}
	NewWithT(t).Expect(Status([]corev1.Node{node("c", corev1.ConditionTrue), node("a", corev1.ConditionUnknown), node("b", corev1.ConditionFalse)})).
		To(Equal(v1beta1.NodePoolStatus{ReadyNodeNum: 1, UnreadyNodeNum: 2, Nodes: []string{"a", "b", "c"}}))
}
