// Package controller reconciles AWSMachinePools.
package controller

import (
	"context"
	"errors"
	"time"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// finalizer is Cluster API Provider AWS's, so that either can finish the other's work.
const finalizer = "awsmachinepool.infrastructure.cluster.x-k8s.io"

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmachinepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmachinepools/status,verbs=update

// Pools returns the controller of AWSMachinePools. It reads options when it starts.
func Pools(options *link.Options) manager.Controller {
	return link.Controller(options, link.Kind[*infrav1.AWSMachinePool]{
		Name: "AWSMachinePool", Object: &infrav1.AWSMachinePool{}, List: &infrav1.AWSMachinePoolList{},
		Parent: link.AnyAWSParent, Watch: watchMachines,
		Converge: func(ctx context.Context, p *link.Pass, pool *infrav1.AWSMachinePool) error {
			return (&pass{Pass: p, pool: pool}).converge(ctx)
		},
		Delete: func(ctx context.Context, p *link.Pass, pool *infrav1.AWSMachinePool) error {
			return (&pass{Pass: p, pool: pool}).delete(ctx)
		},
	})
}

// pass is one reconcile of one pool.
type pass struct {
	*link.Pass

	pool *infrav1.AWSMachinePool
	// bootstrapData is secret, so the plan never has it.
	bootstrapData []byte
}

func (p *pass) converge(ctx context.Context) error {
	in, err := p.inputs(ctx)
	if err != nil {
		return err
	}
	at, err := p.Connect(ctx, in.Parent)
	if err != nil {
		return err
	}
	// Instances are reported first, so that no fault in the spec hides one from Cluster API.
	seen, err := p.observe(ctx, in, at)
	if err != nil {
		return err
	}
	err = p.convergeAWS(ctx, in, at, &seen)
	// Machines and AWS do not wait for each other.
	return errors.Join(err, p.convergeMachines(ctx, in, seen.Group))
}

// convergeAWS plans and applies. After a change it observes and plans once more, so
// that the report is of what AWS now has; what is still to do waits for the next pass.
func (p *pass) convergeAWS(ctx context.Context, in plan.Inputs, at link.Location, seen *plan.Seen) error {
	want, err := p.want(ctx, in)
	if err != nil {
		if problem := condition.AsProblem(err); problem != nil {
			p.Scope.SetConditions(problem.Condition(plan.LaunchTemplateReady))
		}
		return err
	}
	step, err := p.next(ctx, want, *seen)
	if err != nil {
		return err
	}
	if err := p.apply(ctx, at, want, *seen, step); err != nil {
		return err
	}
	if step.Calls() {
		if *seen, err = p.observe(ctx, in, at); err != nil {
			return err
		}
		if step, err = p.next(ctx, want, *seen); err != nil {
			return err
		}
	}

	if step.Busy {
		p.Busy()
	}
	if !step.Calls() && step.Recorded(p.pool.Annotations) {
		p.Done()
	}
	p.Scope.WakeAfter(step.WakeAfter)
	p.Scope.SetConditions(condition.Summarize("Ready", step.Conditions...))
	return step.Problem
}

// inputs returns all but the bootstrap data.
func (p *pass) inputs(ctx context.Context) (in plan.Inputs, err error) {
	in.Pool = p.pool
	if in.MachinePool, err = p.MachinePool(ctx); err != nil {
		return in, err
	}
	if in.Parent, err = p.Parent(ctx); err != nil {
		return in, err
	}
	if !link.Provisioned(p.Cluster) {
		return in, condition.Waiting(link.WaitingForCluster, "the infrastructure of Cluster %s is not provisioned yet; see %s", p.Cluster.Name, in.Parent)
	}
	return in, nil
}

func (p *pass) want(ctx context.Context, in plan.Inputs) (plan.Wanted, error) {
	bootstrap, err := p.Bootstrap(ctx, in.MachinePool)
	if err != nil {
		return plan.Wanted{}, err
	}
	p.bootstrapData = bootstrap.Data
	in.Bootstrap = plan.Bootstrap{SecretName: bootstrap.SecretName, Format: bootstrap.Format, Hash: plan.Hash(bootstrap.Data), Size: len(bootstrap.Data)}
	queries, err := plan.Queries(in)
	if err != nil {
		return plan.Wanted{}, err
	}
	found, err := p.AWS.Lookup(ctx, queries)
	if err != nil {
		return plan.Wanted{}, err
	}
	return plan.Want(in, found)
}

// next plans, once it has read what costs a call for each pool and only some pools need.
func (p *pass) next(ctx context.Context, want plan.Wanted, seen plan.Seen) (step plan.Step, err error) {
	if plan.NeedsRefreshes(p.pool, want, seen) {
		if seen.Refreshes, err = p.AWS.Refreshes(ctx, want.Name); err != nil {
			return step, err
		}
	}
	if seen.Group != nil && plan.NeedsHooks(p.pool.Annotations, want.Hooks) {
		if seen.Hooks, err = p.AWS.Hooks(ctx, want.Name); err != nil {
			return step, p.Failed(plan.LifecycleHookReady, hookFailed, err)
		}
	}
	if seen.Objects, err = p.objects(ctx, plan.Buckets(p.pool, want.Stored)); err != nil {
		return step, err
	}
	if plan.Short(seen.Group) {
		seen.LaunchFailure = p.AWS.LaunchFailure(ctx, want.Name)
	}
	seen.Now = time.Now()

	step = plan.Next(p.pool, want, seen)
	p.Scope.SetConditions(step.Conditions...)
	if len(p.pool.Spec.LifecycleHooks) == 0 && step.Hooks.Empty() {
		p.Scope.RemoveConditions(plan.LifecycleHookReady)
	}
	return step, nil
}
