package operation

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// Holders returns the operations that have an entry in a Dataset's status.operationRef.
// The entries of a reference are its source's, and those of another engine's Dataset are
// not ours to keep, so these have none.
func Holders(dataset *fluid.Dataset) []Ref {
	if !lockable(dataset) {
		return nil
	}
	var refs []Ref
	for _, kind := range Kinds {
		for _, name := range entries(dataset, kind) {
			refs = append(refs, Ref{kind, types.NamespacedName{Namespace: dataset.Namespace, Name: name}})
		}
	}
	return refs
}

func lockable(dataset *fluid.Dataset) bool {
	return dataset != nil && plan.OtherEngine(dataset) == "" && !plan.IsReference(dataset)
}

func entries(dataset *fluid.Dataset, kind fluid.OperationKind) []string {
	return strings.FieldsFunc(dataset.Status.OperationRef[string(kind)], func(r rune) bool { return r == ',' })
}

// SetEntry adds an operation's entry to a Dataset's status or removes it, and has the phase follow.
func SetEntry(dataset *fluid.Dataset, ref Ref, held bool) {
	status := &dataset.Status
	names := slices.DeleteFunc(entries(dataset, ref.Kind), func(name string) bool { return name == ref.Name })
	if held {
		names = append(names, ref.Name)
	}
	slices.Sort(names)
	if status.OperationRef == nil {
		status.OperationRef = map[string]string{}
	}
	status.OperationRef[string(ref.Kind)] = strings.Join(names, ",")
	if len(names) == 0 {
		delete(status.OperationRef, string(ref.Kind))
	}
	if plan.IsBound(dataset) {
		status.Phase = fluid.DatasetBound
		if len(entries(dataset, fluid.DataMigrateKind)) > 0 {
			status.Phase = fluid.DatasetDataMigrating
		}
	}
}

// Abandons reports whether no pass over an operation will remove its entry from a
// Dataset: it is nil, as it has gone, or it now names another.
func Abandons(o *Operation, dataset *fluid.Dataset) bool {
	return o == nil || o.dataset.Name != dataset.Name
}

// Holds reports whether the operation has its entry.
func (s *Observed) Holds() bool { return slices.Contains(Holders(s.Target().Dataset), s.Ref()) }

// awaitTurn returns why the operation may not take its entry yet. Those that wait go in
// the order of their creation, so a stream of small operations cannot starve a migration.
func (s *Observed) awaitTurn() error {
	if s.Holds() {
		return nil
	}
	holders := Holders(s.Target().Dataset)
	var running, ahead []string
	for ref, other := range s.Others {
		switch {
		case ref == s.Ref() || other.Target() != s.Operation.Target() || !s.blocks && !other.blocks:
		case slices.Contains(holders, ref):
			running = append(running, s.describe(ref))
		case other.queued() && other.before(s.Operation):
			ahead = append(ahead, s.describe(ref))
		}
	}
	const why = "a DataMigrate with block runs alone"
	switch {
	case len(running) > 0:
		return condition.Waiting(ReasonDatasetBusy, "Dataset %s is in use by %s, and %s", s.dataset.Name, condition.Names(running), why)
	case len(ahead) > 0:
		return condition.Waiting(ReasonDatasetBusy, "Dataset %s goes first to %s, as %s", s.dataset.Name, condition.Names(ahead), why)
	}
	return nil
}

// queued reports whether an operation waits for nothing but its turn, or is about to be
// looked at. One that waits for anything else must hold up nobody: that may be its runAfter.
func (o *Operation) queued() bool {
	fresh := o.Status.Phase == "" && o.RunAfter == nil && !o.IsCron()
	return o.GetDeletionTimestamp() == nil && !scope.Paused(o) && (fresh || o.Reason() == ReasonDatasetBusy)
}

func (o *Operation) before(other *Operation) bool {
	return cmp.Or(
		o.GetCreationTimestamp().Compare(other.GetCreationTimestamp().Time),
		strings.Compare(o.GetName(), other.GetName()),
		cmp.Compare(o.Kind, other.Kind),
	) < 0
}
