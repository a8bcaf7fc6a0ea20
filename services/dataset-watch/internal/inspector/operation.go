package inspector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/dataset-watch/internal/operation"
	operations "quintet.dev/services/dataset-watch/internal/operation/control"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/owner"
	"quintet.dev/shared/scope"
)

// operation plans for a DataLoad, DataProcess, DataMigrate or DataBackup.
func (p *planner) operation(ctx context.Context, o *outcome, op *operation.Operation) error {
	o.served = op.Reason() != ""
	switch {
	case scope.Paused(op):
		o.hold("nothing is done while it has the annotation %s", scope.PausedAnnotation)
		return nil
	case op.Finished() && op.TTLSecondsAfterFinished == nil:
		return nil
	}
	seen, err := operations.Observe(ctx, p.world, p.settings, op)
	if err != nil {
		return err
	}
	seen.MissingSecrets = slices.DeleteFunc(seen.MissingSecrets, func(string) bool { return p.couldNotRead("Secret") })
	childless := len(seen.Jobs)+len(seen.CronJobs) == 0
	if !childless && (p.couldNotRead("Node") || p.guessed && o.served && op.IsCron()) {
		return fmt.Errorf("%w: its Jobs depend on the nodes and on the service's flags", errUnknown)
	}

	next := operation.Next(seen)
	problem := condition.AsProblem(next.Blocker)
	switch {
	case next.Expire:
		return p.remove(o, op.Object, "its ttlSecondsAfterFinished has passed")
	case problem == nil, op.Finished(), problem.Reason == operation.ReasonExecuting:
	case childless && problem.Reason == operation.ReasonNoNode && p.couldNotRead("Node"):
		return p.later(o, seen, "")
	case problem.Reason == operation.ReasonAwaiting || problem.Reason == operation.ReasonDatasetBusy:
		o.hold("it waits: %v", problem)
		if problem.Reason == operation.ReasonDatasetBusy && p.comesWithAnother(op) {
			o.unchecked = append(o.unchecked, "operations that are applied together may take their turns in another order; set runAfter to choose one")
		}
		if childless && p.isEdited(op.Object) {
			return p.later(o, seen, "once it no longer waits")
		}
	case problem.Reason == operation.ReasonJobFailed, problem.Reason == plan.ReasonDeleting:
		o.hold("%v", problem)
	default:
		return problem
	}
	return p.carryOut(ctx, o, seen, next)
}

// isEdited reports whether an object is proposed, and is new or has another spec.
func (p *planner) isEdited(object client.Object) bool {
	return slices.ContainsFunc(p.cluster.Proposals(), func(proposal inspect.Proposal) bool {
		return p.cluster.Ref(proposal.Object) == p.cluster.Ref(object) && (proposal.Stored == nil || proposal.Stored.GetGeneration() != object.GetGeneration())
	})
}

// comesWithAnother reports whether an operation is one of several new ones on its Dataset.
// Which of those goes first depends on when each reaches the service.
func (p *planner) comesWithAnother(op *operation.Operation) bool {
	var fresh []operation.Ref
	for _, proposal := range p.cluster.Proposals() {
		if other := operation.Of(proposal.Object); other != nil && proposal.Stored == nil && other.Target() == op.Target() {
			fresh = append(fresh, other.Ref())
		}
	}
	return len(fresh) > 1 && slices.Contains(fresh, op.Ref())
}

// later records what an operation makes when its turn has come.
func (p *planner) later(o *outcome, seen *operation.Observed, when string) error {
	objects, _, err := operation.Preview(seen)
	for _, object := range objects {
		err = errors.Join(err, p.change(o, nil, object, jobNote(seen, object, when)))
	}
	return err
}

func (p *planner) carryOut(ctx context.Context, o *outcome, seen *operation.Observed, next *operation.Plan) error {
	for _, object := range next.Delete {
		if err := p.remove(o, object, "with its pods"); err != nil {
			return err
		}
	}
	if kept := slices.DeleteFunc(slices.Clone(seen.CronJobs), func(cron *batchv1.CronJob) bool { return p.isGone(cron) }); len(kept) < len(seen.CronJobs) {
		// One of Fluid's is replaced in the pass after it has gone.
		seen.CronJobs = kept
		next = operation.Next(seen)
	}
	for _, object := range next.Objects {
		if err := p.job(ctx, o, seen, object); err != nil {
			return err
		}
	}
	return p.edit(o, next.Edits, func(edit plan.Edit) string {
		if job, ok := edit.Before.(*batchv1.Job); ok && job.Spec.Suspend != nil && *job.Spec.Suspend != *edit.After.(*batchv1.Job).Spec.Suspend {
			return "is resumed"
		}
		return ""
	})
}

func (p *planner) job(ctx context.Context, o *outcome, seen *operation.Observed, object apply.Object) error {
	change, err := p.write(ctx, o, object, owner.ControlledBy(seen))
	if change != nil {
		change.Note = jobNote(seen, object.Object, "")
	}
	return err
}

func jobNote(seen *operation.Observed, object client.Object, when string) string {
	var notes []string
	switch object := object.(type) {
	case *batchv1.CronJob:
		notes = append(notes, "runs on the schedule "+object.Spec.Schedule)
	case *batchv1.Job:
		notes = append(notes, "runs on Dataset "+seen.Operation.Target().Name)
		if seen.Refreshes() {
			notes = append(notes, "after its FUSE pods have reloaded their listings")
		}
	}
	if when != "" {
		notes = append(notes, when)
	}
	return strings.Join(notes, ", ")
}
