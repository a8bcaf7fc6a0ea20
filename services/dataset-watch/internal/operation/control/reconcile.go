package control

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/owner"
	"quintet.dev/shared/scope"
)

const (
	// fieldManager is the name under which the manager's Applier writes.
	fieldManager = "quintet-dataset-watch"
	// namesakeRetry is for a Job in our way, which our watches may not select.
	namesakeRetry = 5 * time.Second
	// conflictRetry is for a conflict that no change caused, and so no event follows.
	conflictRetry = time.Second
)

type reconciler struct {
	*observer
	client  client.Client
	applier *apply.Applier
	events  events.EventRecorder
}

func (r *reconciler) reconcile(ctx context.Context, op *operation.Operation) (reconcile.Result, error) {
	deleted := op.GetDeletionTimestamp() != nil
	if deleted && !controllerutil.ContainsFinalizer(op.Object, op.Finalizer()) {
		return reconcile.Result{}, nil
	}
	s := scope.New(r.client, op.Object)
	seen, next, err := r.plan(ctx, op)
	if apierrors.IsConflict(err) {
		return s.Report(ctx, err)
	} else if err != nil {
		// A failed read says nothing about the operation, and must not hide what its status has.
		return reconcile.Result{}, err
	}
	if err := r.carryOut(ctx, s, seen, next); err != nil {
		if op.Finished() && !apierrors.IsConflict(err) {
			return reconcile.Result{}, err
		}
		*op.Status = next.Postponed(seen)
		return s.Report(ctx, err)
	}
	if next.Expire {
		return reconcile.Result{}, r.remove(ctx, op.Object, metav1.DeletePropagationBackground)
	}
	if next.Release {
		return s.Report(ctx, s.RemoveFinalizer(ctx, op.Finalizer()))
	}
	if next.Untouched {
		return reconcile.Result{RequeueAfter: max(next.Wake, 0)}, nil
	}
	return r.report(ctx, s, op, next)
}

// plan decides from the cache, and again from the API server if that calls for a step.
func (r *reconciler) plan(ctx context.Context, op *operation.Operation) (*operation.Observed, *operation.Plan, error) {
	seen, err := r.observe(ctx, op)
	if err != nil {
		return nil, nil, err
	}
	next := operation.Next(seen)
	if !next.Acts(seen) {
		return seen, next, nil
	}
	if seen, err = r.confirm(ctx, op, next.Expire); err != nil {
		return nil, nil, err
	}
	return seen, operation.Next(seen), nil
}

// carryOut stores the finalizer before the entry, and the entry before any Job may run.
func (r *reconciler) carryOut(ctx context.Context, s *scope.Scope, seen *operation.Observed, next *operation.Plan) error {
	if seen.GetDeletionTimestamp() == nil && !seen.Finished() {
		err := s.Patch(ctx, func() {
			controllerutil.AddFinalizer(seen.Object, seen.Finalizer())
			if next.Owner != nil {
				seen.SetOwnerReferences(append(slices.DeleteFunc(seen.GetOwnerReferences(), operation.IsDataset), *next.Owner))
			}
		})
		if err != nil {
			return err
		}
	}
	if err := r.enter(ctx, seen, next); err != nil {
		return err
	}
	if next.Uninstall {
		if err := r.removeHelmRecords(ctx, seen); err != nil {
			return err
		}
	}
	for _, object := range next.Delete {
		// In the foreground, so that a Job is there for as long as its pods are.
		if err := r.remove(ctx, object, metav1.DeletePropagationForeground); err != nil {
			return err
		}
	}
	for _, object := range next.Objects {
		// One by one: a Job must not start on a script that is someone else's.
		if _, err := r.applier.Apply(ctx, apply.Set{Objects: []apply.Object{object}, Owns: owner.ControlledBy(seen)}); err != nil {
			return err
		}
	}
	for _, edit := range next.Edits {
		patch := client.MergeFromWithOptions(edit.Before, client.MergeFromWithOptimisticLock{})
		if err := r.client.Patch(ctx, edit.After, patch, client.FieldOwner(fieldManager)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("updating %s: %w", edit.After.GetName(), err)
		}
	}
	return nil
}

