package mirror

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// Source returns the environment before the last stage, and how the last follows it.
// Both are empty for a first environment that takes nothing.
func (c Chain) Source() (upstream string, sync v1alpha1.SyncMode) {
	last := len(c.Stages) - 1
	if c.Target().Sync == v1alpha1.SyncOnce {
		return "", v1alpha1.SyncOnce
	}
	if last == 0 {
		return "", ""
	}
	return c.Stages[last-1].Name, c.Stages[last].Sync
}

// Ready returns the condition of a last stage whose plan has been carried out.
func (c Chain) Ready() metav1.Condition {
	switch upstream, sync := c.Source(); {
	case sync == v1alpha1.SyncOnce:
		return condition.True(condition.Ready, "CopiedOnce", "has had one copy of what the other environments hold")
	case upstream == "":
		return condition.True(condition.Ready, "First", "workloads start here")
	case sync == v1alpha1.SyncNone:
		return condition.True(condition.Ready, "NotMirrored", "sync is None, so nothing is taken from %s", upstream)
	case sync == v1alpha1.SyncPromoted:
		return condition.True(condition.Ready, "Promoted", "runs the pinned revisions; status.apps has those on offer from %s", upstream)
	default:
		return condition.True(condition.Ready, "Mirrored", "in step with %s", upstream)
	}
}

// Blocker returns the first blocked copy as a problem, or nil if there is none.
func (r *Result) Blocker() error {
	if len(r.Blocked) == 0 {
		return nil
	}
	first, more := r.Blocked[0], ""
	if n := len(r.Blocked) - 1; n > 0 {
		more = fmt.Sprintf(" (and %d more in status.blocked)", n)
	}
	return &condition.Problem{
		Reason: first.Reason, Message: fmt.Sprintf("%s %s: %s%s", first.Kind, first.Name, first.Message, more),
		// A failed call is retried, and a deletion awaited. Everything else needs a person.
		Stalled: first.Reason != scope.ReasonCallFailed && first.Reason != apply.ReasonTerminating,
	}
}
