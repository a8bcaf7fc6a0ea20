// Package reconciler carries out what package repository decides.
package reconciler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/manager"
)

// +kubebuilder:rbac:groups=workspace.quintet.dev,resources=repositories,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=workspace.quintet.dev,resources=repositories/status,verbs=update
// +kubebuilder:rbac:groups=app.k8s.io,resources=applications,verbs=get;list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=repositories.workspace.quintet.dev,verbs=get

// byClaim indexes a Repository under "WORKSPACE" and "WORKSPACE/NAME", where the workspace
// is the only one that its namespace could belong to.
const byClaim = "claim"

// Setup adds the controllers of Repositories and of the Applications that yield them.
func Setup(ctx context.Context, m *manager.Manager, pool *servers.Pool, poll time.Duration) error {
	err := m.GetFieldIndexer().IndexField(ctx, &v1alpha1.Repository{}, byClaim, func(r client.Object) []string {
		return []string{plan.Claimant(r.GetNamespace()), claimOf(r).String()}
	})
	if err != nil {
		return fmt.Errorf("indexing Repositories: %w", err)
	}
	if err := setupApplications(m); err != nil {
		return err
	}
	r := &repositories{manager: m, client: m.GetClient(), servers: pool}
	on := handler.EnqueueRequestsFromMapFunc
	return m.NewController("repository").
		// Not its status: a refused creation writes that twice, and would be retried without a pause.
		Watches(&v1alpha1.Repository{}, on(func(_ context.Context, repository client.Object) []reconcile.Request {
			return []reconcile.Request{claimOf(repository)}
		}), builder.WithPredicates(part.Edited)).
		Watches(&v1alpha1.Workspace{}, on(func(ctx context.Context, workspace client.Object) []reconcile.Request {
			return r.claimsOn(ctx, workspace.GetName())
		}), builder.WithPredicates(predicate.Or[client.Object](part.Edited, gitChanged))).
		Watches(&corev1.Namespace{}, on(func(ctx context.Context, namespace client.Object) []reconcile.Request {
			return r.claimsOn(ctx, plan.Claimant(namespace.GetName()))
		}), builder.WithPredicates(part.Edited)).
		Watches(&v1alpha1.WorkspaceClass{}, on(func(ctx context.Context, class client.Object) []reconcile.Request {
			return r.claimsOn(ctx, workspacesOf(ctx, r.client, class.GetName())...)
		}), builder.WithPredicates(part.Edited)).
		Watches(&corev1.Secret{}, on(func(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
			for _, class := range pool.ClassesUsing(ctx, secret) {
				requests = append(requests, r.claimsOn(ctx, workspacesOf(ctx, r.client, class)...)...)
			}
			return requests
		})).
		WatchesRawSource(part.PollGit(r.client, poll, r.pollClass)).
		Complete(r)
}

// claimOf returns the request for a Repository and its namesakes: a workspace's name and
// theirs. They share one pass, so that no two passes ever work on one repository.
func claimOf(repository client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: plan.Claimant(repository.GetNamespace()), Name: repository.GetName()}}
}

func (r *repositories) claimsOn(ctx context.Context, workspaces ...string) (requests []reconcile.Request) {
	for _, workspace := range workspaces {
		var list v1alpha1.RepositoryList
		logFailure(ctx, r.client.List(ctx, &list, client.MatchingFields{byClaim: workspace}))
		for i := range list.Items {
			requests = append(requests, claimOf(&list.Items[i]))
		}
	}
	return requests
}

func workspacesOf(ctx context.Context, reader client.Reader, class string) (names []string) {
	for _, workspace := range part.WorkspacesOf(ctx, reader, class) {
		names = append(names, workspace.Name)
	}
	return names
}

func logFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot find the Repositories that a change concerns")
	}
}

// team returns the Workspace of that name and its class. Either may be nil.
func team(ctx context.Context, reader client.Reader, name string) (*v1alpha1.Workspace, *v1alpha1.WorkspaceClass, error) {
	workspace, err := part.Find[v1alpha1.Workspace](ctx, reader, name)
	if workspace == nil {
		return nil, nil, err
	}
	class, err := part.Find[v1alpha1.WorkspaceClass](ctx, reader, workspace.Spec.ClassName)
	return workspace, class, err
}

// gitChanged passes the changes to a Workspace's status that tell of its group and members.
var gitChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(*v1alpha1.Workspace).Status, e.ObjectNew.(*v1alpha1.Workspace).Status
	return !equality.Semantic.DeepEqual(old.Git, now.Git) || !equality.Semantic.DeepEqual(old.Members, now.Members) ||
		!equality.Semantic.DeepEqual(old.Conditions, now.Conditions)
}}
