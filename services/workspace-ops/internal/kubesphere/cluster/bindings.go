package cluster

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/plan"
)

// Bindings returns v4's role bindings in a namespace, which must not be changed, or none if that
// kind is not installed. With live it asks the API server.
func (c *Cluster) Bindings(ctx context.Context, live bool, namespace string) ([]*kubesphere.RoleBinding, error) {
	var reader client.Reader = c.cache
	if live {
		reader = c.manager.GetAPIReader()
	}
	bindings, _, err := list[*kubesphere.RoleBinding](ctx, c, reader, c.roleBindings, client.InNamespace(namespace))
	return bindings, err
}

// BindingEvents queues a workspace's name when one of v4's role bindings changes in a namespace that could be its own.
func (c *Cluster) BindingEvents() source.Source {
	return c.roleBindings.Source(handler.EnqueueRequestsFromMapFunc(func(_ context.Context, binding client.Object) []reconcile.Request {
		return requestFor(plan.Claimant(binding.GetNamespace()))
	}), c.derivedWorkspaces)
}