// enter takes or drops the operation's entry. One whose Jobs cannot start holds none.
func (r *reconciler) enter(ctx context.Context, seen *operation.Observed, next *operation.Plan) error {
	var blocker error
	if next.Refresh != "" {
		blocker = r.refresh(ctx, seen, string(next.Refresh))
	}
	if blocker == nil && len(seen.Jobs) == 0 {
		blocker = r.rehearse(ctx, seen, next)
	}
	if blocker != nil && condition.AsProblem(blocker) == nil {
		return blocker
	}
	if hold := next.Hold && blocker == nil; hold != seen.Holds() {
		dataset := seen.Target().Dataset.DeepCopy()
		operation.SetEntry(dataset, seen.Ref(), hold)
		if err := saveEntries(ctx, r.client, dataset); err != nil {
			return err
		}
	}
	return blocker
}

// saveEntries carries the resourceVersion from which the entries were decided.
func saveEntries(ctx context.Context, c client.Client, dataset *fluid.Dataset) error {
	if dataset.Status.Conditions == nil {
		// The schema requires the list.
		dataset.Status.Conditions = []fluid.DatasetCondition{}
	}
	if err := c.Status().Update(ctx, dataset); err != nil {
		return fmt.Errorf("writing status.operationRef of Dataset %s: %w", dataset.Name, err)
	}
	return nil
}

// rehearse asks the API server whether it would take the first Job and its script.
func (r *reconciler) rehearse(ctx context.Context, seen *operation.Observed, next *operation.Plan) error {
	if len(next.Starts()) == 0 {
		return nil
	}
	for _, object := range next.Objects {
		trial := object.DeepCopyObject().(client.Object)
		kind, _ := r.client.GroupVersionKindFor(trial)
		name := kind.Kind + " " + trial.GetName()
		switch err := r.client.Create(ctx, trial, client.DryRunAll); {
		case apierrors.IsInvalid(err):
			return condition.Invalid(apply.ReasonRefused, "creating %s: %v", name, err)
		case apierrors.IsForbidden(err):
			// A quota or a policy, which no watch of ours sees change.
			return &condition.Problem{Reason: apply.ReasonRefused, Message: fmt.Sprintf("creating %s: %v", name, err), RetryAfter: time.Minute}
		case apierrors.IsAlreadyExists(err):
			if err := r.live.Get(ctx, client.ObjectKeyFromObject(trial), trial); err != nil {
				return fmt.Errorf("reading %s: %w", name, err)
			} else if !metav1.IsControlledBy(trial, seen) {
				return &condition.Problem{
					Reason: apply.ReasonConflict, RetryAfter: namesakeRetry, Stalled: metav1.GetControllerOf(trial) == nil,
					Message: name + " exists and is not this operation's; delete it, or give the operation another name",
				}
			}
		case err != nil:
			return fmt.Errorf("trying %s: %w", name, err)
		}
		if _, isJob := trial.(*batchv1.Job); isJob {
			break
		}
	}
	return nil
}

// remove deletes an object, if it is still as it was observed.
func (r *reconciler) remove(ctx context.Context, object client.Object, how metav1.DeletionPropagation) error {
	err := r.client.Delete(ctx, object, client.PropagationPolicy(how), client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", object.GetName(), err)
	}
	return nil
}

// report sends an event only with the write that records what it announces.
func (r *reconciler) report(ctx context.Context, s *scope.Scope, op *operation.Operation, next *operation.Plan) (reconcile.Result, error) {
	phase, version := op.Status.Phase, op.GetResourceVersion()
	*op.Status = next.Status
	if next.Blocker == nil {
		s.SetConditions(next.Ready)
	}
	s.WakeAfter(next.Wake)
	result, err := s.Report(ctx, next.Blocker)
	if op.GetResourceVersion() == version || next.Outcome == nil && op.Status.Phase == phase {
		return result, err
	}
	switch op.Status.Phase {
	case fluid.OperationComplete:
		r.events.Eventf(op.Object, nil, corev1.EventTypeNormal, "DataOperationSucceed", "Run", "%s %s succeeded", op.Kind, op.GetName())
	case fluid.OperationFailed:
		r.events.Eventf(op.Object, nil, corev1.EventTypeWarning, "DataOperationFailed", "Run", "%.900s", next.Blocker.Error())
	}
	return result, err
}
