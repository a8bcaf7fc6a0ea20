package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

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
	p, err := observe.PoolOf(ctx, r.GetClient(), node)
	if err != nil {
		return reconcile.Result{}, err
	}
	if p == nil && !pool.SameAttributes(node, pool.Node(node, nil, r.propagate)) {
		// Taking a taint off lets pods in, so be sure that the pool is not just late in the cache.
		if p, err = observe.PoolOf(ctx, r.GetAPIReader(), node); err != nil {
			return reconcile.Result{}, err
		}
	}
	// A node is in its pool's shard. One with no pool is in every shard, and all agree on it.
	if p != nil && (!r.Serves(p) || scope.Paused(p)) {
		return reconcile.Result{}, nil
	}

	want := pool.Node(node, p, r.propagate)
	if pool.SameAttributes(node, want) {
		return reconcile.Result{}, nil
	}
	s := scope.New(r.GetClient(), node)
	return s.Report(ctx, client.IgnoreNotFound(s.Patch(ctx, func() { *node = *want })))
}

// announceMove sends its event from the watch, since a node keeps no record of the pool that it has left.
func (r nodeReconciler) announceMove(ctx context.Context, e event.UpdateEvent, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	from, to := e.ObjectOld.GetLabels()[v1beta1.NodePoolLabel], e.ObjectNew.GetLabels()[v1beta1.NodePoolLabel]
	if from == "" || from == to {
		return
	}
	if left, _ := observe.PoolOf(ctx, r.GetClient(), e.ObjectOld); left != nil && !r.Serves(left) {
		return
	}
	message := "Left pool " + from
	if to != "" {
		message += " for pool " + to
	}
	r.Events.Eventf(e.ObjectNew, nil, corev1.EventTypeWarning, "NodePoolChanged", "Relabel", "%s", message)
}
