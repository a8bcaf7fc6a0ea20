package reconciler

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/application"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/repository"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// applications gives each Application a Repository of its name.
type applications struct {
	manager *manager.Manager
	client  client.Client
	kind    *manager.Optional
}

func setupApplications(m *manager.Manager) error {
	kind, err := m.Optional(manager.OptionalKind{CRD: application.CRD, Versions: []client.Object{&application.Application{}}})
	if err != nil {
		return err
	}
	r := &applications{manager: m, client: m.GetClient(), kind: kind}
	on, itself := handler.EnqueueRequestsFromMapFunc, &handler.EnqueueRequestForObject{}
	return m.NewController("application").
		WatchesRawSource(kind.Source(itself, r.derived, part.Edited)).
		Watches(&v1alpha1.Repository{}, itself, builder.WithPredicates(part.Edited)).
		Watches(&v1alpha1.Workspace{}, on(func(ctx context.Context, workspace client.Object) []reconcile.Request {
			return r.of(ctx, workspace.GetName())
		}), builder.WithPredicates(part.Edited)).
		Watches(&corev1.Namespace{}, on(func(ctx context.Context, namespace client.Object) []reconcile.Request {
			return r.in(ctx, namespace.GetName())
		}), builder.WithPredicates(part.Edited)).
		Watches(&v1alpha1.WorkspaceClass{}, on(func(ctx context.Context, class client.Object) []reconcile.Request {
			return r.of(ctx, workspacesOf(ctx, r.client, class.GetName())...)
		}), builder.WithPredicates(part.Edited)).
		Complete(r)
}

// derived returns the Repositories whose Application may have gone while nobody watched.
func (r *applications) derived(ctx context.Context) (requests []reconcile.Request) {
	var list v1alpha1.RepositoryList
	logFailure(ctx, r.client.List(ctx, &list))
	for _, item := range list.Items {
		if repository.Derived(&item) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&item)})
		}
	}
	return requests
}

// of returns the Applications in some workspaces' environments, and the Repositories that
// were derived there.
func (r *applications) of(ctx context.Context, workspaces ...string) (requests []reconcile.Request) {
	for _, name := range workspaces {
		workspace, class, err := team(ctx, r.client, name)
		if logFailure(ctx, err); workspace == nil {
			continue
		}
		// If they cannot be worked out, the Workspace says so.
		environments, _ := plan.Environments(workspace, class)
		for _, environment := range environments {
			requests = append(requests, r.in(ctx, plan.NamespaceName(name, environment.Name))...)
		}
	}
	return requests
}

func (r *applications) in(ctx context.Context, namespace string) (requests []reconcile.Request) {
	if version, _ := r.kind.Version(ctx); version == "" || !r.cached(namespace) {
		return nil
	}
	var sources application.ApplicationList
	var derived v1alpha1.RepositoryList
	logFailure(ctx, r.client.List(ctx, &sources, client.InNamespace(namespace)))
	logFailure(ctx, r.client.List(ctx, &derived, client.InNamespace(namespace)))
	for _, item := range sources.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&item)})
	}
	for _, item := range derived.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&item)})
	}
	return requests
}

// cached reports whether --namespace lets us see a namespace's Applications.
func (r *applications) cached(namespace string) bool {
	return len(r.manager.Options.Namespaces) == 0 || slices.Contains(r.manager.Options.Namespaces, namespace)
}

func (r *applications) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if version, err := r.kind.Version(ctx); version == "" || err != nil || !r.cached(request.Namespace) {
		return reconcile.Result{}, err
	}
	workspace, err := r.workspaceOf(ctx, request.Namespace)
	if workspace == nil {
		return reconcile.Result{}, err
	}
	existing, err := find[v1alpha1.Repository](ctx, r.client, request.NamespacedName)
	// One that a person wrote takes the place of ours.
	if err != nil || existing != nil && (!repository.Derived(existing) || existing.DeletionTimestamp != nil || scope.Paused(existing)) {
		return reconcile.Result{}, err
	}
	source, err := find[application.Application](ctx, r.client, request.NamespacedName)
	switch {
	case err != nil:
	case source != nil:
		err = r.derive(ctx, workspace, source)
	case existing != nil:
		err = r.prune(ctx, existing)
	}
	return reconcile.Result{}, err
}

// workspaceOf returns the Workspace that has a namespace as an environment, if that is
// one to work on now.
func (r *applications) workspaceOf(ctx context.Context, name string) (*v1alpha1.Workspace, error) {
	workspace, class, err := team(ctx, r.client, plan.Claimant(name))
	if workspace == nil || class == nil || class.Spec.Git == nil ||
		workspace.DeletionTimestamp != nil || !r.manager.Serves(workspace) || scope.Paused(workspace) {
		return nil, err
	}
	environments, _ := plan.Environments(workspace, class)
	namespace, err := part.Find[corev1.Namespace](ctx, r.client, name)
	if repository.Position(workspace, environments, namespace) < 0 || namespace.DeletionTimestamp != nil {
		return nil, err
	}
	return workspace, nil
}

func (r *applications) derive(ctx context.Context, workspace *v1alpha1.Workspace, source *application.Application) error {
	if source.DeletionTimestamp != nil || scope.Paused(source) || repository.FromApplication(workspace, source, "") == nil {
		return nil
	}
	crd, err := r.kind.Installed(ctx)
	if crd == "" {
		return err
	}
	_, err = r.manager.Applier.Apply(ctx, apply.Set{Objects: apply.Objects(repository.FromApplication(workspace, source, crd)), Owns: isDerived})
	return err
}

// prune deletes a Repository whose Application somebody deleted.
func (r *applications) prune(ctx context.Context, derived *v1alpha1.Repository) error {
	if live, err := find[application.Application](ctx, r.manager.GetAPIReader(), client.ObjectKeyFromObject(derived)); live != nil || err != nil {
		return err
	}
	if crd, err := r.kind.Installed(ctx); err != nil || string(crd) != derived.Annotations[v1alpha1.FromApplicationAnnotation] {
		return err
	}
	_, err := r.manager.Applier.Apply(ctx, apply.Set{Existing: []client.Object{derived}, Owns: isDerived})
	return err
}

func isDerived(live client.Object) bool { return repository.Derived(live) }

// find returns the object of that key, or nil.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object); err != nil {
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading %s: %w", key, err)
		}
		return nil, nil
	}
	return object, nil
}
