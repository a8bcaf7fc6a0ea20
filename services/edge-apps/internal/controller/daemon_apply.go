package controller

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/owner"
)

// outcome is what came of carrying out a plan.
type outcome struct {
	created, deleted int
	// provisioning has the creates and deletes that failed, and updating the rest.
	// Conflicts are in errs alone.
	provisioning, updating []failure
	errs                   []error
}

// failure is named after its pool, or its object if that serves none.
type failure struct {
	name string
	err  error
}

func (o *outcome) record(list *[]failure, name string, changes apply.Changes, err error) {
	o.created += changes.Count(apply.Created)
	o.deleted += changes.Count(apply.Deleted)
	if err == nil {
		return
	}
	o.errs = append(o.errs, err)
	if !apierrors.IsConflict(err) {
		*list = append(*list, failure{name, err})
	}
}

// storeRevision does not use server-side apply, which would drop the nulls from the data.
func (r daemonReconciler) storeRevision(ctx context.Context, target revision.Target) error {
	if !target.Write {
		return nil
	}
	var err error
	if stored := target.Revision.DeepCopy(); stored.ResourceVersion == "" {
		err = r.GetClient().Create(ctx, stored)
	} else {
		err = r.GetClient().Update(ctx, stored)
	}
	if err != nil {
		return fmt.Errorf("storing ControllerRevision %s: %w", target.Revision.Name, err)
	}
	return nil
}

// apply carries out every step, whatever becomes of the others.
func (r daemonReconciler) apply(ctx context.Context, next plan.Plan) outcome {
	var done outcome
	daemon := next.App.YurtAppDaemon
	prune := func(object client.Object) (apply.Changes, error) {
		return r.Applier.Apply(ctx, apply.Set{Existing: []client.Object{object}, Owns: owner.ControlledBy(daemon)})
	}

	for _, w := range next.Released {
		done.record(&done.updating, w.GetName(), nil, owner.Release(ctx, r.GetClient(), daemon, workload.Clone(w).Object()))
	}
	for _, w := range next.Adopted {
		done.record(&done.updating, w.GetName(), nil, owner.Adopt(ctx, r.GetClient(), daemon, workload.Clone(w).Object()))
	}
	for _, step := range next.Steps {
		list := &done.updating
		if step.Action == plan.Create {
			list = &done.provisioning
		}
		changes, err := r.applyStep(ctx, next.App, step)
		done.record(list, step.Pool.Name, changes, err)
	}
	for _, w := range slices.Concat(next.Retired, next.Spares) {
		changes, err := prune(w.Object())
		done.record(&done.provisioning, w.GetName(), changes, err)
	}
	for _, expired := range next.Expired {
		_, err := prune(expired)
		done.record(&done.updating, expired.Name, nil, err)
	}
	return done
}

func (r daemonReconciler) applyStep(ctx context.Context, app *plan.App, step plan.Step) (apply.Changes, error) {
	switch step.Action {
	case plan.Leave:
		return nil, nil
	case plan.Adopt:
		return nil, owner.Adopt(ctx, r.GetClient(), app.YurtAppDaemon, workload.Clone(step.Live).Object())
	case plan.Claim:
		return nil, r.claim(ctx, step)
	case plan.Patch:
		lock := client.MergeFromWithOptimisticLock{}
		return nil, r.GetClient().Patch(ctx, step.Want.Object(), client.MergeFromWithOptions(step.Live.Object(), lock))
	}

	object := apply.Object{Object: step.Want.Manifest(), Keep: []string{"spec.replicas"}}
	if step.Rescale {
		object.Overwrite = object.Keep
	}
	if step.Live != nil {
		// The stamp was read from this version. An older one's would restart the pods again.
		object.IfVersion = step.Live.GetResourceVersion()
	}
	return r.Applier.Apply(ctx, apply.Set{Objects: []apply.Object{object}, Owns: owner.ControlledBy(app)})
}
