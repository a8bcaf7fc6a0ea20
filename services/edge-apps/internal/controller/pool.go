package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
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
			For(&corev1.Node{}, onNodeChange(func(a, b *corev1.Node) bool { return !sameAttributes(a, b) })).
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

func sameAttributes(a, b *corev1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(a.Spec.Taints, b.Spec.Taints)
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

type nodeReconciler struct {
	*manager.Manager
	propagate bool
}

func (r nodeReconciler) membersOf(ctx context.Context, p client.Object) []reconcile.Request {
	nodes, err := members(ctx, r.GetClient(), p.GetName())
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find a pool's nodes")
	}
	var requests []reconcile.Request
	for i := range nodes {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: nodes[i].Name}})
	}
	return requests
}

func (r nodeReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	node := &corev1.Node{}
	if err := r.GetClient().Get(ctx, request.NamespacedName, node); err != nil || scope.Paused(node) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p, err := findPool(ctx, r.GetClient(), node)
	if err != nil {
		return reconcile.Result{}, err
	}
	if p == nil && !sameAttributes(node, pool.Node(node, nil, r.propagate)) {
		// Taking a taint off lets pods in, so be sure that the pool is not just late in the cache.
		if p, err = findPool(ctx, r.GetAPIReader(), node); err != nil {
			return reconcile.Result{}, err
		}
	}
	// A node is in its pool's shard. One with no pool is in every shard, and all agree on it.
	if p != nil && (!r.Serves(p) || scope.Paused(p)) {
		return reconcile.Result{}, nil
	}

	want := pool.Node(node, p, r.propagate)
	if sameAttributes(node, want) {
		return reconcile.Result{}, nil
	}
	s := scope.New(r.GetClient(), node)
	return s.Report(ctx, client.IgnoreNotFound(s.Patch(ctx, func() { *node = *want })))
}

func findPool(ctx context.Context, c client.Reader, node *corev1.Node) (*v1beta1.NodePool, error) {
	name := pool.NameFor(node)
	if name == "" {
		return nil, nil
	}
	p := &v1beta1.NodePool{}
	if err := c.Get(ctx, client.ObjectKey{Name: name}, p); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading pool %s: %w", name, err)
	}
	return p, nil
}
