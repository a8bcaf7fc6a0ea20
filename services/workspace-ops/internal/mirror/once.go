package mirror

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/workspace/v1alpha1"
)

// Entry returns a copy's line in status.copiedOnce.
func (c Copy) Entry() string { return slot{c.Kind, c.Planned.GetName()}.String() }

// planOnce copies what another environment holds and the target has never had.
func (p planner) planOnce(overrides []v1alpha1.Override) Result {
	target := p.Target()
	others := slices.Concat(p.Stages[:len(p.Stages)-1], p.Later)
	result := Result{CopiedOnce: p.seenOnce(others)}
	live := p.contents(target)
	had := func(at slot) bool { return live[at] != nil || result.CopiedOnce.Has(at.String()) }

	arriving, declined := map[slot]offer{}, map[slot]*Objection{}
	// Backward, so that the earliest environment has the last word.
	for _, from := range slices.Backward(others) {
		carried, why := p.carry(p.originals(from), from, target)
		for at, offered := range carried {
			arriving[at], declined[at] = offered, nil
		}
		for at := range why {
			declined[at] = why[at]
		}
	}
	for _, at := range inOrder(arriving) {
		if had(at) {
			continue
		}
		next := Copy{Kind: at.kind, Once: true}
		if why := p.shape(&next, arriving[at], target, overrides); why != nil {
			declined[at] = why
			continue
		}
		next.Planned = Unmarked(next.Planned)
		result.Copies = append(result.Copies, next)
	}
	for _, at := range inOrder(declined) {
		if !had(at) {
			result.Block(at.kind, at.name, declined[at])
		}
	}
	result.unmatched(overrides, func(at slot) bool { return had(at) || arriving[at].object != nil })
	return result
}

// originals returns what was made in a stage by hand. A marked copy may hold
// overrides, and its own source is among the environments too.
func (p planner) originals(stage *Stage) map[slot]offer {
	offers := map[slot]offer{}
	for at, object := range p.contents(stage) {
		if stage.Unavailable == "" && chosen(object) && !optedOut(object) && !p.isCopy(object) {
			offers[at] = offer{object: object, origin: object}
		}
	}
	return offers
}

// seenOnce returns what the target holds, and what it has held that another
// environment still does. Nothing is forgotten on the word of what cannot be read.
func (p planner) seenOnce(others []*Stage) sets.Set[string] {
	seen := sets.New[string]()
	for at, object := range p.contents(p.Target()) {
		// These two kinds are never copied once, so their names would only fill the status.
		if at.kind != v1alpha1.KindConfigMap && at.kind != v1alpha1.KindIngress && metav1.GetControllerOf(object) == nil {
			seen.Insert(at.String())
		}
	}
	held, unreadable := sets.New[string](), false
	for _, stage := range others {
		unreadable = unreadable || stage.Unavailable != ""
		for at := range p.contents(stage) {
			held.Insert(at.String())
		}
	}
	for _, entry := range p.Target().Status.CopiedOnce {
		kind, _, _ := strings.Cut(entry, "/")
		if unreadable || held.Has(entry) || p.kinds[v1alpha1.MirroredKind(kind)] == nil {
			seen.Insert(entry)
		}
	}
	return seen
}
