package controller

import (
	"context"
	"errors"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

const (
	// claimantIndex finds the Environments that may be a workspace's.
	claimantIndex = "claimant"
	// maxBlocked is the schema's limit on status.blocked.
	maxBlocked = 100
)

// Mirror fills each Environment from those before it. It is one controller for
// all kinds, so that one pass writes an Environment's whole status.
type Mirror struct {
	// FieldManager is the name that the manager's applier writes under.
	FieldManager string

	manager    *manager.Manager
	client     client.Client
	controller controller.Controller
	kinds      []mirror.Rules
}

// Add has a kind mirrored. Kinds are written in the order in which they are added.
func (r *Mirror) Add(ctx context.Context, m *manager.Manager, rules mirror.Rules) error {
	if r.controller == nil {
		if err := r.setup(ctx, m); err != nil {
			return err
		}
	}
	r.kinds = append(r.kinds, rules)
	return r.controller.Watch(source.Kind(m.GetCache(), rules.New(), handler.EnqueueRequestsFromMapFunc(r.beside), edited))
}

func (r *Mirror) setup(ctx context.Context, m *manager.Manager) (err error) {
	r.manager, r.client = m, m.GetClient()
	err = m.GetFieldIndexer().IndexField(ctx, &v1alpha1.Environment{}, claimantIndex, func(environment client.Object) []string {
		return []string{plan.Claimant(environment.GetNamespace())}
	})
	if err != nil {
		return err
	}
	on := handler.EnqueueRequestsFromMapFunc
	r.controller, err = m.NewController("mirror").
		For(&v1alpha1.Environment{}, builder.WithPredicates(edited)).
		Watches(&v1alpha1.Workspace{}, on(func(ctx context.Context, workspace client.Object) []reconcile.Request {
			return r.environmentsOf(ctx, workspace.GetName())
		}), builder.WithPredicates(edited)).
		Watches(&v1alpha1.WorkspaceClass{}, on(func(ctx context.Context, class client.Object) (requests []reconcile.Request) {
			for _, workspace := range workspacesOf(ctx, r.client, class.GetName()) {
				requests = append(requests, r.environmentsOf(ctx, workspace.Name)...)
			}
			return requests
		}), builder.WithPredicates(edited)).
		Watches(&corev1.Namespace{}, on(func(ctx context.Context, namespace client.Object) []reconcile.Request {
			return r.environmentsOf(ctx, plan.Claimant(namespace.GetName()))
		})).
		Watches(&autoscalingv2.HorizontalPodAutoscaler{}, on(r.beside), builder.WithPredicates(retargeted)).
		WatchesMetadata(&corev1.ServiceAccount{}, on(r.beside)).
		Build(manager.Reconciler(m, r))
	return err
}

// beside returns every Environment of the workspace that an object may be in.
func (r *Mirror) beside(ctx context.Context, object client.Object) []reconcile.Request {
	return r.environmentsOf(ctx, plan.Claimant(object.GetNamespace()))
}

func (r *Mirror) environmentsOf(ctx context.Context, workspace string) (requests []reconcile.Request) {
	for _, environment := range list(ctx, r.client, &v1alpha1.EnvironmentList{}, client.MatchingFields{claimantIndex: workspace}).Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&environment)})
	}
	return requests
}

// Reconcile makes one environment's copies so.
func (r *Mirror) Reconcile(ctx context.Context, environment *v1alpha1.Environment) (reconcile.Result, error) {
	s := scope.New(r.client, environment)
	workspace, err := find[v1alpha1.Workspace](ctx, r.client, plan.Claimant(environment.Namespace))
	var class *v1alpha1.WorkspaceClass
	if workspace != nil {
		class, err = find[v1alpha1.WorkspaceClass](ctx, r.client, workspace.Spec.ClassName)
	}
	if err != nil {
		return s.Report(ctx, err)
	}
	if workspace != nil && (scope.Paused(workspace) || !r.manager.Serves(workspace)) {
		return reconcile.Result{}, nil
	}
	status := &environment.Status
	status.Upstream, status.Sync, status.Blocked = "", "", nil
	chain, err := r.observe(ctx, workspace, class, environment)
	if err != nil {
		return s.Report(ctx, err)
	}

	next := mirror.Plan(chain, environment.Spec.Overrides, r.kinds)
	failures := r.apply(ctx, chain, &next)
	if len(next.Prune) > 0 {
		failures = errors.Join(failures, r.prune(ctx, workspace, class, chain, next.Prune))
	}

	status.Upstream, status.Sync = chain.Source()
	status.Blocked = next.Blocked[:min(len(next.Blocked), maxBlocked)]
	if err := errors.Join(next.Problem, next.Blocker(), failures); err != nil {
		return s.Report(ctx, err)
	}
	s.SetConditions(chain.Ready())
	return s.Report(ctx, nil)
}

// apply writes each copy on its own, so that a refusal is reported under its name.
func (r *Mirror) apply(ctx context.Context, chain mirror.Chain, next *mirror.Result) error {
	var errs []error
	for _, c := range next.Copies {
		err := r.write(ctx, chain, c)
		if err != nil && !apierrors.IsConflict(err) {
			reason := scope.ReasonCallFailed
			if problem := condition.AsProblem(err); problem != nil {
				reason = problem.Reason
			}
			next.Block(c.Kind, c.Planned.GetName(), &mirror.Objection{Reason: reason, Message: err.Error()})
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *Mirror) write(ctx context.Context, chain mirror.Chain, c mirror.Copy) error {
	if claimed, err := r.claim(ctx, c); claimed || err != nil {
		return err
	}
	_, err := r.manager.Applier.Apply(ctx, apply.Set{Objects: []apply.Object{{Object: c.Planned, Keep: c.Keep}}, Owns: chain.MayWrite})
	return err
}

// prune first asks the API server about the upstream namespaces: the cache may show
// one's contents going before it shows that the namespace itself is.
func (r *Mirror) prune(ctx context.Context, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass, chain mirror.Chain, copies []client.Object) error {
	if err := confirm(ctx, r.manager.GetAPIReader(), workspace, class); err != nil {
		return err
	}
	for _, stage := range chain.Stages[:len(chain.Stages)-1] {
		if stage.Unavailable != "" {
			continue
		}
		namespace, err := find[corev1.Namespace](ctx, r.manager.GetAPIReader(), stage.Namespace)
		if err != nil {
			return fmt.Errorf("checking a namespace before pruning: %w", err)
		}
		if namespace == nil || namespace.UID != stage.NamespaceUID || namespace.DeletionTimestamp != nil {
			return condition.Waiting("UpstreamUnavailable", "namespace %s is being deleted; the copies here stay as they are meanwhile", stage.Namespace)
		}
	}
	_, err := r.manager.Applier.Apply(ctx, apply.Set{Existing: copies, Owns: chain.MayWrite})
	return err
}
