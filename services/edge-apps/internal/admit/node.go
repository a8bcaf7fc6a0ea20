package admit

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/shared/scope"
)

// AllowPoolChange is the annotation that, set to "true", lets a node leave its pool.
const AllowPoolChange = "quintet.dev/allow-pool-change"

// DefaultNode returns the node as it is stored. old is nil on create, and p is the pool
// that the node names, or nil if there is none.
func DefaultNode(node, old *corev1.Node, p *v1beta1.NodePool, propagate bool) *corev1.Node {
	if scope.Paused(node) || p != nil && scope.Paused(p) {
		return node
	}
	if left(node, old) == "" {
		return pool.Node(node, p, false)
	}
	// In one write, so that the node is never in the new pool with the old one's taints.
	return pool.Node(pool.Node(node, nil, propagate), p, propagate)
}

// left returns the pool that an update takes the node out of, or "".
func left(node, old *corev1.Node) string {
	if old == nil || old.Labels[v1beta1.NodePoolLabel] == pool.NameFor(node) {
		return ""
	}
	return old.Labels[v1beta1.NodePoolLabel]
}

// Node returns why a node is refused. Its arguments are those of [DefaultNode].
func Node(node, old *corev1.Node, p *v1beta1.NodePool) field.ErrorList {
	if old == nil || node.Annotations[AllowPoolChange] == "true" || old.Annotations[AllowPoolChange] == "true" {
		return nil
	}
	forbid := func(label string) field.ErrorList {
		return field.ErrorList{field.Forbidden(field.NewPath("metadata", "labels").Key(label),
			fmt.Sprintf("it is %q, and cannot change or go unless the node is annotated %s=true", old.Labels[label], AllowPoolChange))}
	}
	if left(node, old) != "" {
		return forbid(v1beta1.NodePoolLabel)
	}
	// The controller's own writes pass here too, as when it takes off a stale label.
	was, is := old.Labels[v1beta1.HostNetworkKey], node.Labels[v1beta1.HostNetworkKey]
	if was != "" && is != was && is != pool.Node(old, p, true).Labels[v1beta1.HostNetworkKey] {
		return forbid(v1beta1.HostNetworkKey)
	}
	return nil
}

// NodeWarnings tells a node that joins a pool if that pool is missing.
func NodeWarnings(node, old *corev1.Node, p *v1beta1.NodePool) []string {
	if name := pool.NameFor(node); p == nil && name != "" && (old == nil || pool.NameFor(old) != name) {
		return []string{"there is no NodePool " + name + "; the node becomes a member once that pool is created"}
	}
	return nil
}
