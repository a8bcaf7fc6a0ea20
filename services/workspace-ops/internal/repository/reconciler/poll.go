package reconciler

import (
	"context"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/repository"
	"quintet.dev/shared/condition"
)

func (r *repositories) pollClass(ctx context.Context, class *v1alpha1.WorkspaceClass, q part.Queue) {
	for _, workspace := range workspacesOf(ctx, r.client, class.Name) {
		r.poll(ctx, workspace, q)
	}
}

// poll finds with one paged list which of a workspace's repositories need a pass.
func (r *repositories) poll(ctx context.Context, workspace string, q part.Queue) {
	var listed []git.Repository
	read := false
	for _, request := range r.claimsOn(ctx, workspace) {
		p, err := r.observe(ctx, request)
		if logFailure(ctx, err); err != nil || len(p.claims.Asking) == 0 {
			continue
		}
		if !r.manager.Serves(p.workspace) || p.class == nil || p.class.Spec.Git == nil || p.workspace.Status.Git == nil {
			return
		}
		if !read {
			// If the list fails, nothing is in it: each Repository then looks, and says why.
			if provider, err := r.servers.Connect(ctx, p.class); err == nil {
				listed, _ = provider.Repositories(ctx, p.workspace.Status.Git.Path)
			}
			read = true
		}
		if !slices.ContainsFunc(listed, p.settledOn) {
			q.Add(request)
		}
	}
}

// settledOn reports whether this is the pass's repository, and a pass would change nothing.
// No list has the grants, so one with maintainers always needs a pass.
func (p *pass) settledOn(found git.Repository) bool {
	asking := p.claims.Asking[0]
	if found.Name != p.name || len(asking.Spec.Maintainers) > 0 || !condition.IsTrue(asking, condition.Ready) {
		return false
	}
	record := p.claims.Record()
	wanted, err := repository.Want(asking, p.class, found.Group)
	_, changed := repository.Settings(wanted, found, record.Created())
	return err == nil && !changed && record.Concerns(&found) && repository.Unusable(found) == nil
}
