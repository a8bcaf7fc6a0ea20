package engine

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// writeCopies writes each copy on its own, so that a refusal is reported under its name.
func (r *Engine) writeCopies(ctx context.Context, chain mirror.Chain, next *mirror.Result) error {
	var errs []error
	for _, c := range next.Copies {
		err := r.write(ctx, chain, c)
		switch {
		case err == nil && c.Once:
			// Only now: a record that came first would outlive a crash, and the copy never be made.
			next.CopiedOnce.Insert(c.Entry())
		case err != nil && !apierrors.IsConflict(err):
			reason := scope.ReasonCallFailed
			if problem := condition.AsProblem(err); problem != nil {
				reason = problem.Reason
			}
			next.Block(c.Kind, c.Planned.GetName(), &mirror.Objection{Reason: reason, Message: err.Error()})
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *Engine) write(ctx context.Context, chain mirror.Chain, c mirror.Copy) error {
	if c.Replace && c.Live != nil {
		return r.makeWay(ctx, chain, c)
	}
	if claimed, err := r.claim(ctx, c); claimed || err != nil {
		return err
	}
	object := apply.Object{Object: c.Planned, Keep: c.Keep, Once: c.Once}
	if c.Live != nil {
		object.IfVersion = c.Live.GetResourceVersion()
	}
	// A plan for an empty place must not be applied to what turns out to be there: it
	// would blank the keys of a Secret that someone has just filled in.
	appeared := false
	_, err := r.manager.Applier.Apply(ctx, apply.Set{Objects: []apply.Object{object}, Owns: func(live client.Object) bool {
		appeared = !c.Once && c.Live == nil && chain.MayWrite(live)
		return c.Once || chain.MayWrite(live) && !appeared
	}})
	if appeared {
		return outdated(string(c.Kind), c.Planned.GetName())
	}
	return err
}

// makeWay deletes a copy that cannot be changed in place; the next pass makes it again.
// A dry run comes first, lest a successor that is invalid leave nothing at all.
func (r *Engine) makeWay(ctx context.Context, chain mirror.Chain, c mirror.Copy) error {
	err := r.client.Create(ctx, c.Planned.DeepCopyObject().(client.Object), client.DryRunAll)
	if apierrors.IsInvalid(err) {
		return condition.Invalid(apply.ReasonRefused, "replacing %s %s: %v", c.Kind, c.Planned.GetName(), err)
	}
	if _, err := r.manager.Applier.Apply(ctx, apply.Set{Existing: []client.Object{c.Live}, Owns: chain.MayWrite}); err != nil {
		return err
	}
	return outdated(string(c.Kind), c.Planned.GetName())
}

func (r *Engine) store(ctx context.Context, revisions []*appsv1.ControllerRevision) error {
	var errs []error
	for _, revision := range revisions {
		var err error
		if revision.ResourceVersion == "" {
			err = r.client.Create(ctx, revision)
		} else {
			err = r.client.Update(ctx, revision)
		}
		switch {
		case err == nil:
			log.FromContext(ctx).Info("Offered a revision", "object", client.ObjectKeyFromObject(revision))
		case apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
			errs = append(errs, outdated("ControllerRevision", revision.Name))
		default:
			errs = append(errs, fmt.Errorf("storing ControllerRevision %s: %w", revision.Name, err))
		}
	}
	return errors.Join(errs...)
}

// outdated is the conflict that has a pass repeated quietly.
func outdated(kind, name string) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: kind}, name, errors.New("it has changed since it was planned for"))
}
