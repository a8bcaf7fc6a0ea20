package mirror

import (
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// Rules are what is special to mirroring one kind. No method may change an object
// that it is given, except the planned one.
//
// Until Settle has run, an object on its way keeps its annotation quintet.dev/mirror,
// also through a revision. Clean may change it for the stages that follow.
type Rules interface {
	Kind() v1alpha1.MirroredKind
	// New and NewList return empty objects of the kind.
	New() client.Object
	NewList() client.ObjectList
	// Takes reports whether an object makes a hop. The engine has already left out what
	// is controlled, terminating or opted out. An objection is only reported.
	Takes(source client.Object, hop Hop) (bool, *Objection)
	// Clean clears what cannot go from one stage to the next. The engine has
	// already cleaned the metadata. It must list what to clear, never what to keep.
	Clean(planned client.Object, from, to *Stage)
	// Settle comes after the overrides, and says which fields are whose. Origin is
	// the object that the copy descends from. An objection stops the write.
	Settle(next *Copy, origin client.Object, to *Stage) *Objection
	// Lacks returns what a copy needs in order to work, but does not bring along.
	Lacks(planned client.Object, to *Stage) *Objection
	// Outlives reports whether a copy whose source is gone only loses our marks,
	// since it holds data. Any other is deleted.
	Outlives(live client.Object) bool
}

// Hop is one step from an environment to another.
type Hop struct {
	From, To *Stage
	// Deployments are those that make this hop. It is empty while they are being chosen.
	Deployments []*appsv1.Deployment
}

// Plain has the [Rules] of a kind with nothing special, for embedding.
type Plain struct{}

// Takes takes every object.
func (Plain) Takes(client.Object, Hop) (bool, *Objection) { return true, nil }

// Lacks finds nothing missing.
func (Plain) Lacks(client.Object, *Stage) *Objection { return nil }

// Outlives has every copy deleted with its source.
func (Plain) Outlives(client.Object) bool { return false }

// Copy is one object to write. Live is nil if it must be created. The write holds only
// for that very version of Live, so Planned may be derived from it.
type Copy struct {
	Kind          v1alpha1.MirroredKind
	Planned, Live client.Object
	// Base is Planned as it was before the overrides.
	Base client.Object
	// Adopting is set if Live was handed over and is not a copy yet.
	Adopting bool
	// Keep lists fields, as dotted paths, that are written only at creation.
	Keep []string
	// Exclusive lists the dotted paths beneath which even what others add is drift.
	// Elsewhere their fields stay.
	Exclusive []string
	// Replace has Live deleted and made again, as a field that cannot change differs.
	Replace bool
	// Once has it made with no mark, and never changed.
	Once bool
}
