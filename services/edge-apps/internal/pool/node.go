// Package pool decides what a NodePool means for its nodes and its own status.
package pool

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"quintet.dev/api/openyurt/v1beta1"
)

// hostNetworkFrom names the pool that gave a node the host-network label. Network
// plugins select on that label, so one that a person put there must stay.
const hostNetworkFrom = "quintet.dev/hostnetwork-from"

// attributes are what a pool puts on a node, in the form that the node records them.
type attributes struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []corev1.Taint    `json:"taints,omitempty"`
}

// NameFor returns the pool that a node is in or asks to join, or "".
func NameFor(node metav1.Object) string {
	if name := node.GetLabels()[v1beta1.NodePoolLabel]; name != "" {
		return name
	}
	return node.GetLabels()[v1beta1.DesiredNodePoolLabel]
}

// Node returns the node as it should be in pool, which is nil if it names none
// that exists. Without propagate, only membership and the host-network label are set.
func Node(node *corev1.Node, pool *v1beta1.NodePool, propagate bool) *corev1.Node {
	node = node.DeepCopy()
	if name := NameFor(node); name != "" {
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1beta1.NodePoolLabel, name)
	}
	hostNetwork := pool != nil && pool.Spec.HostNetwork
	if !hostNetwork && metav1.HasAnnotation(node.ObjectMeta, hostNetworkFrom) {
		delete(node.Labels, v1beta1.HostNetworkKey)
		delete(node.Annotations, hostNetworkFrom)
	}
	if propagate {
		putAttributes(node, pool)
	}
	if hostNetwork {
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1beta1.HostNetworkKey, "true")
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, hostNetworkFrom, pool.Name)
	}
	return node
}

// SameAttributes reports whether two nodes agree in all that a pool may put on one.
func SameAttributes(a, b *corev1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints)
}

func putAttributes(node *corev1.Node, pool *v1beta1.NodePool) {
	var before, wanted attributes
	record, recorded := node.Annotations[v1beta1.PreviousAttributesAnnotation]
	if json.Unmarshal([]byte(record), &before) != nil {
		before = attributes{}
	}
	if pool != nil {
		wanted = attributes{maps.Clone(pool.Spec.Labels), pool.Spec.Annotations, pool.Spec.Taints}
	}
	// Pools stored before admission refused it may set this, and would pass a node to and fro.
	delete(before.Labels, v1beta1.NodePoolLabel)
	delete(wanted.Labels, v1beta1.NodePoolLabel)

	node.Labels = replaceKeys(node.Labels, before.Labels, wanted.Labels)
	node.Annotations = replaceKeys(node.Annotations, before.Annotations, wanted.Annotations)
	node.Spec.Taints = replaceTaints(node.Spec.Taints, before.Taints, wanted.Taints)

	data, _ := json.Marshal(wanted) // strings and times always encode
	if pool == nil {
		delete(node.Annotations, v1beta1.PreviousAttributesAnnotation)
	} else if recorded || string(data) != "{}" {
		node.Annotations[v1beta1.PreviousAttributesAnnotation] = string(data)
	}
}

func replaceKeys(have, before, wanted map[string]string) map[string]string {
	out := map[string]string{}
	for key, value := range have {
		if _, ours := before[key]; !ours {
			out[key] = value
		}
	}
	maps.Copy(out, wanted)
	return out
}

// replaceTaints leaves a taint where it stands, so that another controller's
// taints coming and going cause no write.
func replaceTaints(have, before, wanted []corev1.Taint) []corev1.Taint {
	have = slices.DeleteFunc(have, func(t corev1.Taint) bool { return indexOf(before, t) >= 0 && indexOf(wanted, t) < 0 })
	for _, taint := range wanted {
		if i := indexOf(have, taint); i >= 0 {
			have[i].Value = taint.Value
		} else {
			have = append(have, taint)
		}
	}
	return have
}

// indexOf finds a taint by key and effect.
func indexOf(taints []corev1.Taint, taint corev1.Taint) int {
	return slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// Ready reports whether the node's Ready condition is True.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Status counts a pool's members.
func Status(members []corev1.Node) v1beta1.NodePoolStatus {
	var status v1beta1.NodePoolStatus
	for i := range members {
		status.Nodes = append(status.Nodes, members[i].Name)
		if Ready(&members[i]) {
			status.ReadyNodeNum++
		} else {
			status.UnreadyNodeNum++
		}
	}
	slices.Sort(status.Nodes)
	return status
}

// TypeLabel returns the value of the label that lets apps select a pool by type.
func TypeLabel(pool *v1beta1.NodePool) string {
	return strings.ToLower(string(cmp.Or(pool.Spec.Type, v1beta1.Edge)))
}

// Labels returns a pool's labels, with the type label back if it was lost. Apps select
// on these, or they would delete their workloads in the moment before it is restored.
func Labels(pool *v1beta1.NodePool) labels.Set {
	if metav1.HasLabel(pool.ObjectMeta, v1beta1.NodePoolTypeLabel) {
		return pool.Labels
	}
	return labels.Merge(pool.Labels, labels.Set{v1beta1.NodePoolTypeLabel: TypeLabel(pool)})
}
