package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// unwatchedRetry follows a deletion: an old child may lack the label that our watches select.
const unwatchedRetry = time.Second

func (r *runtimeReconciler) tearDown(ctx context.Context, s *scope.Scope, in observe.Inputs) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(in.Runtime, plan.RuntimeFinalizer) {
		return reconcile.Result{}, nil
	}
	seen, step, err := r.nextStep(ctx, in, func(seen *plan.Observed) plan.Teardown {
		step := plan.TearDownRuntime(seen)
		if len(step.Delete) == 0 || !plan.IsBuiltIn(seen.Runtime) {
			return step
		}
		// The poller's readings may be from before the last writer ended.
		seen.Readings = r.poller.Ask(ctx, seen.FusePods())
		if err := plan.AwaitUploads(seen, time.Now()); err != nil {
			return plan.Teardown{Blocker: err}
		}
		return step
	})
	switch {
	case err != nil:
		return s.Report(ctx, err)
	case step.Blocker == nil:
		return s.Report(ctx, r.finish(ctx, s, seen, step))
	case len(step.Delete) > 0:
		s.WakeAfter(unwatchedRetry)
	}
	if isOursToUnbind(seen) {
		err = reportOnDataset(ctx, s, scope.New(r.client, seen.Dataset), seen.Dataset, fmt.Errorf("its ThinRuntime is being deleted; %w", step.Blocker))
	}
	return s.Report(ctx, errors.Join(step.Blocker, err))
}

func isOursToUnbind(seen *plan.Observed) bool {
	dataset := seen.Dataset
	return dataset != nil && dataset.DeletionTimestamp == nil && !scope.Paused(dataset) && plan.OtherEngine(dataset) == ""
}

// finish clears what is left once the volume and the workloads have gone.
func (r *runtimeReconciler) finish(ctx context.Context, s *scope.Scope, seen *plan.Observed, step plan.Teardown) error {
	for _, label := range step.NodeLabels {
		if err := r.unlabelNodes(ctx, label); err != nil {
			return err
		}
	}
	if err := r.removeHelmRelease(ctx, seen.Key); err != nil {
		return err
	}
	if isOursToUnbind(seen) {
		dataset := scope.New(r.client, seen.Dataset)
		if err := dataset.Patch(ctx, func() { seen.Dataset.OwnerReferences = seen.DatasetOwners(nil) }); err != nil {
			return err
		}
		seen.Dataset.Status = plan.UnboundStatus(seen.Dataset)
		dataset.RemoveConditions(conditionNotReady, plan.ConditionRestored, condition.Stalled)
		dataset.SetConditions(condition.AsProblem(plan.WithoutRuntime(seen.Dataset, "")).Condition(condition.Ready))
		if err := dataset.Save(ctx); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if err := r.edit(ctx, step.Edits...); err != nil {
		return err
	}
	return s.RemoveFinalizer(ctx, plan.RuntimeFinalizer)
}

func (r *runtimeReconciler) unlabelNodes(ctx context.Context, label string) error {
	nodes := &metav1.PartialObjectMetadataList{}
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := r.observer.Live.List(ctx, nodes, client.HasLabels{label}); err != nil {
		return fmt.Errorf("listing the nodes with the label %s: %w", label, err)
	}
	// No lock: nodes change all the time, and the patch names only our label.
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, label))
	for _, node := range nodes.Items {
		if err := r.client.Patch(ctx, &node, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing the label %s from node %s: %w", label, node.Name, err)
		}
	}
	return nil
}
