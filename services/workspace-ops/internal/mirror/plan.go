package mirror

import (
	"errors"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/condition"
)

// Plan returns what the chain's target should hold, given its overrides.
func Plan(chain Chain, overrides []v1alpha1.Override, kinds []Rules) Result {
	p := newPlanner(chain, kinds)
	if chain.Target().Sync == v1alpha1.SyncOnce {
		return p.planOnce(overrides)
	}

	var result Result
	in := p.trace()
	if in.follows() && in.before.stage.Unavailable != "" {
		upstream := in.before.stage
		if in.stage.Sync == v1alpha1.SyncContinuous {
			return Result{Problem: condition.Waiting("UpstreamUnavailable",
				"namespace %s %s; the copies here stay as they are meanwhile", upstream.Namespace, upstream.Unavailable)}
		}
		result.Problem = condition.Waiting("UpstreamUnavailable",
			"namespace %s %s; nothing new is offered meanwhile, and the pins still work", upstream.Namespace, upstream.Unavailable)
	}
	for _, at := range inOrder(in.arriving) {
		next, why := p.planCopy(in, at, overrides)
		if next != nil {
			result.Copies = append(result.Copies, *next)
		}
		result.Block(at.kind, at.name, why)
	}
	for _, at := range inOrder(in.declined) {
		result.Block(at.kind, at.name, in.declined[at])
	}
	p.retire(&result, in)
	result.unmatched(overrides, func(at slot) bool {
		_, arrives := in.arriving[at]
		_, awaitsPin := in.offered[at]
		return arrives || awaitsPin
	})
	if in.follows() && in.stage.Sync == v1alpha1.SyncPromoted {
		result.Problem = errors.Join(errors.Join(in.badPins...), p.planRevisions(&result, in), result.Problem)
	}
	return result
}

// planCopy returns the object to write, if any, and what to report about it.
func (p planner) planCopy(in *intake, at slot, overrides []v1alpha1.Override) (*Copy, *Objection) {
	offered, live, upstream := in.arriving[at], in.live[at], in.before.stage
	switch {
	case offered.object == nil && in.declined[at] != nil:
		return nil, nil
	case offered.object == nil:
		return nil, objection("SourceUnknown",
			"in %s it is a copy that is no longer kept in step, and may hold overrides; see that Environment, or remove annotation %s there to make it a source",
			upstream.Namespace, v1alpha1.CopyOfAnnotation)
	case live != nil && leaveAlone(live):
		return nil, nil
	case live != nil && !p.MayWrite(live):
		return nil, objection("Conflict",
			"an object of this name is here that is not a copy; delete it, or annotate it %s=true to hand it over", v1alpha1.AdoptAnnotation)
	}
	next := &Copy{Kind: at.kind, Live: live, Adopting: live != nil && !p.isCopy(live)}
	if why := p.shape(next, offered, in.stage, overrides); why != nil {
		return nil, why
	}
	p.mark(next, upstream, offered.app)
	return next, p.kinds[at.kind].Lacks(next.Planned, in.stage)
}

// shape fills in a copy from an offer, with what is its own environment's.
func (p planner) shape(next *Copy, offered offer, to *Stage, overrides []v1alpha1.Override) (why *Objection) {
	rules := p.kinds[next.Kind]
	next.Base = offered.object
	if next.Planned, why = applyOverrides(rules, offered.object, overrides); why != nil {
		return why
	}
	why = rules.Settle(next, offered.origin, to)
	seal(next.Planned)
	return why
}

// retire finds the copies whose source is gone by their marks, so no event need have
// been seen. They go in the reverse of the order in which they came.
func (p planner) retire(result *Result, in *intake) {
	for _, at := range slices.Backward(inOrder(in.live)) {
		object := in.live[at]
		if _, wanted := in.arriving[at]; wanted || !p.isCopy(object) {
			continue
		}
		switch orphan, why := in.orphaned(at); {
		case !orphan:
			result.Block(at.kind, at.name, why)
		case in.unmounted(at):
		case p.kinds[at.kind].Outlives(object):
			result.Release = append(result.Release, object)
		default:
			result.Prune = append(result.Prune, object)
		}
	}
}

// unmounted reports whether a claim for which nothing arrives still has its source, perhaps
// while a Deployment is made anew. Without our marks it would be a conflict when it is
// mounted again.
func (in *intake) unmounted(at slot) bool {
	return at.kind == v1alpha1.KindPersistentVolumeClaim && in.standsAtSource(at)
}

// standsAtSource reports whether the stage where the flow begins has a source in a slot.
func (in *intake) standsAtSource(at slot) bool {
	if in.follows() {
		return in.before.standsAtSource(at)
	}
	source := in.live[at]
	return source != nil && chosen(source) && !optedOut(source)
}

func (r *Result) unmatched(overrides []v1alpha1.Override, matches func(slot) bool) {
	for i, override := range overrides {
		if !matches(slot{override.Kind, override.Name}) {
			r.Block(override.Kind, override.Name, objection("NoMatch",
				"spec.overrides[%d] matches nothing that is mirrored here; correct its name or remove it", i))
		}
	}
}
