// Package mirror plans the copies that an environment takes from those before it.
// One engine serves every kind; what is special to a kind is in its [Rules].
// It has no client and no clock.
package mirror

import (
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
)

// Rules are what is special to mirroring one kind. No method may change an
// object that it is given, except the planned one.
type Rules interface {
	Kind() v1alpha1.MirroredKind
	// New and NewList return empty objects of the kind.
	New() client.Object
	NewList() client.ObjectList
	// Clean clears what cannot go from one stage to the next. The engine has
	// already cleaned the metadata. It must list what to clear, never what to keep.
	Clean(planned client.Object, from, to *Stage)
	// Settle comes after the overrides, and says which fields are whose. Origin is
	// the object that the copy descends from. An objection stops the write.
	Settle(next *Copy, origin client.Object, to *Stage) *Objection
	// Lacks returns what a copy needs in order to work, but does not bring along.
	Lacks(planned client.Object, to *Stage) *Objection
}

// All returns the rules of every kind that is built, in the order to apply them.
func All() []Rules { return []Rules{Deployments{}} }

// Stage is what was observed of one environment.
type Stage struct {
	v1alpha1.EnvironmentTemplate
	Namespace    string
	NamespaceUID types.UID
	// Unavailable says why the namespace's contents mean nothing, such as "is
	// being deleted". It is empty if they can be trusted.
	Unavailable string

	Objects     map[v1alpha1.MirroredKind][]client.Object
	Autoscalers []autoscalingv2.HorizontalPodAutoscaler
	// ServiceAccounts is nil if they are not known.
	ServiceAccounts sets.Set[string]
}

// Objection is why a copy is not as it should be.
type Objection struct {
	Reason, Message string
}

func objection(reason, format string, args ...any) *Objection {
	return &Objection{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Copy is one object to write. Live is nil if it must be created.
type Copy struct {
	Kind          v1alpha1.MirroredKind
	Planned, Live client.Object
	// Keep lists fields, as dotted paths, that are written only at creation.
	Keep []string
	// Exclusive is the dotted path beneath which even what others add is drift.
	// Elsewhere their fields stay.
	Exclusive string
}

// Result is the plan for one environment.
type Result struct {
	Copies []Copy
	// Prune are copies whose source is gone.
	Prune   []client.Object
	Blocked []v1alpha1.BlockedCopy
	// Problem is set if the environment can take nothing at all.
	Problem error
}

// Block records why a copy is not as it should be, if why is not nil.
func (r *Result) Block(kind v1alpha1.MirroredKind, name string, why *Objection) {
	if why != nil {
		r.Blocked = append(r.Blocked, v1alpha1.BlockedCopy{Kind: kind, Name: name, Reason: why.Reason, Message: why.Message})
	}
}
