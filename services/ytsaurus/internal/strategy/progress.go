package strategy

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/ytsaurus/internal/layout"
)

// AwaitingDeletion returns since when an update has waited for a person to delete a group's pods.
func AwaitingDeletion(g layout.Group) (since time.Time, waiting bool) {
	if c := stored(g, waitingOnDelete); c != nil && c.Status == metav1.ConditionTrue && !isTrue(g, podsUpdated) {
		return c.LastTransitionTime.Time, true
	}
	return time.Time{}, false
}

// OverBudget reports whether a group's roll is held up by the pods that are down.
func OverBudget(g layout.Group) bool { return isTrue(g, budgetExhausted) && !isTrue(g, podsUpdated) }
