package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/grant"
	"quintet.dev/services/workspace-ops/internal/kubesphere/cluster"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/registry"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// workspaces gives each Workspace its namespaces, its Git group, its registry project
// and its members.
type workspaces struct {
	manager  *manager.Manager
	client   client.Client
	servers  *servers.Pool
	registry *registry.Registry
	granter  *grant.Granter
}

// SetupWorkspaces adds the controllers of Workspaces and their classes, which
// read the Git servers again at every poll.
func SetupWorkspaces(m *manager.Manager, pool *servers.Pool, poll time.Duration) error {
	projects := registry.New(m, poll)
	if err := (&classes{manager: m, servers: pool, registry: projects, poll: poll}).setup(); err != nil {
		return err
	}
	r := &workspaces{manager: m, client: m.GetClient(), servers: pool, registry: projects}
	sphere, err := cluster.Of(m)
	if err != nil {
		return err
	}
	r.granter = &grant.Granter{Manager: m, Servers: pool, KubeSphere: sphere, Registry: r.registry.Members}
	on := handler.EnqueueRequestsFromMapFunc
	inNamespace := on(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{requestFor(plan.Claimant(object.GetNamespace()))}
	})
	ofMembers := predicate.NewPredicateFuncs(func(binding client.Object) bool { return access.Concerns(binding.GetName()) })
	b := m.NewController("workspace").
		For(&v1alpha1.Workspace{}).
		Watches(&v1alpha1.WorkspaceClass{}, on(func(ctx context.Context, class client.Object) []reconcile.Request {
			return r.ofClasses(ctx, class.GetName())
		}), builder.WithPredicates(part.Edited)).
		Watches(&v1alpha1.WorkspaceClass{}, on(r.lackingAccess), builder.WithPredicates(grant.AccountsMade)).
		Watches(&corev1.Secret{}, on(func(ctx context.Context, secret client.Object) []reconcile.Request {
			return r.ofClasses(ctx, pool.ClassesUsing(ctx, secret)...)
		})).
		Watches(&corev1.Namespace{}, on(func(_ context.Context, namespace client.Object) []reconcile.Request {
			return []reconcile.Request{requestFor(plan.Claimant(namespace.GetName()))}
		})).
		Watches(&v1alpha1.Environment{}, inNamespace, builder.WithPredicates(part.Edited)).
		Watches(&rbacv1.RoleBinding{}, inNamespace, builder.WithPredicates(ofMembers)).
		WatchesRawSource(sphere.BindingEvents()).
		WatchesRawSource(part.PollGit(r.client, poll, r.poll))
	r.registry.Watch(b)
	return b.Complete(manager.Reconciler(m, r))
}

func (r *workspaces) ofClasses(ctx context.Context, names ...string) (requests []reconcile.Request) {
	for _, name := range names {
		for _, workspace := range part.WorkspacesOf(ctx, r.client, name) {
			requests = append(requests, requestFor(workspace.Name))
		}
	}
	return requests
}

// lackingAccess includes those whose pass has yet to say that it found no account.
func (r *workspaces) lackingAccess(ctx context.Context, class client.Object) (requests []reconcile.Request) {
	unlinked := func(member v1alpha1.MemberStatus) bool { return member.User != "" && member.Git == "" }
	for _, workspace := range part.WorkspacesOf(ctx, r.client, class.GetName()) {
		if workspace.Status.ObservedGeneration != workspace.Generation || slices.ContainsFunc(workspace.Status.Members, unlinked) {
			requests = append(requests, requestFor(workspace.Name))
		}
	}
	return requests
}

func (r *workspaces) Reconcile(ctx context.Context, workspace *v1alpha1.Workspace) (reconcile.Result, error) {
	var work func(context.Context, *part.Pass) error
	switch held := controllerutil.ContainsFinalizer(workspace, v1alpha1.WorkspaceFinalizer); {
	case workspace.DeletionTimestamp == nil && r.manager.Runs("workspace"):
		work = r.provide
	case !held:
		return reconcile.Result{}, nil
	case r.manager.Runs("workspace"):
		work = r.finalize
	default:
		work = r.provideAccess
	}
	s := scope.New(r.client, workspace)
	pass, err := r.newPass(ctx, s, workspace)
	if err == nil {
		err = work(ctx, pass)
	}
	return s.Report(ctx, err)
}

// living asks the API server, since a Workspace that the cache has yet to see
// must not have its things adopted.
func (r *workspaces) living(ctx context.Context, adopter *v1alpha1.Workspace) (plan.Living, error) {
	return part.Living(ctx, r.manager.GetAPIReader(), adopter)
}

func requestFor(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}
