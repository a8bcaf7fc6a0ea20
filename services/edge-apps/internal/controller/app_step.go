package controller

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/owner"
)

// updated is the result of a write that does not go through the applier.
var updated = apply.Changes{{Action: apply.Updated}}

func (r appReconciler) applyStep(ctx context.Context, app *plan.App, step plan.Step) (apply.Changes, error) {
	var raw *unstructured.Unstructured
	switch step.Action {
	case plan.Leave:
		return nil, nil
	case plan.Adopt:
		return updated, owner.Adopt(ctx, r.GetClient(), app.Object, workload.Clone(step.Live).Object())
	case plan.Claim:
		return updated, r.claim(ctx, step)
	case plan.Patch:
		return updated, r.patch(ctx, step)
	case plan.Hold:
		// Leaving out a field that our types lack would restart the pods.
		var err error
		if raw, err = r.readRaw(ctx, step); err != nil {
			return nil, err
		}
	}
	object, err := step.Intent(raw)
	if err != nil {
		return nil, err
	}
	return r.Applier.Apply(ctx, apply.Set{Objects: []apply.Object{object}, Owns: owner.ControlledBy(app)})
}

func (r appReconciler) patch(ctx context.Context, step plan.Step) error {
	lock := client.MergeFromWithOptimisticLock{}
	if err := r.GetClient().Patch(ctx, workload.Clone(step.Want).Object(), client.MergeFromWithOptions(step.Live.Object(), lock)); err != nil {
		return fmt.Errorf("updating %s %s: %w", step.Live.Kind().Name, step.Live.GetName(), err)
	}
	return nil
}

// readRaw returns the very version of a workload that was planned for, with all its fields.
func (r appReconciler) readRaw(ctx context.Context, step plan.Step) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(step.Live.Kind().Name))
	err := r.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(step.Live.Object()), live)
	if apierrors.IsNotFound(err) || err == nil && live.GetResourceVersion() != step.Live.GetResourceVersion() {
		return nil, stale(step.Live.GetName())
	} else if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", step.Live.Kind().Name, step.Live.GetName(), err)
	}
	return live, nil
}
