package controller

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/grant"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

func (r *workspaces) newPass(ctx context.Context, s *scope.Scope, workspace *v1alpha1.Workspace) (*part.Pass, error) {
	class, err := part.Find[v1alpha1.WorkspaceClass](ctx, r.client, workspace.Spec.ClassName)
	return &part.Pass{
		Scope: s, Workspace: workspace, Class: class,
		Living:  func(ctx context.Context) (plan.Living, error) { return r.living(ctx, workspace) },
		Confirm: func(ctx context.Context) error { return part.Confirm(ctx, r.manager.GetAPIReader(), workspace, class) },
	}, err
}

// provide does all that needs only Kubernetes first, and stores the news of each part
// before it turns to the next server, which may hang.
func (r *workspaces) provide(ctx context.Context, pass *part.Pass) error {
	s, workspace := pass.Scope, pass.Workspace
	err := s.Patch(ctx, func() {
		metav1.SetMetaDataAnnotation(&workspace.ObjectMeta, v1alpha1.IDAnnotation, plan.ID(workspace))
		controllerutil.AddFinalizer(workspace, v1alpha1.WorkspaceFinalizer)
	})
	if err != nil {
		return err
	}

	var namespacesErr error
	if pass.Environments, namespacesErr = plan.Environments(workspace, pass.Class); namespacesErr == nil {
		namespacesErr = r.syncNamespaces(ctx, pass)
	}
	reportPart(s, v1alpha1.NamespacesReadyCondition, "Provisioned", namespacesErr)
	var round *grant.Round
	if r.manager.Runs("member") {
		round, err = r.granter.Begin(ctx, pass)
	} else {
		s.RemoveConditions(v1alpha1.AccessReadyCondition)
		err = s.Save(ctx)
	}
	if err != nil {
		return errors.Join(namespacesErr, err)
	}

	groupErr := r.provideGroup(ctx, pass)
	if round != nil {
		round.SyncGit(ctx, groupErr)
	}
	if pass.Class != nil && pass.Class.Spec.Registry != nil {
		if err := s.Save(ctx); err != nil {
			return errors.Join(namespacesErr, groupErr, err)
		}
	}

	registryErr, accessErr := r.provideProject(ctx, pass), error(nil)
	if round != nil {
		round.SyncRegistry(ctx, registryErr)
		outcome := round.End()
		accessErr = reportAccess(pass, outcome)
		if outcome.Rotate && registryErr == nil {
			if registryErr = s.Save(ctx); registryErr == nil {
				registryErr = r.provideProject(ctx, pass)
			}
		}
	}

	if err := errors.Join(namespacesErr, groupErr, registryErr, accessErr); err != nil {
		return err
	}
	s.SetConditions(condition.True(condition.Ready, "Provisioned", ""))
	return nil
}

func (r *workspaces) provideGroup(ctx context.Context, pass *part.Pass) (err error) {
	reason := "NotConfigured"
	if pass.Class == nil {
		err = plan.ClassNotFound(pass.Workspace)
	} else if pass.Class.Spec.Git != nil {
		reason, err = "Provisioned", r.syncGroup(ctx, pass.Scope, pass.Workspace, pass.Class)
	}
	reportPart(pass.Scope, v1alpha1.GitReadyCondition, reason, err)
	return err
}

func (r *workspaces) provideProject(ctx context.Context, pass *part.Pass) (err error) {
	reason := "NotConfigured"
	if pass.Class == nil {
		err = plan.ClassNotFound(pass.Workspace)
	} else if err = r.registry.Provide(ctx, pass); pass.Class.Spec.Registry != nil {
		reason = "Provisioned"
	}
	reportPart(pass.Scope, v1alpha1.RegistryReadyCondition, reason, err)
	if err == nil {
		pass.Scope.SetConditions(condition.True(v1alpha1.RegistryReadyCondition, reason, "%s", plan.ProjectNote(pass.Workspace, pass.Class)))
	}
	return err
}

