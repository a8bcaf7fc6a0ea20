package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// syncGroup makes the workspace's group so, on the server of a class that has one.
func (r *workspaces) syncGroup(ctx context.Context, s *scope.Scope, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) error {
	server := class.Spec.Git
	wanted, _, err := plan.WantedGroup(workspace, server)
	if err != nil {
		return err
	}
	provider, err := r.servers.Connect(ctx, class)
	if err != nil {
		return err
	}
	found, err := locateGroup(ctx, provider, workspace, wanted.Path)
	if err != nil {
		return r.servers.Explain(server, "reading group "+wanted.Path, err)
	}
	if found != nil {
		wanted.Path = found.Path
	}
	var living plan.Living
	if found != nil && !plan.OwnsGroup(workspace, found) {
		if living, err = r.living(ctx, workspace); err != nil {
			return err
		}
	}

	action, err := plan.Group(workspace, wanted, found, living)
	if err != nil {
		workspace.Status.Git = nil
		return err
	}
	workspace.Status.Git = plan.GroupRecord(server, wanted)
	if found != nil && kubesphere.InheritsGroup(workspace, found.ID) {
		workspace.Status.Git.ID = found.ID
	}
	if action == plan.KeepGroup {
		return nil
	}

	if err := s.Save(ctx); err != nil {
		return err
	}
	doing, write := "creating", provider.CreateGroup
	if action == plan.UpdateGroup {
		doing, write = "updating", provider.UpdateGroup
	}
	if err := write(ctx, wanted); err != nil {
		return r.servers.Explain(server, doing+" group "+wanted.Path, err)
	}
	log.FromContext(ctx).Info("Wrote a Git group", "action", doing, "url", workspace.Status.Git.URL)
	return nil
}

// locateGroup returns the workspace's group where it is on record, or else whatever is at
// the wanted path. So a new parentGroup does not strand a team's repositories and grants.
func locateGroup(ctx context.Context, provider git.Provider, workspace *v1alpha1.Workspace, wanted string) (*git.Group, error) {
	if record := workspace.Status.Git; record != nil && record.Path != wanted {
		if found, err := provider.Group(ctx, record.Path); err != nil || plan.OwnsGroup(workspace, found) {
			return found, err
		}
	}
	return provider.Group(ctx, wanted)
}

// deleteGroup carries out deletionPolicy.git.
func (r *workspaces) deleteGroup(ctx context.Context, workspace *v1alpha1.Workspace) error {
	if !plan.DeletesGroup(workspace) {
		return nil
	}
	err := r.deleteIfMarked(ctx, workspace)
	if problem := condition.AsProblem(err); problem != nil {
		problem.Message += "; to leave the group behind instead, annotate this Workspace " + v1alpha1.AbandonAnnotation + "=true"
	} else if err == nil {
		workspace.Status.Git = nil
	}
	return err
}

func (r *workspaces) deleteIfMarked(ctx context.Context, workspace *v1alpha1.Workspace) error {
	record := workspace.Status.Git
	class, err := part.Find[v1alpha1.WorkspaceClass](ctx, r.client, workspace.Spec.ClassName)
	if err != nil {
		return err
	}
	if class == nil || class.Spec.Git == nil {
		return condition.Invalid("ClassNotFound",
			"cannot delete %s without WorkspaceClass %s and its spec.git; restore them", record.URL, workspace.Spec.ClassName)
	}
	provider, err := r.servers.Connect(ctx, class)
	if err != nil {
		return err
	}
	found, err := provider.Group(ctx, record.Path)
	if err == nil && plan.OwnsGroup(workspace, found) {
		if err := part.Confirm(ctx, r.manager.GetAPIReader(), workspace, class); err != nil {
			return err
		}
		log.FromContext(ctx).Info("Deleting a Git group", "url", record.URL)
		err = provider.DeleteGroup(ctx, record.Path)
	}
	return r.servers.Explain(class.Spec.Git, "deleting group "+record.Path, err)
}
