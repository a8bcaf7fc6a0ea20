package mirror

import (
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/condition"
)

// Chain is a workspace's environments, from the first to the one being planned.
type Chain struct {
	WorkspaceID string
	Stages      []*Stage
}

// offer is what a stage passes on under one name.
type offer struct {
	// object is as planned before overrides, so that none travels downstream. It
	// is nil if that is not known: later copies are then neither changed nor pruned.
	object client.Object
	// origin is the hand-made object that it descends from.
	origin client.Object
}

// Plan returns what the last stage of the chain should hold.
func Plan(chain Chain, overrides []v1alpha1.Override, kinds []Rules) Result {
	var result Result
	last := len(chain.Stages) - 1
	target := chain.Stages[last]
	switch {
	case target.Sync == v1alpha1.SyncPromoted || target.Sync == v1alpha1.SyncOnce:
		result.Problem = condition.Invalid("NotSupported",
			"sync: %s is not supported yet, so environment %s receives nothing; set it to Continuous or None in the Workspace or its class",
			target.Sync, target.Name)
		return result
	case chain.follows(last) && chain.Stages[last-1].Unavailable != "":
		upstream := chain.Stages[last-1]
		result.Problem = condition.Waiting("UpstreamUnavailable",
			"namespace %s %s; the copies here stay as they are meanwhile", upstream.Namespace, upstream.Unavailable)
		return result
	}
	for _, rules := range kinds {
		chain.planKind(&result, rules, overrides)
	}
	return result
}

func (c Chain) planKind(result *Result, rules Rules, overrides []v1alpha1.Override) {
	last := len(c.Stages) - 1
	target, kind := c.Stages[last], rules.Kind()
	arriving := c.arriving(rules, last)
	live := map[string]client.Object{}
	for _, object := range target.Objects[kind] {
		live[object.GetName()] = object
	}

	for _, name := range slices.Sorted(maps.Keys(arriving)) {
		next, why := c.planCopy(rules, arriving[name], live[name], overrides)
		if next != nil {
			result.Copies = append(result.Copies, *next)
		}
		result.Block(kind, name, why)
	}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		object := live[name]
		if _, wanted := arriving[name]; wanted || !c.follows(last) || !c.isCopy(object) || leaveAlone(object) {
			continue
		}
		if upstream := c.Stages[last-1]; lostUpstream(object, upstream) {
			result.Block(kind, name, objection("UpstreamReplaced",
				"its source was lost with an earlier namespace %s; create it there again, or delete this copy", upstream.Namespace))
		} else {
			result.Prune = append(result.Prune, object)
		}
	}
	for i, override := range overrides {
		if _, matches := arriving[override.Name]; override.Kind == kind && !matches {
			result.Block(kind, override.Name, objection("NoMatch",
				"spec.overrides[%d] matches nothing that is mirrored here; correct its name or remove it", i))
		}
	}
}

// planCopy returns the object to write, if any, and what to report about it.
func (c Chain) planCopy(rules Rules, offered offer, live client.Object, overrides []v1alpha1.Override) (*Copy, *Objection) {
	upstream, target := c.Stages[len(c.Stages)-2], c.Stages[len(c.Stages)-1]
	switch {
	case offered.object == nil:
		return nil, objection("SourceUnknown",
			"in %s it is a copy that is no longer kept in step, and may hold overrides; see that Environment, or remove annotation %s there to make it a source",
			upstream.Namespace, v1alpha1.CopyOfAnnotation)
	case live != nil && leaveAlone(live):
		return nil, nil
	case live != nil && !c.MayWrite(live):
		return nil, objection("Conflict",
			"an object of this name is here that is not a copy; delete it, or annotate it %s=true to hand it over", v1alpha1.AdoptAnnotation)
	}
	planned, why := applyOverrides(rules, offered.object, overrides)
	if why != nil {
		return nil, why
	}
	next := &Copy{Kind: rules.Kind(), Planned: planned, Live: live, Adopting: live != nil && !c.isCopy(live)}
	if why := rules.Settle(next, offered.origin, target); why != nil {
		return nil, why
	}
	c.mark(planned, upstream)
	return next, rules.Lacks(planned, target)
}

func (c Chain) follows(i int) bool { return i > 0 && c.Stages[i].Sync == v1alpha1.SyncContinuous }

// arriving returns what stage i takes from the one before, cleaned for its namespace.
func (c Chain) arriving(rules Rules, i int) map[string]offer {
	if !c.follows(i) {
		return map[string]offer{}
	}
	offers := c.leaving(rules, i-1)
	for name, offered := range offers {
		if offered.object != nil {
			offered.object = cleanMetadata(offered.object, c.Stages[i].Namespace)
			rules.Clean(offered.object, c.Stages[i-1], c.Stages[i])
			offers[name] = offered
		}
	}
	return offers
}

// leaving returns what stage i passes on. It starts from what is planned there, not
// from what exists, so a copy that was deleted by hand is not pruned downstream in
// the moment before it returns.
func (c Chain) leaving(rules Rules, i int) map[string]offer {
	stage := c.Stages[i]
	if stage.Unavailable != "" {
		return map[string]offer{}
	}
	offers := c.arriving(rules, i)
	for _, object := range stage.Objects[rules.Kind()] {
		name := object.GetName()
		_, planned := offers[name]
		switch {
		case optedOut(object):
			delete(offers, name)
		case planned && c.MayWrite(object):
		case !chosen(object):
			delete(offers, name)
		case !c.isCopy(object):
			offers[name] = offer{object: object, origin: object}
		case !c.follows(i) || c.Stages[i-1].Unavailable != "" || lostUpstream(object, c.Stages[i-1]) || leaveAlone(object):
			// This copy stays though nothing is planned for it. Any other is about to be pruned.
			offers[name] = offer{}
		}
	}
	return offers
}
