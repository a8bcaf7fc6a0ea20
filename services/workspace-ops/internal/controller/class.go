package controller

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/registry"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// classes reports whether each WorkspaceClass's credentials work.
type classes struct {
	manager  *manager.Manager
	servers  *servers.Pool
	registry *registry.Registry
	poll     time.Duration
}

func (r *classes) setup() error {
	usersOf := func(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
		for _, name := range r.servers.ClassesUsing(ctx, secret) {
			requests = append(requests, requestFor(name))
		}
		return requests
	}
	// Shards share classes, so manager.Reconciler's filter does not fit. Ignoring the
	// status keeps two shards that see a server differently from answering each other.
	return r.manager.NewController("workspaceclass").
		For(&v1alpha1.WorkspaceClass{}, builder.WithPredicates(part.Edited)).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(usersOf)).
		Complete(reconcile.AsReconciler(r.manager.GetClient(), r))
}

func (r *classes) Reconcile(ctx context.Context, class *v1alpha1.WorkspaceClass) (reconcile.Result, error) {
	if _, sharded := class.Labels[manager.ShardLabel]; sharded && !r.manager.Serves(class) || scope.Paused(class) {
		return reconcile.Result{}, nil
	}
	s := scope.New(r.manager.GetClient(), class)
	return s.Report(ctx, r.check(ctx, s, class))
}

func (r *classes) check(ctx context.Context, s *scope.Scope, class *v1alpha1.WorkspaceClass) error {
	if errs := plan.ValidateEnvironments(class.Spec.Environments); len(errs) > 0 {
		return condition.Invalid("InvalidSpec", "%s", errs[0])
	}
	if err := admit.SoleKubeSphere(class, part.List(ctx, r.manager.GetClient(), &v1alpha1.WorkspaceClassList{}).Items); err != nil {
		s.WakeAfter(r.poll)
		return condition.Invalid("InvalidSpec", "%s", err)
	}
	if class.Spec.Git == nil && class.Spec.Registry == nil {
		s.SetConditions(condition.True(condition.Ready, "NoServers", ""))
		return nil
	}
	s.WakeAfter(r.poll)
	onGit, gitErr := r.servers.Check(ctx, class)
	onRegistry, registryErr := r.registry.Check(ctx, class)
	if err := errors.Join(gitErr, registryErr); err != nil {
		return err
	}
	s.SetConditions(condition.True(condition.Ready, "SignedIn", "%s", strings.Trim(onGit+"; "+onRegistry, "; ")))
	return nil
}
