package scope

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/shared/condition"
)

// ReasonCallFailed is the reason of Ready while a failed call is being retried.
const ReasonCallFailed = "CallFailed"

// conflictRetry is a fallback: the event that ends a conflict usually comes first.
const conflictRetry = time.Second

// Report ends the pass. It writes the status if it changed, and picks the retry
// from the kind of error:
//
//   - a [condition.Problem] makes Ready false, and Stalled true if a person must act;
//   - a write conflict is retried quietly, with no status written;
//   - any other error makes Ready false with [ReasonCallFailed], and is retried with
//     backoff. Its text becomes the message, so it must hold no secret or request ID.
//
// Errors may be joined. Ready then names the first that is not a conflict, and each
// gets its retry. Stalled is removed unless this pass set it.
func (s *Scope) Report(ctx context.Context, err error) (reconcile.Result, error) {
	if ctx.Err() != nil {
		return reconcile.Result{}, errors.Join(err, ctx.Err())
	}
	var blockers, failures []error
	conflict := false
	for _, err := range split(err) {
		switch problem := condition.AsProblem(err); {
		case problem != nil:
			s.WakeAfter(problem.RetryAfter)
			blockers = append(blockers, err)
		case apierrors.IsConflict(err):
			conflict = true
		default:
			blockers = append(blockers, err)
			failures = append(failures, err)
		}
	}

	// After a conflict alone the pass saw stale objects, so its status would be wrong.
	if !s.gone() && (!conflict || len(blockers) > 0) {
		s.conclude(blockers)
		if err := s.Save(ctx); apierrors.IsConflict(err) {
			conflict = true
		} else if err != nil && !apierrors.IsNotFound(err) {
			failures = append(failures, err)
		}
	}

	if len(failures) > 0 {
		return reconcile.Result{}, errors.Join(failures...)
	}
	if conflict {
		log.FromContext(ctx).V(1).Info("An object changed during the pass; trying again")
		s.WakeAfter(conflictRetry)
	}
	return reconcile.Result{RequeueAfter: s.wake}, nil
}

// conclude sets Ready, Stalled and the observed generation.
func (s *Scope) conclude(blockers []error) {
	if object, ok := s.object.(interface{ SetObservedGeneration(int64) }); ok && !s.unobserved {
		object.SetObservedGeneration(s.object.GetGeneration())
	}
	if len(blockers) > 0 {
		reason := ReasonCallFailed
		if problem := condition.AsProblem(blockers[0]); problem != nil {
			reason = problem.Reason
		}
		s.SetConditions(condition.False(condition.Ready, reason, "%s", blockers[0]))
	}
	for _, err := range blockers {
		if problem := condition.AsProblem(err); problem != nil && problem.Stalled {
			s.SetConditions(condition.True(condition.Stalled, problem.Reason, "%s", err))
			break
		}
	}
	if _, ok := s.conditions[condition.Stalled]; !ok {
		s.RemoveConditions(condition.Stalled)
	}
}

// gone reports whether the pass removed the last thing that held the object.
func (s *Scope) gone() bool {
	return s.object.GetDeletionTimestamp() != nil && len(s.object.GetFinalizers()) == 0
}

// split returns the errors that err joins, also from beneath a wrapper.
func split(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	if !ok {
		return []error{err}
	}
	var parts []error
	for _, part := range joined.Unwrap() {
		parts = append(parts, split(part)...)
	}
	if len(parts) == 1 {
		return []error{err} // with what the wrapper adds
	}
	return parts
}
