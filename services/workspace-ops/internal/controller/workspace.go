package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/unbuilt"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// workspaces gives each Workspace its namespaces and its Git group.
type workspaces struct {
	manager *manager.Manager
	client  client.Client
	servers *servers.Pool
}

// SetupWorkspaces adds the controllers of Workspaces and their classes, which
// read the Git servers again at every poll.
func SetupWorkspaces(m *manager.Manager, poll time.Duration) error {
	pool := servers.New(m.GetClient(), m.Options.ServiceNamespace)
	if err := (&classes{manager: m, servers: pool, poll: poll}).setup(); err != nil {
		return err
	}
	r := &workspaces{manager: m, client: m.GetClient(), servers: pool}
	on := handler.EnqueueRequestsFromMapFunc
	return m.NewController("workspace").
		For(&v1alpha1.Workspace{}).
		Watches(&v1alpha1.WorkspaceClass{}, on(func(ctx context.Context, class client.Object) []reconcile.Request {
			return r.ofClasses(ctx, class.GetName())
		})).
		Watches(&corev1.Secret{}, on(func(ctx context.Context, secret client.Object) []reconcile.Request {
			return r.ofClasses(ctx, pool.ClassesUsing(ctx, secret)...)
		})).
		Watches(&corev1.Namespace{}, on(func(_ context.Context, namespace client.Object) []reconcile.Request {
			return []reconcile.Request{requestFor(plan.Claimant(namespace.GetName()))}
		})).
		Watches(&v1alpha1.Environment{}, on(func(_ context.Context, environment client.Object) []reconcile.Request {
			return []reconcile.Request{requestFor(plan.Claimant(environment.GetNamespace()))}
		}), builder.WithPredicates(edited)).
		WatchesRawSource(r.pollEvery(poll)).
		Complete(manager.Reconciler(m, r))
}

func (r *workspaces) ofClasses(ctx context.Context, names ...string) (requests []reconcile.Request) {
	for _, name := range names {
		for _, workspace := range workspacesOf(ctx, r.client, name) {
			requests = append(requests, requestFor(workspace.Name))
		}
	}
	return requests
}

func (r *workspaces) Reconcile(ctx context.Context, workspace *v1alpha1.Workspace) (reconcile.Result, error) {
	s := scope.New(r.client, workspace)
	switch {
	case workspace.DeletionTimestamp == nil:
		return s.Report(ctx, r.provide(ctx, s, workspace))
	case controllerutil.ContainsFinalizer(workspace, v1alpha1.WorkspaceFinalizer):
		return s.Report(ctx, r.finalize(ctx, s, workspace))
	}
	return reconcile.Result{}, nil
}

func (r *workspaces) provide(ctx context.Context, s *scope.Scope, workspace *v1alpha1.Workspace) error {
	err := s.Patch(ctx, func() {
		metav1.SetMetaDataAnnotation(&workspace.ObjectMeta, v1alpha1.IDAnnotation, plan.ID(workspace))
		controllerutil.AddFinalizer(workspace, v1alpha1.WorkspaceFinalizer)
	})
	if err != nil {
		return err
	}
	class, err := find[v1alpha1.WorkspaceClass](ctx, r.client, workspace.Spec.ClassName)
	if err != nil {
		return err
	}
	s.SetConditions(unbuilt.Conditions(workspace, class)...)

	environments, namespacesErr := plan.Environments(workspace, class)
	if namespacesErr == nil {
		namespacesErr = r.syncNamespaces(ctx, s, workspace, class, environments)
	}
	reportPart(s, v1alpha1.NamespacesReadyCondition, "Provisioned", namespacesErr)
	// A Git server that hangs must not delay even the news of the namespaces.
	if err := s.Save(ctx); err != nil {
		return errors.Join(namespacesErr, err)
	}

	reason, groupErr := "NotConfigured", error(nil)
	if class == nil {
		groupErr = plan.ClassNotFound(workspace)
	} else if class.Spec.Git != nil {
		reason, groupErr = "Provisioned", r.syncGroup(ctx, s, workspace, class)
	}
	reportPart(s, v1alpha1.GitReadyCondition, reason, groupErr)

	if err := errors.Join(namespacesErr, groupErr); err != nil {
		return err
	}
	s.SetConditions(condition.True(condition.Ready, "Provisioned", ""))
	return nil
}

func (r *workspaces) finalize(ctx context.Context, s *scope.Scope, workspace *v1alpha1.Workspace) error {
	uninstalling, err := r.uninstalling(ctx)
	if err != nil {
		return err
	}
	if !uninstalling {
		namespacesErr := r.syncNamespaces(ctx, s, workspace, nil, nil)
		reportPart(s, v1alpha1.NamespacesReadyCondition, "Released", namespacesErr)
		groupErr := r.deleteGroup(ctx, workspace)
		reportPart(s, v1alpha1.GitReadyCondition, "Released", groupErr)
		// Git comes first: namespaces go by themselves, but a server may need a person.
		if err := errors.Join(groupErr, namespacesErr); err != nil {
			return err
		}
	}
	return s.RemoveFinalizer(ctx, v1alpha1.WorkspaceFinalizer)
}

// uninstalling reports whether the Workspace CRD is being deleted. That deletes
// every Workspace, but it is nobody's order to delete every team's data.
func (r *workspaces) uninstalling(ctx context.Context) (bool, error) {
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	if err := r.manager.GetAPIReader().Get(ctx, client.ObjectKey{Name: "workspaces." + v1alpha1.GroupVersion.Group}, crd); err != nil {
		return false, fmt.Errorf("reading the Workspace CRD: %w", err)
	}
	return crd.DeletionTimestamp != nil, nil
}

// living asks the API server, since a Workspace that the cache has yet to see
// must not have its things adopted.
func (r *workspaces) living(ctx context.Context, adopter *v1alpha1.Workspace) (plan.Living, error) {
	ids := plan.Living{}
	if len(adopter.Spec.Adopt) == 0 {
		return ids, nil
	}
	var all v1alpha1.WorkspaceList
	if err := r.manager.GetAPIReader().List(ctx, &all); err != nil {
		return nil, fmt.Errorf("listing Workspaces: %w", err)
	}
	for _, workspace := range all.Items {
		ids.Insert(plan.ID(&workspace))
	}
	return ids, nil
}

// reportPart sets the condition of one part of a workspace from how it went.
func reportPart(s *scope.Scope, conditionType, reason string, err error) {
	switch problem := condition.AsProblem(err); {
	case err == nil:
		s.SetConditions(condition.True(conditionType, reason, ""))
	case problem != nil:
		s.SetConditions(problem.Condition(conditionType))
	case !apierrors.IsConflict(err):
		s.SetConditions(condition.False(conditionType, scope.ReasonCallFailed, "%s", err))
	}
}
