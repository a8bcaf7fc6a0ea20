package convert

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1beta1"
)

// Extra is what a v1alpha1 set asks for one pool, and v1beta1 has no field for.
type Extra struct {
	// Entry is the name of its entry in spec.topology.pools.
	Entry       string              `json:"-"`
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// Nodes is the entry's term, without the expressions that name pools.
	Nodes corev1.NodeSelectorTerm `json:"nodes,omitzero"`
	Patch *runtime.RawExtension   `json:"patch,omitempty"`
}

// Path is the entry's place in the v1alpha1 set.
func (e Extra) Path() *field.Path { return field.NewPath("spec", "topology", "pools").Key(e.Entry) }

// Extras returns the extras of each pool in spec.pools that has some. Of two entries
// for one pool the last counts, as it does for replicas.
func Extras(set *v1beta1.YurtAppSet) map[string]Extra {
	_, saved := take[alphaSet](set.ObjectMeta, AlphaAnnotation)
	if saved.Topology == nil {
		return nil
	}
	extras := map[string]Extra{}
	for _, entry := range saved.Topology.Pools {
		nodes := *entry.NodeSelectorTerm.DeepCopy()
		nodes.MatchExpressions = slices.DeleteFunc(nodes.MatchExpressions, namesPools)
		if len(nodes.MatchExpressions) == 0 {
			nodes.MatchExpressions = nil
		}
		some := len(entry.Tolerations)+len(nodes.MatchExpressions)+len(nodes.MatchFields) > 0 || entry.Patch != nil
		for _, pool := range poolsOf(entry) {
			delete(extras, pool)
			if some && slices.Contains(set.Spec.Pools, pool) {
				extras[pool] = Extra{Entry: entry.Name, Tolerations: entry.Tolerations, Nodes: nodes, Patch: entry.Patch}
			}
		}
	}
	return extras
}

// HasIdleSelector reports whether a set was given a v1alpha1 spec.selector that differs
// from its template's own, which is the one that counts.
func HasIdleSelector(set *v1beta1.YurtAppSet) bool {
	_, saved := take[alphaSet](set.ObjectMeta, AlphaAnnotation)
	return saved.Selector != nil && saved.Selector.Template != nil
}
