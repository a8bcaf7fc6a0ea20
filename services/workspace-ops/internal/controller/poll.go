package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// pollEvery stands in for the watch that Git servers lack. One paged list per class
// finds the workspaces that need a pass, so those at rest cost no call of their own.
func (r *workspaces) pollEvery(interval time.Duration) source.Source {
	return source.Func(func(ctx context.Context, q queue) error {
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(interval):
				}
				var polls sync.WaitGroup
				for _, class := range list(ctx, r.client, &v1alpha1.WorkspaceClassList{}).Items {
					if class.Spec.Git != nil {
						polls.Go(func() { r.poll(ctx, &class, q) })
					}
				}
				polls.Wait()
			}
		}()
		return nil
	})
}

func (r *workspaces) poll(ctx context.Context, class *v1alpha1.WorkspaceClass, q queue) {
	served := slices.DeleteFunc(workspacesOf(ctx, r.client, class.Name), func(w v1alpha1.Workspace) bool { return !r.manager.Serves(&w) })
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
