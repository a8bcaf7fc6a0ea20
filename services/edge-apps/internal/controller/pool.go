package controller

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=apps.openyurt.io,resources=nodepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=apps.openyurt.io,resources=nodepools/status,verbs=update
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch

// byPool indexes nodes by the pool that they are in or ask to join.
const byPool = "pool"

// SetupPools adds one controller for pools and one for nodes, so that a node that
// cannot be written holds up neither its neighbours nor its pool's status.
func SetupPools(ctx context.Context, m *manager.Manager, propagate bool) error {
	if kind, err := m.GetClient().GroupVersionKindFor(&v1beta1.NodePool{}); err != nil {
		return err
	} else if kind.GroupVersion() != v1beta1.GroupVersion {
		return fmt.Errorf("the cluster serves NodePool %s, and a write of ours would reset its newer fields; "+
			"leave pools to OpenYurt, with --controllers=-nodepool", kind.Version)
	}
	err := m.GetFieldIndexer().IndexField(ctx, &corev1.Node{}, byPool, func(node client.Object) []string {
		return []string{pool.NameFor(node)}
	})
	if err != nil {
		return err
	}
	nodes := nodeReconciler{m, propagate}
	return errors.Join(
		m.NewController("nodepool").
			For(&v1beta1.NodePool{}).
			Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(poolOf), onNodeChange(func(a, b *corev1.Node) bool {
				return pool.NameFor(a) != pool.NameFor(b) || pool.Ready(a) != pool.Ready(b)
			})).
			Complete(manager.Reconciler(m, poolReconciler{m})),
		m.NewController("node").
			For(&corev1.Node{}, onNodeChange(func(a, b *corev1.Node) bool { return !pool.SameAttributes(a, b) })).
			Watches(&corev1.Node{}, handler.Funcs{UpdateFunc: nodes.announceMove}).
			Watches(&v1beta1.NodePool{}, handler.EnqueueRequestsFromMapFunc(nodes.membersOf), builder.WithPredicates(predicate.Or(
				predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
			Complete(nodes),
	)
}

// onNodeChange lets through only the updates that matter, which a heartbeat never does.
func onNodeChange(matters func(before, after *corev1.Node) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return matters(e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node))
	}})
}

// poolOf sees both sides of an update, so a node that moves is recounted in both pools.
func poolOf(_ context.Context, node client.Object) []reconcile.Request {
	if name := pool.NameFor(node); name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
	}
	return nil
}

func members(ctx context.Context, c client.Reader, name string) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes, client.MatchingFields{byPool: name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the nodes of pool %s: %w", name, err)
	}
	return nodes.Items, nil
}

type poolReconciler struct{ *manager.Manager }

func (r poolReconciler) Reconcile(ctx context.Context, p *v1beta1.NodePool) (reconcile.Result, error) {
	s := scope.New(r.GetClient(), p)
	nodes, err := members(ctx, r.GetClient(), p.Name)
	if err != nil {
		return s.Report(ctx, err)
	}
	p.Status = pool.Status(nodes)
	return s.Report(ctx, s.Patch(ctx, func() { p.Labels = pool.Labels(p) }))
}
