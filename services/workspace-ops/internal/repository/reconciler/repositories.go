package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/repository"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// repositories gives the Repositories of one name in one workspace their repository.
type repositories struct {
	manager *manager.Manager
	client  client.Client
	servers *servers.Pool
}

// pass is one look at the Repositories that share a repository.
type pass struct {
	*repositories
	name      string
	workspace *v1alpha1.Workspace
	class     *v1alpha1.WorkspaceClass
	// environments is empty if unlisted says why they cannot be worked out.
	environments v1alpha1.EnvironmentTemplates
	unlisted     error
	claims       repository.Claims
	scopes       map[*v1alpha1.Repository]*scope.Scope
	// problems are those that leave nothing for us to do, and so hold up no deletion.
	problems []error
}

func (r *repositories) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p, err := r.observe(ctx, request)
	if err != nil {
		return reconcile.Result{}, err
	}
	if p.workspace != nil && (!r.manager.Serves(p.workspace) || scope.Paused(p.workspace)) {
		return reconcile.Result{}, nil
	}
	return p.report(ctx, p.apply(ctx))
}

func (r *repositories) observe(ctx context.Context, request reconcile.Request) (*pass, error) {
	var list v1alpha1.RepositoryList
	if err := r.client.List(ctx, &list, client.MatchingFields{byClaim: request.String()}); err != nil {
		return nil, fmt.Errorf("listing Repositories: %w", err)
	}
	p := &pass{repositories: r, name: request.Name, scopes: map[*v1alpha1.Repository]*scope.Scope{}}
	var err error
	if p.workspace, p.class, err = team(ctx, r.client, request.Namespace); err != nil {
		return nil, err
	}
	if p.workspace != nil {
		p.environments, p.unlisted = plan.Environments(p.workspace, p.class)
	}
	var namesakes []*v1alpha1.Repository
	namespaces := map[string]*corev1.Namespace{}
	for i := range list.Items {
		namesake := &list.Items[i]
		if namespaces[namesake.Namespace], err = part.Find[corev1.Namespace](ctx, r.client, namesake.Namespace); err != nil {
			return nil, err
		}
		namesakes, p.scopes[namesake] = append(namesakes, namesake), scope.New(r.client, namesake)
	}
	p.claims = repository.Sort(p.workspace, p.environments, namespaces, namesakes)
	return p, nil
}

// apply returns nil once the server and the record are as the claims ask.
func (p *pass) apply(ctx context.Context) error {
	holders := p.claims.Holders()
	if i := slices.IndexFunc(holders, func(r *v1alpha1.Repository) bool { return scope.Paused(r) }); i >= 0 {
		return condition.Waiting("Paused", "Repository %s, which shares the repository, is paused; remove its annotation %s",
			client.ObjectKeyFromObject(holders[i]), scope.PausedAnnotation)
	}
	if !p.claims.NeedsServer() {
		return nil
	}
	if p.unlisted != nil {
		return p.unlisted
	}
	for _, asking := range p.claims.Asking {
		if err := p.scopes[asking].AddFinalizer(ctx, v1alpha1.RepositoryFinalizer); err != nil {
			return err
		}
	}
	if len(p.claims.Asking) == 0 {
		if uninstalling, err := part.Uninstalling(ctx, p.manager.GetAPIReader(), "repositories"); uninstalling || err != nil {
			return err
		}
	}
	return p.sync(ctx)
}

