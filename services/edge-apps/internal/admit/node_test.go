package admit

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"quintet.dev/api/openyurt/v1beta1"
)

func TestNodeAdmission(t *testing.T) {
	const (
		inA, inB = v1beta1.NodePoolLabel + ": a", v1beta1.NodePoolLabel + ": b"
		host     = v1beta1.HostNetworkKey + `: "true"`
		fromA    = "quintet.dev/hostnetwork-from: a"
		allowed  = AllowPoolChange + `: "true"`
		record   = v1beta1.PreviousAttributesAnnotation + `: '{"labels":{"region":"north"}}'`
	)
	// Nodes are given as their metadata. Pool a has hostNetwork, b is plain, and no other exists.
	pools := map[string]*v1beta1.NodePool{"a": {Spec: v1beta1.NodePoolSpec{HostNetwork: true}}, "b": {}}
	pools["a"].Name, pools["b"].Name = "a", "b"
	for name, tc := range map[string]struct{ old, sent, pool, stored, refusal, warning string }{
		"a new node gets both labels": {
			sent: "labels: {" + v1beta1.DesiredNodePoolLabel + ": a}", pool: "a",
			stored: "labels: {" + v1beta1.DesiredNodePoolLabel + ": a, " + inA + ", " + host + "}, annotations: {" + fromA + "}",
		},
		"a missing pool is a warning":        {sent: "labels: {" + inA + "}", warning: "there is no NodePool a"},
		"but not on each later update":       {old: "labels: {" + inA + "}", sent: "labels: {x: z, " + inA + "}"},
		"a node in no pool may join one":     {old: "name: x", sent: "labels: {" + inB + "}", pool: "b"},
		"a member may not move":              {old: "labels: {" + inA + "}", sent: "labels: {" + inB + "}", pool: "b", refusal: AllowPoolChange},
		"nor leave":                          {old: "labels: {" + inA + "}", sent: "name: x", refusal: v1beta1.NodePoolLabel},
		"nor lose its host-network label":    {old: "labels: {" + inB + ", " + host + "}", sent: "labels: {" + inB + "}", pool: "b", refusal: v1beta1.HostNetworkKey},
		"the permission may go with a move":  {old: "labels: {" + inA + "}, annotations: {" + allowed + "}", sent: "labels: {" + inB + "}", pool: "b"},
		"a paused node is stored as it came": {sent: "labels: {" + inA + "}, annotations: {quintet.dev/paused: x}", pool: "a"},
		"a stale host-network label may go": {
			old: "labels: {" + inB + ", " + host + "}, annotations: {" + fromA + "}", sent: "labels: {" + inB + "}", pool: "b",
		},
		"a move sheds the old pool's marks and its record": {
			old:  "labels: {" + inA + "}",
			sent: "labels: {region: north, own: x, " + inB + ", " + host + "}, annotations: {" + allowed + ", " + fromA + ", " + record + "}", pool: "b",
			stored: "labels: {own: x, " + inB + "}, annotations: {" + allowed + "}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			parse := func(metadata string) *corev1.Node {
				if metadata == "" {
					return nil
				}
				node := &corev1.Node{}
				g.Expect(yaml.UnmarshalStrict([]byte("{"+metadata+"}"), &node.ObjectMeta)).To(Succeed())
				return node
			}
			old, p := parse(tc.old), pools[tc.pool]
			stored := DefaultNode(parse(tc.sent), old, p, true)
			if tc.refusal != "" {
				g.Expect(Node(stored, old, p).ToAggregate()).To(MatchError(ContainSubstring(tc.refusal)))
				return
			}
			g.Expect(Node(stored, old, p)).To(BeEmpty())
			want, err := yaml.Marshal(parse(cmp.Or(tc.stored, tc.sent)))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(yaml.Marshal(stored)).To(MatchYAML(want))
			if warnings := NodeWarnings(stored, old, p); tc.warning == "" {
				g.Expect(warnings).To(BeEmpty())
			} else {
				g.Expect(warnings).To(ConsistOf(ContainSubstring(tc.warning)))
			}
		})
	}
}
