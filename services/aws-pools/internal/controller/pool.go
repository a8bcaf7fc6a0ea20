// Package controller reconciles the pool kinds.
package controller

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/identity"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/unbuilt"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// finalizer is Cluster API Provider AWS's, so that either can finish the other's work.
const finalizer = "awsmachinepool.infrastructure.cluster.x-k8s.io"

// busyInterval is the wait between looks at a group that is changing.
const busyInterval = 5 * time.Second

// Options are the service's own flags.
type Options struct {
	Endpoints     cloud.Endpoints
	CAPANamespace string
	PollInterval  time.Duration
}

type poolReconciler struct {
	client       client.Client
	live         client.Reader
	events       events.EventRecorder
	identities   identity.Resolver
	sessions     *cloud.Sessions
	pollInterval time.Duration
}

// pass is one reconcile of one pool.
type pass struct {
	*poolReconciler

	pool  *infrav1.AWSMachinePool
	scope *scope.Scope
	// aws is nil until the pool's account is known.
	aws *cloud.Session
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmachinepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmachinepools/status,verbs=update

func (r *poolReconciler) Reconcile(ctx context.Context, pool *infrav1.AWSMachinePool) (reconcile.Result, error) {
	p := &pass{poolReconciler: r, pool: pool, scope: scope.New(r.client, pool)}
	cluster, err := p.cluster(ctx)
	if err != nil && condition.AsProblem(err) == nil {
		return p.scope.Report(ctx, err)
	}
	if why := pausedBy(pool, cluster); why != "" {
		// The other conditions keep what they said.
		p.scope.SetConditions(condition.True(clusterv1.PausedCondition, clusterv1.PausedReason, "%s", why))
		return reconcile.Result{}, client.IgnoreNotFound(p.scope.Save(ctx))
	}
	p.scope.SetConditions(condition.False(clusterv1.PausedCondition, clusterv1.NotPausedReason, ""))
	// Cluster API gives up on a pool that has either.
	pool.Status.FailureReason, pool.Status.FailureMessage = "", ""
	p.scope.WakeAfter(r.pollInterval)

	switch {
	case pool.DeletionTimestamp != nil:
		err = p.delete(ctx, cluster)
	case err == nil:
		err = p.converge(ctx, cluster)
	}
	if errors.Is(err, cloud.ErrLagging) {
		p.scope.WakeAfter(busyInterval)
		err = condition.Waiting("WaitingForAWS", "%v", cloud.ErrLagging)
	}
	return p.scope.Report(ctx, err)
}

func pausedBy(pool *infrav1.AWSMachinePool, cluster *clusterv1.Cluster) string {
	if _, ok := pool.Annotations[clusterv1.PausedAnnotation]; ok {
		return "the pool has the annotation " + clusterv1.PausedAnnotation
	}
	if cluster != nil && cluster.Spec.Paused != nil && *cluster.Spec.Paused {
		return "Cluster " + cluster.Name + " has spec.paused"
	}
	return ""
}

// converge observes, plans and applies. After a change it observes and plans once more,
// so that the report is of what AWS now has; what is still to do waits for the next pass.
func (p *pass) converge(ctx context.Context, cluster *clusterv1.Cluster) error {
	in, err := p.inputs(ctx, cluster)
	if err != nil {
		return err
	}
	at, err := p.connect(ctx, in.Parent)
	if err != nil {
		return err
	}
	// Instances are reported first, so that no fault in the spec hides one from Cluster API.
	seen, err := p.observe(ctx, in, at)
	if err != nil {
		return err
	}
	if problem := unbuilt.Blocker(p.pool); problem != nil {
		return problem
	}
	want, userData, err := p.want(ctx, in)
	if err != nil {
		if problem := condition.AsProblem(err); problem != nil {
			p.scope.SetConditions(problem.Condition(plan.LaunchTemplateReady))
		}
		return err
	}

	step, err := p.next(ctx, want, seen)
	if err != nil {
		return err
	}
	if err := p.apply(ctx, at, want, userData, seen, step); err != nil {
		return err
	}
	if step.Calls() {
		if seen, err = p.observe(ctx, in, at); err != nil {
			return err
		}
		if step, err = p.next(ctx, want, seen); err != nil {
			return err
		}
	}

	if step.Busy {
		p.scope.WakeAfter(busyInterval)
	}
	p.scope.SetConditions(condition.Summarize("Ready", step.Conditions...))
	return step.Problem
}

func (p *pass) want(ctx context.Context, in plan.Inputs) (want plan.Wanted, userData []byte, err error) {
	if in.Bootstrap, userData, err = p.bootstrap(ctx, in.MachinePool); err != nil {
		return want, nil, err
	}
	queries, err := plan.Queries(in)
	if err != nil {
		return want, nil, err
	}
	found, err := p.aws.Lookup(ctx, queries)
	if err != nil {
		return want, nil, err
	}
	want, err = plan.Want(in, found)
	return want, userData, err
}

func (p *pass) next(ctx context.Context, want plan.Wanted, seen plan.Seen) (step plan.Step, err error) {
	if plan.NeedsRefreshes(p.pool, want, seen) {
		if seen.Refreshes, err = p.aws.Refreshes(ctx, want.Name); err != nil {
			return step, err
		}
	}
	step = plan.Next(p.pool, want, seen)
	p.scope.SetConditions(step.Conditions...)
	return step, nil
}