// store puts the record on every holder.
func (p *pass) store(ctx context.Context, record repository.Record) error {
	p.note(record)
	for _, holder := range p.claims.Holders() {
		if err := p.scopes[holder].Save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// note is like store, but leaves the writing to the end of the pass.
func (p *pass) note(record repository.Record) {
	for _, holder := range p.claims.Holders() {
		holder.Status.Git, holder.Status.Maintainers = record.Git, record.Maintainers
	}
}

// report writes each Repository's status, and lets those go that are being deleted.
func (p *pass) report(ctx context.Context, outcome error) (result reconcile.Result, err error) {
	finish := func(r *v1alpha1.Repository, outcome error) {
		if scope.Paused(r) {
			return
		}
		if r.DeletionTimestamp != nil {
			outcome = p.release(ctx, r, outcome)
		}
		own, failure := p.scopes[r].Report(ctx, outcome)
		if err = errors.Join(err, failure); own.RequeueAfter > 0 && (result.IsZero() || own.RequeueAfter < result.RequeueAfter) {
			result = own
		}
	}
	// Those that stay must hold the record before any other lets go of it.
	going := outcome
	if outcome == nil && len(p.claims.Holders()) > len(p.claims.Asking) {
		going = p.store(ctx, p.claims.Record())
	}
	for i, r := range p.claims.Asking {
		if outcome == nil && len(p.problems) == 0 {
			p.scopes[r].SetConditions(p.ready(i))
		}
		finish(r, errors.Join(outcome, errors.Join(p.problems...)))
	}
	// The earliest goes last, so that its policy holds if this pass is cut short.
	for _, r := range slices.Backward(p.claims.Leaving) {
		finish(r, going)
	}
	for _, r := range p.claims.Dropped {
		if r.DeletionTimestamp != nil {
			finish(r, going)
		} else {
			finish(r, errors.Join(p.unlisted, repository.NotAnEnvironment(r.Namespace), going))
		}
	}
	for _, r := range p.claims.Strangers {
		switch {
		case r.DeletionTimestamp != nil:
			finish(r, nil)
		// With no Workspace to say whose it is, a Repository's own shard label does.
		case p.workspace != nil || slices.Contains([]string{"", r.Labels[manager.ShardLabel]}, p.manager.Options.WatchFilter) ||
			controllerutil.ContainsFinalizer(r, v1alpha1.RepositoryFinalizer):
			finish(r, repository.NotAnEnvironment(r.Namespace))
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

func (p *pass) ready(position int) metav1.Condition {
	if position == 0 {
		return condition.True(condition.Ready, "Provisioned", "")
	}
	return condition.True(condition.Ready, "Shared", "the spec of Repository %s holds, since its environment is earlier",
		client.ObjectKeyFromObject(p.claims.Asking[0]))
}

// release removes the finalizer unless something stands in the way, which it then returns.
func (p *pass) release(ctx context.Context, r *v1alpha1.Repository, obstacle error) error {
	if obstacle != nil && !repository.Abandoned(r) {
		// Deleting the CRDs must neither hang on a server, nor on a class that went with them.
		if uninstalling, err := part.Uninstalling(ctx, p.manager.GetAPIReader(), "repositories"); !uninstalling {
			if condition.AsProblem(obstacle) != nil {
				obstacle = fmt.Errorf("%w; to leave the repository and its grants as they are, annotate this Repository %s=true",
					obstacle, v1alpha1.AbandonAnnotation)
			}
			return errors.Join(obstacle, err)
		}
	}
	return p.scopes[r].RemoveFinalizer(ctx, v1alpha1.RepositoryFinalizer)
}

// confirm returns a conflict unless the API server has what the pass was planned from, and
// no further namesake. It comes before every write to the Git server.
func (p *pass) confirm(ctx context.Context) error {
	live := p.manager.GetAPIReader()
	if err := part.Confirm(ctx, live, p.workspace, p.class); err != nil {
		return err
	}
	for _, environment := range p.environments {
		var now v1alpha1.Repository
		key := client.ObjectKey{Namespace: plan.NamespaceName(p.workspace.Name, environment.Name), Name: p.name}
		if err := live.Get(ctx, key, &now); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading Repository %s: %w", key, err)
		}
		seen := ""
		for namesake := range p.scopes {
			if namesake.Namespace == key.Namespace {
				seen = namesake.ResourceVersion
			}
		}
		if now.ResourceVersion != seen {
			return apierrors.NewConflict(v1alpha1.GroupVersion.WithResource("repositories").GroupResource(), key.String(),
				errors.New("it has changed since it was planned for"))
		}
	}
	return nil
}
