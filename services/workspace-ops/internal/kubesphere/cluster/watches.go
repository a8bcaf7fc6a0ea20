package cluster

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/shared/manager"
)

// Setup adds the controller that derives Workspaces from WorkspaceTemplates. A request is the name of both.
func Setup(m *manager.Manager) error {
	c, err := Of(m)
	if err != nil {
		return err
	}
	on := handler.EnqueueRequestsFromMapFunc
	everyName := on(func(ctx context.Context, _ client.Object) []reconcile.Request { return c.names(ctx) })
	// A kind's arrival queues every name once, which need not be repeated for each of its objects.
	afterArrival := predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}
	edited := builder.WithPredicates(predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))
	return m.NewController("workspacetemplate").
		Watches(&v1alpha1.Workspace{}, &handler.EnqueueRequestForObject{}, edited).
		Watches(&v1alpha1.WorkspaceClass{}, everyName, edited).
		WatchesRawSource(c.templates.Source(&handler.EnqueueRequestForObject{}, c.derivedWorkspaces)).
		WatchesRawSource(c.users.Source(everyName, c.names, afterArrival, personChanged)).
		WatchesRawSource(c.groupBindings.Source(everyName, c.names, afterArrival)).
		WatchesRawSource(c.bindings.Source(on(func(_ context.Context, binding client.Object) []reconcile.Request {
			return requestFor(binding.GetLabels()[kubesphere.WorkspaceLabel])
		}), c.names)).
		WatchesRawSource(c.pagers.Source(on(func(_ context.Context, pager client.Object) []reconcile.Request {
			if name, ok := strings.CutPrefix(pager.GetName(), kubesphere.PagerPrefix); ok {
				return requestFor(name)
			}
			return nil
		}), nil)).
		Complete(reconcile.Func(c.translate))
}

// names returns every name that has a template or had one.
func (c *Cluster) names(ctx context.Context) []reconcile.Request {
	// If the templates are unknown now, each has an event once they are known.
	templates, _, _ := list[*kubesphere.Template](ctx, c, c.cache, c.templates)
	requests := c.derivedWorkspaces(ctx)
	for _, template := range templates {
		requests = append(requests, requestFor(template.Name)...)
	}
	return requests
}

func (c *Cluster) derivedWorkspaces(ctx context.Context) (requests []reconcile.Request) {
	var workspaces v1alpha1.WorkspaceList
	if err := c.manager.GetClient().List(ctx, &workspaces, client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the Workspaces that an event concerns")
	}
	for i := range workspaces.Items {
		if workspace := &workspaces.Items[i]; kubesphere.VersionOf(workspace) != kubesphere.None {
			requests = append(requests, requestFor(workspace.Name)...)
		}
	}
	return requests
}

func requestFor(name string) []reconcile.Request {
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
}
