package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/owner"
)

// storeRevision does not use server-side apply, which would drop the nulls from the data.
func (r appReconciler) storeRevision(ctx context.Context, target revision.Target) error {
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

// apply carries out a plan, and returns it as refusals have changed it.
func (r appReconciler) apply(ctx context.Context, next plan.Plan) (plan.Plan, outcome) {
	app, done, tried := next.App, outcome{shared: r.sharedWrites, unchanged: sets.New[string]()}, sets.New[string]()
	// A workload is released before its successor is made, so that a pool never has two.
	done.run(ctx, slices.Concat(r.reown(app, next.Released, owner.Release), r.reown(app, next.Adopted, owner.Adopt)))
	if next.Staged() {
		next = r.start(ctx, next, &done, tried)
	}

	var writes []write
	for _, step := range next.Steps {
		if step.Action != plan.Leave && !tried.Has(step.Pool.Name) {
			writes = append(writes, r.writeFor(app, step))
		}
	}
	for _, w := range slices.Concat(next.Retired, next.Spares) {
		writes = append(writes, write{verb: deleting, name: w.GetName(), counts: true, do: r.prune(app, w.Object())})
	}
	for _, expired := range next.Expired {
		writes = append(writes, write{verb: pruning, name: expired.Name, do: r.prune(app, expired)})
	}
	done.run(ctx, writes)
	return next, done
}

// start updates the pools that a staged rollout has picked, in its order. A refusal counts as
// a failed pool and may halt it, so batches begin with one pool and grow while all goes well.
// A pool that was refused is then the first that the next pass tries, and alone.
func (r appReconciler) start(ctx context.Context, next plan.Plan, done *outcome, tried sets.Set[string]) plan.Plan {
	for size := 1; ; {
		var batch []write
		for _, pool := range next.Rollout.Starts {
			if len(batch) == size {
				break
			}
			if i, _ := slices.BinarySearchFunc(next.Steps, pool, func(s plan.Step, pool string) int {
				return strings.Compare(s.Pool.Name, pool)
			}); !tried.Has(pool) {
				tried.Insert(pool)
				batch = append(batch, r.writeFor(next.App, next.Steps[i]))
			}
		}
		if len(batch) == 0 {
			return next
		}
		refusals := map[string]string{}
		for _, w := range done.run(ctx, batch) {
			if refused(w.err) {
				refusals[w.name] = w.err.Error()
			}
		}
		if size *= 2; len(refusals) > 0 {
			next, size = next.Refused(refusals), 1
		}
	}
}

// refused tells the API server's verdict on an object from a failure that may pass.
func refused(err error) bool {
	if problem := condition.AsProblem(err); problem != nil {
		return problem.Reason == apply.ReasonRefused
	}
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}

func (r appReconciler) reown(app *plan.App, workloads []workload.Workload, change func(ctx context.Context, c client.Client, app, child client.Object) error) []write {
	var writes []write
	for _, w := range workloads {
		writes = append(writes, write{verb: updating, name: w.GetName(), do: func(ctx context.Context) (apply.Changes, error) {
			return updated, change(ctx, r.GetClient(), app.Object, workload.Clone(w).Object())
		}})
	}
	return writes
}

func (r appReconciler) prune(app *plan.App, object client.Object) func(context.Context) (apply.Changes, error) {
	return func(ctx context.Context) (apply.Changes, error) {
		return r.Applier.Apply(ctx, apply.Set{Existing: []client.Object{object}, Owns: owner.ControlledBy(app)})
	}
}

func (r appReconciler) writeFor(app *plan.App, step plan.Step) write {
	w := write{verb: updating, name: step.Pool.Name, counts: step.Updates()}
	if step.Action == plan.Create {
		w.verb, w.counts = creating, true
	}
	w.do = func(ctx context.Context) (apply.Changes, error) { return r.applyStep(ctx, app, step) }
	return w
}
