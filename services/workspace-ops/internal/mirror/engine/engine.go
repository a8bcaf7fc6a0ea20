// Package engine observes a workspace's environments, and carries out what package
// mirror plans for one of them.
package engine

// +kubebuilder:rbac:groups="",resources=secrets;configmaps;services;persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=list;watch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=app.k8s.io,resources=applications,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=applications.app.k8s.io,verbs=get;list;watch

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// maxBlocked is the schema's limit on status.blocked.
const maxBlocked = 100

// Engine fills each Environment from the others. It is one controller for all kinds,
// so that one pass writes an Environment's whole status.
type Engine struct {
	// FieldManager is the name that the manager's applier writes under.
	FieldManager string

	manager    *manager.Manager
	client     client.Client
	controller controller.Controller
	kinds      []kind
	gaps       gaps
}

type kind struct {
	mirror.Rules
	// optional is set for a kind whose CRD may be missing.
	optional *manager.Optional
}

// Reconcile makes one environment's copies so.
func (r *Engine) Reconcile(ctx context.Context, environment *v1alpha1.Environment) (reconcile.Result, error) {
	s := scope.New(r.client, environment)
	workspace, err := part.Find[v1alpha1.Workspace](ctx, r.client, plan.Claimant(environment.Namespace))
	var class *v1alpha1.WorkspaceClass
	if workspace != nil {
		class, err = part.Find[v1alpha1.WorkspaceClass](ctx, r.client, workspace.Spec.ClassName)
	}
	if err != nil {
		return s.Report(ctx, err)
	}
	if workspace != nil && (scope.Paused(workspace) || !r.manager.Serves(workspace)) {
		return reconcile.Result{}, nil
	}
	status := &environment.Status
	status.Upstream, status.Sync, status.Blocked = "", "", nil
	kinds, err := r.served(ctx)
	if err != nil {
		return s.Report(ctx, err)
	}
	chain, err := r.observe(ctx, workspace, class, environment, kinds)
	if err != nil {
		return s.Report(ctx, err)
	}

	next := mirror.Plan(chain, environment.Spec.Overrides, kinds)
	failures := errors.Join(r.writeCopies(ctx, chain, &next), r.store(ctx, next.Store))
	if len(next.Prune)+len(next.Release) > 0 {
		err := r.confirm(ctx, workspace, class, chain)
		if err == nil {
			err = r.retire(ctx, chain, next)
		}
		failures = errors.Join(failures, err)
	}

	status.Upstream, status.Sync = chain.Source()
	status.Apps, status.CopiedOnce = next.Apps, sets.List(next.CopiedOnce)
	status.Blocked = next.Blocked[:min(len(next.Blocked), maxBlocked)]
	if err := errors.Join(next.Problem, next.Blocker(), failures); err != nil {
		return s.Report(ctx, err)
	}
	s.SetConditions(chain.Ready())
	return s.Report(ctx, nil)
}

// served returns the rules of the kinds that the cluster has now.
func (r *Engine) served(ctx context.Context) ([]mirror.Rules, error) {
	var kinds []mirror.Rules
	for _, kind := range r.kinds {
		if kind.optional != nil {
			if version, err := kind.optional.Version(ctx); err != nil {
				return nil, err
			} else if version == "" {
				continue
			}
		}
		kinds = append(kinds, kind.Rules)
	}
	return kinds, nil
}
