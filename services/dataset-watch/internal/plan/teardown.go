package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/condition"
)

// Teardown is the next step in taking a runtime down, or in letting a Dataset go.
// Unless it only waits, it must come from an observation that is not from a cache.
type Teardown struct {
	Delete []client.Object
	// Blocker is nil once nothing is left to delete or await. The rest is set only then.
	Blocker error
	// NodeLabels are to be removed from every node.
	NodeLabels []string
	Edits      []Edit
}

// OnlyWaits reports whether the step does nothing that cannot be undone.
func (t Teardown) OnlyWaits() bool { return t.Blocker != nil && len(t.Delete) == 0 }

// TearDownRuntime plans a runtime's deletion. It needs neither the Dataset nor the profile.
func TearDownRuntime(seen *Observed) Teardown {
	// The volume and the node labels of a Dataset that another engine serves are that engine's.
	ours := seen.Dataset == nil || OtherEngine(seen.Dataset) == ""
	if ours {
		if step := seen.removeVolume(); step.Blocker != nil {
			return step
		}
	}
	var children []client.Object
	children = appendControlled(children, seen.Runtime, seen.Workers)
	children = appendControlled(children, seen.Runtime, seen.DaemonSet)
	children = appendControlled(children, seen.Runtime, seen.ConfigMap)
	children = appendControlled(children, seen.Runtime, seen.ConfigSecret)
	children = appendControlled(children, seen.Runtime, seen.CopiedSecret)
	if len(children) > 0 {
		return deleting("the workloads and their config", children...)
	}
	if !ours {
		return Teardown{}
	}

	step := Teardown{Edits: seen.unwrap(nil)}
	names := seen.identity()
	// Both forms, since a DaemonSet keeps the key that it was made with.
	byUID := identity{key: names.key, uid: names.uid, byUID: true}
	for _, prefix := range []string{prefixFuse, prefixStorage} {
		step.NodeLabels = append(step.NodeLabels, names.label(prefix), byUID.label(prefix))
	}
	step.NodeLabels = lastOfEach(func(key string) string { return key }, step.NodeLabels)
	return step
}

// TearDownDataset plans a Dataset's deletion. Its runtime is collected after it, and
// takes the rest down.
func TearDownDataset(seen *Observed) Teardown {
	if len(seen.Referrers) > 0 {
		var names []string
		for _, key := range seen.Referrers {
			names = append(names, key.String())
		}
		return Teardown{Blocker: condition.Waiting(ReasonInUse, "deletion waits until these Datasets, which refer to it, are deleted: %s", condition.Names(names))}
	}
	if seen.Runtime == nil {
		// A runtime whose finalizer was removed by hand has left its volume.
		return seen.removeVolume()
	}
	return Teardown{Blocker: seen.inUse()}
}

func (o *Observed) inUse() error {
	if pods := o.holders(); len(pods) > 0 {
		return condition.Waiting(ReasonInUse, "deletion waits until these pods, which use the dataset, have ended: %s", o.podNames(pods))
	}
	return nil
}

func (o *Observed) removeVolume() Teardown {
	if err := o.inUse(); err != nil {
		return Teardown{Blocker: err}
	}
	if claim := o.ownClaim(); claim != nil {
		return deleting("PersistentVolumeClaim "+claim.Name, claim)
	}
	if volume := o.ownVolume(); volume != nil {
		return deleting("PersistentVolume "+volume.Name, volume)
	}
	return Teardown{}
}

func deleting(what string, objects ...client.Object) Teardown {
	step := Teardown{Blocker: condition.Waiting(ReasonDeleting, "deletion waits for %s to go; if this lasts, look for a finalizer there", what)}
	for _, object := range objects {
		if object.GetDeletionTimestamp() == nil {
			step.Delete = append(step.Delete, object)
		}
	}
	return step
}

func appendControlled[T any, P interface {
	*T
	client.Object
}](children []client.Object, owner metav1.Object, child P) []client.Object {
	if child != nil && metav1.IsControlledBy(child, owner) {
		return append(children, child)
	}
	return children
}
