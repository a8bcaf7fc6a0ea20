package controller

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// poll finds with one paged list the workspaces of a class that need a pass, so those at
// rest cost no call of their own.
func (r *workspaces) poll(ctx context.Context, class *v1alpha1.WorkspaceClass, q part.Queue) {
	served := slices.DeleteFunc(part.WorkspacesOf(ctx, r.client, class.Name), func(w v1alpha1.Workspace) bool { return !r.manager.Serves(&w) })
	if len(served) == 0 {
		return
	}
	// If the list fails, no group is in it: every workspace then looks, and says why.
	var groups []git.Group
	if provider, err := r.servers.Connect(ctx, class); err == nil {
		groups, _ = provider.Groups(ctx)
	}
	listed := sets.New[git.Group]()
	for _, group := range groups {
		if !group.Deleting {
			listed.Insert(group.Settings())
		}
	}
	for _, workspace := range served {
		wanted, _, err := plan.WantedGroup(&workspace, class.Spec.Git)
		if record := workspace.Status.Git; record != nil {
			wanted.Path = record.Path
		}
		// No list has the members of all groups, so a workspace with any reads its own.
		if err == nil && (!listed.Has(wanted) || len(workspace.Status.Members) > 0 || !condition.IsTrue(&workspace, v1alpha1.GitReadyCondition)) {
			q.Add(requestFor(workspace.Name))
		}
	}
}
