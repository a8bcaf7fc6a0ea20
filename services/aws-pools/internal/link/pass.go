package link

import (
	"context"
	"errors"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// Pass is one reconcile of one pool.
type Pass struct {
	*Env

	Scope *scope.Scope
	// Cluster is nil only if the pool is being deleted and its Cluster is gone.
	Cluster *clusterv1.Cluster
	// AWS is nil until [Pass.Connect] or [Pass.Locate] has found the pool's account.
	AWS *cloud.Session

	kind *kind
	pool client.Object
	// These are set by [Pass.Busy] and [Pass.Done].
	busy, done bool
}

type reconciler[T client.Object] struct {
	env   *Env
	kind  Kind[T]
	shape *kind
}

func (r reconciler[T]) Reconcile(ctx context.Context, pool T) (reconcile.Result, error) {
	claim := Ours
	if r.kind.Claim != nil {
		claim = r.kind.Claim(pool)
	}
	if claim == Theirs {
		return reconcile.Result{}, nil
	}
	p := &Pass{Env: r.env, Scope: scope.New(r.env.Client, pool), kind: r.shape, pool: pool}
	err := p.findCluster(ctx)
	if err != nil && condition.AsProblem(err) == nil {
		return p.Scope.Report(ctx, err)
	}

	why := PausedBy(pool, claim, p.Cluster)
	switch {
	case claim == Shared:
	case why != "":
		p.Scope.SetConditions(condition.True(clusterv1.PausedCondition, clusterv1.PausedReason, "%s", why))
	default:
		p.Scope.SetConditions(condition.False(clusterv1.PausedCondition, clusterv1.NotPausedReason, ""))
	}
	if why != "" {
		// The other conditions keep what they said.
		return reconcile.Result{}, client.IgnoreNotFound(p.Scope.Save(ctx))
	}

	clearFailure(pool)
	switch {
	case pool.GetDeletionTimestamp() != nil:
		err = r.kind.Delete(ctx, p, pool)
	case err == nil:
		err = r.kind.Converge(ctx, p, pool)
	}
	return p.report(ctx, err)
}

func (p *Pass) report(ctx context.Context, err error) (reconcile.Result, error) {
	// A write may take a moment to show, and a next step may wait behind it.
	if lagging := errors.Is(err, cloud.ErrLagging); lagging || cloud.Wrote(ctx) && !p.done {
		p.Scope.WakeAfter(p.BusyInterval())
		if lagging {
			err = condition.Waiting("WaitingForAWS", "%v", cloud.ErrLagging)
		}
	}
	if p.busy {
		cloud.Busy(ctx)
	}
	// Not every cure shows in a watch or in the poll: a rival's deletion does not.
	if err != nil || p.busy {
		p.Scope.WakeAfter(p.Options.PollInterval)
	}
	result, failure := p.Scope.Report(ctx, explainWebhook(err))
	if p.done && err == nil && failure == nil {
		p.kind.echoes.cover(p.pool)
	}
	return result, failure
}

// PausedBy says what pauses a pool in Cluster API's terms, if anything does. The cluster may be nil.
func PausedBy(pool client.Object, claim Claim, cluster *clusterv1.Cluster) string {
	if _, ok := pool.GetAnnotations()[clusterv1.PausedAnnotation]; ok && claim != Shared {
		return "the pool has the annotation " + clusterv1.PausedAnnotation
	}
	if cluster != nil && ptr.Deref(cluster.Spec.Paused, false) {
		return "Cluster " + cluster.Name + " has spec.paused"
	}
	return ""
}

// clearFailure empties the fields that make Cluster API give up on a pool.
func clearFailure(pool client.Object) {
	switch pool := pool.(type) {
	case *infrav1.AWSMachinePool:
		pool.Status.FailureReason, pool.Status.FailureMessage = "", ""
	case *infrav1.AWSManagedMachinePool:
		pool.Status.FailureReason, pool.Status.FailureMessage = "", ""
	case *infrav1.AWSFargateProfile:
		pool.Status.FailureReason, pool.Status.FailureMessage = "", ""
	case *infrav1.ROSAMachinePool:
		pool.Status.FailureMessage = ""
	}
}

// leftoverWebhook leaves out ROSA's entries, which the provider goes on serving.
var leftoverWebhook = regexp.MustCompile(`failed calling webhook "(?:default|validation)\.(awsmachinepool|awsmanagedmachinepool|awsfargateprofile)\.infrastructure\.cluster\.x-k8s\.io"`)

// explainWebhook names the cure if a write failed on a webhook entry that Cluster API
// Provider AWS keeps, but no longer serves, once its feature gate is off.
func explainWebhook(err error) error {
	if err == nil {
		return nil
	}
	match := leftoverWebhook.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	return condition.Invalid("LeftoverWebhook",
		"a webhook of Cluster API Provider AWS does not answer, and so blocks every write to this pool; remove default.%[1]s from capa-mutating-webhook-configuration "+
			"and validation.%[1]s from capa-validating-webhook-configuration, as the patches in deploy/aws-pools do", match[1]+"."+infrav1.GroupVersion.Group)
}

// Busy says that something of the pool's is in transition, so that all that this pass
// reads is polled at [Pass.BusyInterval].
func (p *Pass) Busy() { p.busy = true }

// Done says that AWS shows all that this pass wrote, and that a pass on what it last read would
// write nothing. So its writes start no other pass, and the poll tells of what AWS does next.
func (p *Pass) Done() { p.done = true }

// BusyInterval is the wait between looks at something that is changing.
func (p *Pass) BusyInterval() time.Duration { return min(cloud.BusyInterval, p.Options.PollInterval) }

// Failed puts a failed call in one condition. The problem that it adds gives Ready the
// same reason, and the call's own error gives the retry its backoff.
func (p *Pass) Failed(conditionType, reason string, err error) error {
	if errors.Is(err, cloud.ErrLagging) {
		return err
	}
	p.Scope.SetConditions(condition.False(conditionType, reason, "%v", err))
	return errors.Join(condition.Waiting(reason, "%v", err), err)
}

// Event records a change that the pass has made.
func (p *Pass) Event(reason, format string, args ...any) {
	p.Events.Eventf(p.pool, nil, corev1.EventTypeNormal, reason, "Reconcile", format, args...)
}
