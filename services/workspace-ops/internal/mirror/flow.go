package mirror

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// writeOrder puts what pods need before them, and what sends them traffic after.
var writeOrder = []v1alpha1.MirroredKind{
	v1alpha1.KindSecret, v1alpha1.KindConfigMap, v1alpha1.KindPersistentVolumeClaim, v1alpha1.KindService,
	v1alpha1.KindDeployment, v1alpha1.KindIngress, v1alpha1.KindApplication,
}

// slot is an object's place, which is the same in every environment.
type slot struct {
	kind v1alpha1.MirroredKind
	name string
}

func (s slot) String() string { return string(s.kind) + "/" + s.name }

func inOrder[V any](bySlot map[slot]V) []slot {
	return slices.SortedFunc(maps.Keys(bySlot), func(a, b slot) int {
		return cmp.Or(cmp.Compare(slices.Index(writeOrder, a.kind), slices.Index(writeOrder, b.kind)), cmp.Compare(a.name, b.name))
	})
}

// offer is what a stage passes on in one slot.
type offer struct {
	// object is as planned before overrides, so that none travels downstream. It
	// is nil if that is not known: later copies are then neither changed nor pruned.
	object client.Object
	// origin is the hand-made object that it descends from or, if object is nil,
	// the copy that has stopped following.
	origin client.Object
	// app is set if it comes from a pinned revision.
	app string
}

// intake is what one stage has, and what it is to take from the one before.
type intake struct {
	stage *Stage
	// before is nil for the first stage.
	before *intake
	live   map[slot]client.Object
	// offered is what the stage before passes on, cleaned for this one.
	offered map[slot]offer
	// arriving is what this stage should hold. It differs from offered behind a gate.
	arriving map[slot]offer
	// declined says why something is not offered, or does not arrive.
	declined map[slot]*Objection
	// pinned has the revision in force of each app whose pin is good, and badPins the rest.
	pinned  map[string]string
	badPins []error
}

type planner struct {
	Chain
	kinds map[v1alpha1.MirroredKind]Rules
}

func newPlanner(chain Chain, kinds []Rules) planner {
	p := planner{Chain: chain, kinds: map[v1alpha1.MirroredKind]Rules{}}
	for _, rules := range kinds {
		p.kinds[rules.Kind()] = rules
	}
	return p
}

// trace follows the objects down the chain, and returns the last stage's intake.
func (p planner) trace() *intake {
	var in *intake
	for _, stage := range p.Stages {
		in = &intake{stage: stage, before: in, live: p.contents(stage)}
		if !in.follows() {
			continue
		}
		in.offered, in.declined = p.carry(p.leaving(in.before), in.before.stage, stage)
		in.arriving = in.offered
		if stage.Sync == v1alpha1.SyncPromoted {
			p.gate(in)
		}
	}
	return in
}

func (in *intake) follows() bool {
	return in.before != nil && (in.stage.Sync == v1alpha1.SyncContinuous || in.stage.Sync == v1alpha1.SyncPromoted)
}

func (p planner) contents(stage *Stage) map[slot]client.Object {
	live := map[slot]client.Object{}
	for kind := range p.kinds {
		for _, object := range stage.Objects[kind] {
			live[slot{kind, object.GetName()}] = object
		}
	}
	return live
}

// carry returns the offers that make a hop, cleaned for where they land, and why
// others do not.
func (p planner) carry(leaving map[slot]offer, from, to *Stage) (map[slot]offer, map[slot]*Objection) {
	carried, declined := map[slot]offer{}, map[slot]*Objection{}
	take := func(at slot, hop Hop) bool {
		offered := leaving[at]
		if offered.object != nil {
			takes, why := p.kinds[at.kind].Takes(offered.object, hop)
			if why != nil {
				declined[at] = why
			}
			if !takes {
				return false
			}
			offered.object = cleanMetadata(offered.object, to.Namespace)
			p.kinds[at.kind].Clean(offered.object, from, to)
		}
		carried[at] = offer{object: offered.object, origin: offered.origin}
		return true
	}

	// Deployments go first, as they decide which claims do.
	hop, slots := Hop{From: from, To: to}, inOrder(leaving)
	for _, at := range slots {
		if at.kind == v1alpha1.KindDeployment && take(at, Hop{From: from, To: to}) {
			hop.Deployments = append(hop.Deployments, cmp.Or(carried[at].object, carried[at].origin).(*appsv1.Deployment))
		}
	}
	for _, at := range slots {
		if at.kind != v1alpha1.KindDeployment {
			take(at, hop)
		}
	}
	return carried, declined
}

// leaving returns what a stage passes on. It starts from what is planned there, not
// from what exists, so a copy that was deleted by hand is not pruned downstream in
// the moment before it returns.
func (p planner) leaving(in *intake) map[slot]offer {
	offers := map[slot]offer{}
	if in.stage.Unavailable != "" {
		return offers
	}
	maps.Copy(offers, in.arriving)
	for at, object := range in.live {
		_, planned := offers[at]
		switch {
		case optedOut(object):
			delete(offers, at)
		case planned && p.MayWrite(object):
		case !chosen(object):
			delete(offers, at)
		case !p.isCopy(object):
			offers[at] = offer{object: object, origin: object}
		default:
			if orphan, _ := in.orphaned(at); !orphan {
				offers[at] = offer{origin: object}
			} else if p.kinds[at.kind].Outlives(object) && !in.unmounted(at) {
				// It is about to lose our marks, and so to be a source. Were it left out until
				// then, the next environment would let go of its copy, and find that in the way.
				bare := Unmarked(object)
				offers[at] = offer{object: bare, origin: bare}
			}
		}
	}
	return offers
}

// orphaned reports whether a copy for which nothing arrives has lost its source.
// If not it stays as it is, and the objection, if any, says why.
func (in *intake) orphaned(at slot) (bool, *Objection) {
	object := in.live[at]
	if !in.follows() || leaveAlone(object) {
		return false, nil
	}
	switch upstream := in.before.stage; {
	case in.gated(at):
		return in.pinned[appOf(object)] != "", nil
	case upstream.Unavailable != "":
		return false, nil
	case lostUpstream(object, upstream):
		return false, objection("UpstreamReplaced",
			"its source was lost with an earlier namespace %s; create it there again, or delete this copy", upstream.Namespace)
	}
	return true, nil
}
