package inspector

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

const propagateFlag = "--enable-sync-nodepool-configurations"

// planNodes plans for the proposed nodes and the members of proposed pools, and recounts
// the pools that they are in or leave.
func (p *planner) planNodes(ctx context.Context) error {
	var about inspect.Ref
	for _, proposal := range p.Proposals() {
		switch o := proposal.Object.(type) {
		case *v1beta1.NodePool:
			about = p.Ref(o)
			if err := p.restoreType(o); err != nil {
				return err
			}
		case *corev1.Node:
			if pool.NameFor(o) != "" || proposal.Stored != nil && pool.NameFor(proposal.Stored) != "" {
				about = p.Ref(o)
			}
		}
	}
	if about == (inspect.Ref{}) {
		return nil
	}
	var stored, nodes corev1.NodeList
	var pools v1beta1.NodePoolList
	if err := errors.Join(p.Stored().List(ctx, &stored), p.Stored().List(ctx, &pools), p.List(ctx, &nodes)); absent(err) {
		return nil
	} else if err != nil {
		return p.unchecked(about, "nodes", err)
	}
	propagate, known := propagates(stored.Items, pools.Items)
	if !propagate {
		p.Warn(about, "no node has its pool's labels or taints, so this assumes %s=false", propagateFlag)
	}

	touched, byPool, before := sets.KeySet(p.pools), map[string][]corev1.Node{}, len(p.Changes)
	for i := range nodes.Items {
		node := &nodes.Items[i]
		name := pool.NameFor(node)
		byPool[name] = append(byPool[name], *node)
		if p.nodes.Has(node.Name) || p.pools[name] != nil {
			touched.Insert(name)
			if err := p.planNode(ctx, node, propagate); err != nil {
				return err
			}
		}
	}
	if !known && len(p.Changes) > before {
		p.Warn(about, "no node records a pool's labels or taints yet, so this assumes the default, %s=true", propagateFlag)
	}
	for i := range stored.Items {
		if node := &stored.Items[i]; p.nodes.Has(node.Name) {
			touched.Insert(pool.NameFor(node))
		}
	}
	for i := range pools.Items {
		if found := &pools.Items[i]; touched.Has(found.Name) && p.pools[found.Name] == nil {
			p.pools[found.Name] = &poolChange{found, found.DeepCopy()}
		}
	}
	for name, change := range p.pools {
		if !scope.Paused(change.after) {
			change.after.Status = pool.Status(byPool[name])
		}
	}
	return nil
}

func (p *planner) restoreType(proposed *v1beta1.NodePool) error {
	restored := proposed.DeepCopy()
	if restored.Labels = pool.Labels(proposed); scope.Paused(proposed) || maps.Equal(restored.Labels, proposed.Labels) {
		return nil
	}
	change, err := p.Change(proposed, restored)
	change.Note = "puts its type label back"
	p.Add(p.Ref(proposed), change)
	return err
}

// propagates tells from the nodes whether the service puts pools' attributes on them. It
// does if one has the record, and does not if a member that it has counted should have.
func propagates(nodes []corev1.Node, pools []v1beta1.NodePool) (on, known bool) {
	if slices.ContainsFunc(nodes, func(n corev1.Node) bool {
		return metav1.HasAnnotation(n.ObjectMeta, v1beta1.PreviousAttributesAnnotation)
	}) {
		return true, true
	}
	off := slices.ContainsFunc(pools, func(p v1beta1.NodePool) bool {
		return len(p.Spec.Labels)+len(p.Spec.Annotations)+len(p.Spec.Taints) > 0 && len(p.Status.Nodes) > 0 && !scope.Paused(&p)
	})
	return !off, off
}

func (p *planner) planNode(ctx context.Context, node *corev1.Node, propagate bool) error {
	home, err := observe.PoolOf(ctx, p, node)
	if err != nil {
		return err
	}
	want, cause := pool.Node(node, home, propagate), p.Ref(node)
	if home != nil {
		cause = p.Ref(home)
	}
	switch {
	case pool.SameAttributes(node, want):
	case scope.Paused(node):
		p.Warn(p.Ref(node), "it is paused, so it does not follow its pool until the annotation %s is removed", scope.PausedAnnotation)
	case home != nil && scope.Paused(home):
		p.Warn(cause, "it is paused, so its nodes stay as they are until the annotation %s is removed", scope.PausedAnnotation)
	default:
		change, err := p.Change(without(node, v1beta1.PreviousAttributesAnnotation), without(want, v1beta1.PreviousAttributesAnnotation))
		change.Note = nodeNote(node, want)
		p.Add(cause, change)
		return err
	}
	return nil
}

// nodeNote names what differs between two states of a node, and what that does to its pods.
func nodeNote(node, want *corev1.Node) string {
	var parts []string
	if !maps.Equal(node.Labels, want.Labels) {
		parts = append(parts, "labels")
	}
	if !maps.Equal(without(node, v1beta1.PreviousAttributesAnnotation).GetAnnotations(), without(want, v1beta1.PreviousAttributesAnnotation).GetAnnotations()) {
		parts = append(parts, "annotations")
	}
	same := func(a, b corev1.Taint) bool { return a.ToString() == b.ToString() }
	if !slices.EqualFunc(node.Spec.Taints, want.Spec.Taints, same) {
		parts = append(parts, "taints")
	}
	if len(parts) == 0 {
		return "records what its pool has put on it"
	}
	note := "changes its " + strings.Join(parts, ", ")
	for _, taint := range want.Spec.Taints {
		if taint.Effect == corev1.TaintEffectNoExecute && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return same(t, taint) }) {
			note = sentence(note, "evicts the pods that do not tolerate "+taint.ToString())
		}
	}
	return note
}
