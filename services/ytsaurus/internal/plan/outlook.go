package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/shared/condition"
)

// Sealed stands for a Secret's value that was not read. A plan takes it to be the one that was last registered.
const Sealed = "\x00sealed"

// The conditions of the operator's own upkeep, which also name its calls.
const (
	ConditionPatches = patchApplied
	ConditionHealth  = updateIsPossible
)

const bundleCheck = "bundle health for "

// Assumed returns the call's outcome in a healthy cluster, without making it.
func (c Call) Assumed() Outcome {
	outcome := Outcome{Digest: c.Digest, Ended: true}
	if c.Name == updateIsPossible {
		outcome.Conditions = []metav1.Condition{condition.True(updateIsPossible, "HealthChecks", "the checks are assumed to pass")}
	}
	return outcome
}

// Checks reports whether the call is a check of health, which changes nothing.
func (c Call) Checks() bool {
	return c.Name == updateIsPossible || strings.HasPrefix(c.Name, bundleCheck)
}

// StepsOf returns the steps of the update under way, and the place of the present one, or -1 before the first.
// There are none until they have been fixed.
func StepsOf(yt *ytv1.Ytsaurus) (steps update.Table, at int) {
	fixed := meta.FindStatusCondition(yt.Status.UpdateStatus.Conditions, stepsFixed)
	if fixed == nil || yt.Status.State != ytv1.ClusterStateUpdating {
		return nil, -1
	}
	known := slices.Concat(update.Ordinary, update.Maintenance)
	for _, state := range strings.Fields(fixed.Message) {
		if i := known.Index(ytv1.UpdateState(state)); i >= 0 {
			steps = append(steps, known[i])
		}
	}
	return steps, steps.Index(yt.Status.UpdateStatus.State)
}

// Reported returns a component's condition, or nil, and whether it says that others may depend on the component.
func Reported(yt *ytv1.Ytsaurus, title string) (reported *metav1.Condition, works bool) {
	reported = condition.Get(yt, readyCondition(title))
	return reported, reported != nil && verdict{status: reported.Reason}.works()
}

// PatchFailed reports whether a condition tells of Cypress patches that are malformed or were refused.
func PatchFailed(c metav1.Condition) bool { return patchFailed(c) }

// Troubled reports whether a pod's status tells why it does not run.
func Troubled(pod corev1.Pod) bool { return podTrouble(pod) != "" }

// JobTrouble returns what a job's condition remembers of a pod in trouble, as a clause to append,
// and the last line of its log. Either may be "".
func JobTrouble(stored metav1.Condition) (clause, lastLine string) {
	_, trouble, found := strings.Cut(stored.Message, troublePrefix)
	if !found {
		return "", ""
	}
	if _, said, _ := strings.Cut(trouble, ": "); said != saidNothing {
		lastLine = said
	}
	return troublePrefix + trouble, lastLine
}
