// Package rosa reconciles, admits and renders ROSAMachinePools.
package rosa

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/ocm"
	"quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// finalizer is Cluster API Provider AWS's, so that either can finish the other's work.
const finalizer = "rosamachinepools.infrastructure.cluster.x-k8s.io"

// TakeOverAnnotation, set to "true" beside Cluster API's pause annotation, hands a pool over.
const TakeOverAnnotation = "quintet.dev/take-over"

type reconciler struct {
	// clients is a function because the flags are parsed after the controller is made.
	clients func() *ocm.Clients
	surveys *surveys
}

// pass is one reconcile of one pool.
type pass struct {
	*link.Pass
	*reconciler

	pool *infrav1.ROSAMachinePool
	ocm  ocm.Cluster
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=rosamachinepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=rosamachinepools/status,verbs=update

// Controller returns the controller of ROSAMachinePools. It reads options when it starts.
func Controller(options *link.Options) manager.Controller {
	r := &reconciler{clients: sync.OnceValue(func() *ocm.Clients { return ocm.NewClients(tokenURL(options)) }), surveys: newSurveys()}
	run := func(work func(*pass, context.Context) error) func(context.Context, *link.Pass, *infrav1.ROSAMachinePool) error {
		return func(ctx context.Context, p *link.Pass, pool *infrav1.ROSAMachinePool) error {
			return work(&pass{Pass: p, reconciler: r, pool: pool}, ctx)
		}
	}
	return link.Controller(options, link.Kind[*infrav1.ROSAMachinePool]{
		Name: plan.Kind, Object: &infrav1.ROSAMachinePool{}, List: &infrav1.ROSAMachinePoolList{}, Parent: link.ROSAParent,
		ResourceName: func(pool *infrav1.ROSAMachinePool) string { return pool.Spec.NodePoolName },
		Claim:        func(pool *infrav1.ROSAMachinePool) link.Claim { return Claim(pool, options.ROSAExclusive) },
		Converge:     run((*pass).converge), Delete: run((*pass).delete),
	})
}

// Claim needs both annotations: only the pause keeps Cluster API Provider AWS off a pool.
func Claim(pool *infrav1.ROSAMachinePool, exclusive bool) link.Claim {
	switch value := pool.Annotations[TakeOverAnnotation]; {
	case value == "true" && pausedForCAPA(pool), value == released && pool.DeletionTimestamp != nil:
		return link.Shared
	case exclusive:
		return link.Ours
	}
	return link.Theirs
}

// converge observes, plans and applies. After a change it observes and plans once more,
// so that the report is of what OCM now has.
func (p *pass) converge(ctx context.Context) error {
	in, at, err := p.inputs(ctx)
	if err != nil {
		return err
	}
	if err := p.wake(ctx, in.MachinePool); err != nil {
		return err
	}
	want, err := plan.Want(in)
	if err != nil {
		return err
	}
	seen, err := p.observe(ctx, want)
	if err != nil {
		return err
	}
	step := plan.Next(p.pool, want, seen.Seen)
	if err := p.record(ctx, at, step); err != nil {
		return err
	}
	if err := p.annotate(ctx, in.MachinePool, clusterv1.ReplicasManagedByAnnotation, want.ManagedBy); err != nil {
		return err
	}

	var failed error
	if step.Calls() {
		// What a failed call leaves is still reported, so that it hides no instance.
		failed = p.apply(ctx, want, step)
		if seen, err = p.read(ctx, want); err != nil {
			return errors.Join(failed, err)
		}
		step = plan.Next(p.pool, want, seen.Seen)
		if err := p.record(ctx, at, step); err != nil {
			return errors.Join(failed, err)
		}
	}
	if problem := condition.AsProblem(errors.Join(failed, step.Problem)); problem != nil && !problem.Stalled {
		p.Scope.WakeAfter(p.changingInterval())
	}
	unreported := p.report(ctx, in.MachinePool, want, seen, step)
	if err := errors.Join(failed, step.Problem, unreported); err != nil {
		return err
	}
	p.Scope.SetConditions(condition.True(condition.Ready, "Ready", ""))
	return nil
}

// changingInterval is the wait between looks at a pool in transition. ROSA takes minutes over a node.
func (p *pass) changingInterval() time.Duration {
	return max(p.BusyInterval(), p.Options.PollInterval/4)
}

// inputs also connects the pass to AWS and OCM.
func (p *pass) inputs(ctx context.Context) (in plan.Inputs, at link.Location, err error) {
	in.Pool = p.pool
	if in.MachinePool, err = p.MachinePool(ctx); err != nil {
		return in, at, err
	}
	controlPlane, err := p.ROSAControlPlane(ctx)
	switch {
	case err != nil:
		return in, at, err
	case !controlPlane.Status.Ready || controlPlane.Status.ID == "" || controlPlane.DeletionTimestamp != nil:
		return in, at, condition.Waiting(link.WaitingForROSA, "ROSAControlPlane %s is not ready; see its conditions", controlPlane.Name)
	}
	in.ControlPlane = Versions(controlPlane)
	if at, err = p.connect(ctx, controlPlane); err != nil {
		return in, at, err
	}
	if err := p.Yield(ctx, at); err != nil {
		return in, at, err
	}
	return in, at, p.logIn(ctx, controlPlane)
}

// Versions returns what the plan reads of a control plane.
func Versions(controlPlane *capa.ROSAControlPlane) plan.ControlPlane {
	return plan.ControlPlane{Version: controlPlane.Spec.Version, Channel: controlPlane.Spec.Channel, ChannelGroup: controlPlane.Spec.ChannelGroup}
}

// connect locates the pool by OCM's ID for its cluster: Clusters in two namespaces may share a name.
func (p *pass) connect(ctx context.Context, controlPlane *capa.ROSAControlPlane) (link.Location, error) {
	if controlPlane.Spec.Region == "" {
		return link.Location{}, condition.Invalid("NoRegion", "ROSAControlPlane %s has no spec.region; set it", controlPlane.Name)
	}
	return p.Connect(ctx, controlPlane.Parent(controlPlane.Status.ID))
}

// record stores all that must precede a step's calls.
func (p *pass) record(ctx context.Context, at link.Location, step plan.Step) error {
	return p.Scope.Patch(ctx, func() {
		controllerutil.AddFinalizer(p.pool, finalizer)
		p.Record(at)
		for key, value := range step.Annotations {
			if p.pool.Annotations[key] = value; value == "" {
				delete(p.pool.Annotations, key)
			}
		}
	})
}

// apply tries every call, since none rests on another.
func (p *pass) apply(ctx context.Context, want plan.Wanted, step plan.Step) error {
	name := p.pool.Spec.NodePoolName
	defer p.surveys.drop(p.surveyKey())
	var failures []error
	done := func(err error, fields, reason, format string, args ...any) {
		if err == nil {
			p.Event(reason, format, args...)
		} else {
			failures = append(failures, explain(err, "correct "+fields+", or what OCM names"))
		}
	}
	if step.Create {
		done(p.ocm.Create(ctx, want.NodePool), "the spec", "CreatedNodePool", "Created node pool %s", name)
	}
	for _, change := range step.Changes {
		fields := strings.Join(change.Fields, ", ")
		done(p.ocm.Update(ctx, name, change.Patch), fields, "UpdatedNodePool", "Updated node pool %s for %s", name, fields)
	}
	if step.DeleteUpgrade != "" {
		done(p.ocm.DeleteUpgrade(ctx, name, step.DeleteUpgrade), "spec.version", "DeletedUpgrade", "Deleted upgrade policy %s", step.DeleteUpgrade)
	}
	if step.Upgrade != "" {
		done(p.ocm.ScheduleUpgrade(ctx, name, step.Upgrade), "spec.version", "ScheduledUpgrade", "Scheduled the upgrade of node pool %s to %s", name, step.Upgrade)
	}
	return errors.Join(failures...)
}

// explain turns a refusal into a problem, which is tried again at each poll and not with backoff.
func explain(err error, cure string) error {
	switch {
	case ocm.Unauthorized(err):
		return condition.Invalid("OCMLoginRefused", "%v; renew the credentials of the ROSAControlPlane", err)
	case ocm.Refused(err):
		return condition.Invalid("OCMRefused", "%v; %s", err, cure)
	}
	return err
}

func (p *pass) report(ctx context.Context, machinePool *clusterv1.MachinePool, want plan.Wanted, seen observation, step plan.Step) error {
	p.Scope.SetConditions(step.Conditions...)
	have, status := seen.NodePool, &p.pool.Status
	if have == nil {
		return nil
	}
	if pausedForCAPA(p.pool) && (status.Replicas != have.Status.CurrentReplicas || !status.Ready && plan.Unsettled(*have) == nil) {
		// The next pass finds the new status stored, and wakes Cluster API.
		p.Scope.WakeAfter(time.Second)
	}
	status.ID, status.Replicas, status.AvailableUpgrades = have.ID, have.Status.CurrentReplicas, have.Version.AvailableUpgrades
	ids, err := seen.providerIDs(p.pool)
	if err != nil {
		return err
	}
	if err := p.Scope.Patch(ctx, func() { p.pool.Spec.ProviderIDList = ids }); err != nil {
		return err
	}
	// Cluster API stops copying the list while this is false, so it stays true through changes.
	status.Ready = status.Ready || plan.Unsettled(*have) == nil
	if want.External {
		return p.SetReplicas(ctx, machinePool, have.Status.CurrentReplicas)
	}
	return nil
}
