package operation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

func (o *Operation) resolve(ref fluid.OperationRef) Ref {
	return Ref{ref.Kind, types.NamespacedName{Namespace: cmp.Or(ref.Namespace, o.GetNamespace()), Name: ref.Name}}
}

// describe leaves out the namespace if it is the operation's own.
func (o *Operation) describe(ref Ref) string {
	return string(ref.Kind) + " " + strings.TrimPrefix(ref.NamespacedName.String(), o.GetNamespace()+"/")
}

// released reports whether the operation in runAfter has been seen Complete.
func (o *Operation) released() bool {
	waiting := o.Status.WaitingFor.OperationComplete
	return waiting != nil && !*waiting
}

// placedBy returns the operation near whose node this one is to run.
func (o *Operation) placedBy() (Ref, bool) {
	if o.RunAfter == nil || !places(o.RunAfter.AffinityStrategy.Policy) {
		return Ref{}, false
	}
	return o.resolve(*cmp.Or(o.RunAfter.AffinityStrategy.DependOn, &o.RunAfter.OperationRef)), true
}

func places(policy fluid.AffinityPolicy) bool {
	return policy == fluid.AffinityRequire || policy == fluid.AffinityPrefer
}

// Awaits returns the operations whose outcome this one still needs. A Cron operation
// needs the one that places it for as long as it lives.
func (o *Operation) Awaits() []Ref {
	if o.RunAfter == nil || !o.IsCron() && o.started() || o.GetDeletionTimestamp() != nil {
		return nil
	}
	var refs []Ref
	if !o.released() {
		refs = append(refs, o.resolve(o.RunAfter.OperationRef))
	}
	if ref, ok := o.placedBy(); ok {
		refs = append(refs, ref)
	}
	return slices.Compact(refs)
}

func (o *Operation) succeeded() bool {
	return o.Status.Phase == fluid.OperationComplete || o.IsCron() && o.Status.LastSuccessfulTime != nil
}

// Cycle returns the error for an operation that waits for itself, through others or not.
func Cycle(o *Operation, others map[Ref]*Operation) error {
	visited := map[Ref]bool{}
	var find func(from *Operation, trail []string) []string
	find = func(from *Operation, trail []string) []string {
		for _, ref := range from.Awaits() {
			trail := append(slices.Clip(trail), o.describe(ref))
			if ref == o.Ref() {
				return trail
			}
			if next := others[ref]; next != nil && !visited[ref] && !next.succeeded() {
				visited[ref] = true
				if found := find(next, trail); found != nil {
					return found
				}
			}
		}
		return nil
	}
	if trail := find(o, []string{o.describe(o.Ref())}); trail != nil {
		return condition.Invalid(ReasonCycle, "spec.runAfter: these wait for each other: %s; remove one runAfter", strings.Join(trail, " → "))
	}
	return nil
}

// awaitEarlier returns why the operations before this one hold it back, and records in
// status whether the one in runAfter does.
func (s *Observed) awaitEarlier(status *fluid.OperationStatus) error {
	if s.RunAfter == nil {
		status.WaitingFor = fluid.WaitingStatus{}
		return nil
	}
	after := s.resolve(s.RunAfter.OperationRef)
	var err error
	if !s.released() {
		err = s.await("spec.runAfter", after)
	}
	status.WaitingFor.OperationComplete = new(err != nil)
	if by, ok := s.placedBy(); err == nil && ok && by != after && len(s.CronJobs) == 0 {
		err = s.await("spec.runAfter.affinityStrategy.dependOn", by)
	}
	return err
}

func (s *Observed) await(at string, ref Ref) error {
	other, name := s.Others[ref], s.describe(ref)
	if other != nil && other.succeeded() {
		return nil
	}
	if err := Cycle(s.Operation, s.Others); err != nil {
		return err
	}
	switch {
	case other == nil:
		return condition.Waiting(ReasonAwaitedMissing, "%s: there is no %s; create it, or name another", at, name)
	case other.Status.Phase == fluid.OperationFailed && !other.IsCron():
		return condition.Invalid(ReasonAwaitedFailed, "%s: %s has failed; make it again, or name another", at, name)
	}
	return condition.Waiting(ReasonAwaiting, "%s: %s is not Complete yet", at, name)
}

// Expiry returns when a finished operation is due to be deleted, if it ever is.
func (o *Operation) Expiry() (time.Time, bool) {
	if o.TTLSecondsAfterFinished == nil || !o.Finished() || len(o.Status.Conditions) == 0 {
		return time.Time{}, false
	}
	return o.Status.Conditions[0].LastTransitionTime.Add(time.Duration(*o.TTLSecondsAfterFinished) * time.Second), true
}

func (s *Observed) isAwaited() bool {
	for _, other := range s.Others {
		if slices.Contains(other.Awaits(), s.Ref()) {
			return true
		}
	}
	return false
}