// provideAccess is the pass of a process that runs member without workspace. It keeps
// the members of what exists in step, and makes nothing else.
func (r *workspaces) provideAccess(ctx context.Context, pass *part.Pass) error {
	workspace := pass.Workspace
	if workspace.DeletionTimestamp != nil {
		return condition.Waiting("Deleting", "only the controller workspace lets a Workspace go; add it to --controllers")
	}
	var environmentsErr error
	if pass.Environments, environmentsErr = plan.Environments(workspace, pass.Class); environmentsErr == nil {
		seen, err := r.observeNamespaces(ctx, workspace, pass.Environments)
		if err != nil {
			return err
		}
		for _, recorded := range workspace.Status.Environments {
			if live := seen.Namespaces[recorded.Namespace]; plan.Owns(workspace, live) && live.DeletionTimestamp == nil {
				pass.Namespaces = append(pass.Namespaces, live.Name)
			}
		}
	}
	outcome, err := r.syncAccess(ctx, pass)
	if err == nil {
		err = reportAccess(pass, outcome)
	}
	if err := errors.Join(environmentsErr, err); err != nil {
		return err
	}
	var others []metav1.Condition
	for _, name := range []string{v1alpha1.NamespacesReadyCondition, v1alpha1.GitReadyCondition, v1alpha1.RegistryReadyCondition} {
		if known := condition.Get(workspace, name); known != nil {
			others = append(others, *known)
		}
	}
	pass.Scope.SetConditions(condition.Summarize("Provisioned", others...))
	return nil
}

func (r *workspaces) syncAccess(ctx context.Context, pass *part.Pass) (grant.Outcome, error) {
	round, err := r.granter.Begin(ctx, pass)
	if err != nil {
		return grant.Outcome{}, err
	}
	round.SyncGit(ctx, nil)
	round.SyncRegistry(ctx, nil)
	return round.End(), nil
}

// finalize revokes whatever --controllers says: no record of the grants outlives it.
func (r *workspaces) finalize(ctx context.Context, pass *part.Pass) error {
	s := pass.Scope
	uninstalling, err := part.Uninstalling(ctx, r.manager.GetAPIReader(), "workspaces")
	if err != nil {
		return err
	}
	if !uninstalling {
		namespacesErr := r.syncNamespaces(ctx, pass)
		reportPart(s, v1alpha1.NamespacesReadyCondition, "Released", namespacesErr)
		outcome, err := r.syncAccess(ctx, pass)
		if err != nil {
			return errors.Join(namespacesErr, err)
		}
		reportPart(s, v1alpha1.AccessReadyCondition, "Released", outcome.Err)
		groupErr := r.deleteGroup(ctx, pass.Workspace)
		reportPart(s, v1alpha1.GitReadyCondition, "Released", groupErr)
		// Releasing the project ends our hold on it, which revoking its members needs.
		var registryErr error
		if !grant.OwesRegistry(pass.Workspace) {
			registryErr = r.registry.Release(ctx, pass)
			reportPart(s, v1alpha1.RegistryReadyCondition, "Released", registryErr)
		}
		// The servers come first: namespaces go by themselves, but a server may need a person.
		if err := errors.Join(groupErr, registryErr, outcome.Err, namespacesErr); err != nil {
			return err
		}
	}
	return s.RemoveFinalizer(ctx, v1alpha1.WorkspaceFinalizer)
}

// reportAccess sets AccessReady, and returns what holds back Ready.
func reportAccess(pass *part.Pass, outcome grant.Outcome) error {
	reason := "Granted"
	if len(pass.Workspace.Spec.Members) == 0 {
		reason = "NotConfigured"
	}
	reportPart(pass.Scope, v1alpha1.AccessReadyCondition, reason, cmp.Or(outcome.Err, outcome.Notice))
	return outcome.Err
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
