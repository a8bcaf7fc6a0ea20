// Package condition reads, writes and sums up conditions, whatever type a kind
// stores them as. It has no client and no clock, so plans can use it.
package condition

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Ready is true when an object is as its spec asks. Otherwise its message
	// names the first blocker and the cure.
	Ready = "Ready"
	// Stalled is present, and true, only while a person must act.
	Stalled = "Stalled"
)

// maxMessage is below the tightest limit that any of our schemas puts on a message.
const maxMessage = 8192

// Object is a kind with conditions. It converts them to and from its own type,
// dropping what its schema has no room for.
type Object interface {
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
}

// True returns a true condition. Its message must hold no time or request ID, or
// every pass would write the status again.
func True(conditionType, reason, format string, args ...any) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// False is like [True], for a false condition.
func False(conditionType, reason, format string, args ...any) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Get returns a copy of the object's condition of that type, or nil.
func Get(object Object, conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(slices.Clone(object.GetConditions()), conditionType)
}

// IsTrue reports whether the object has that condition, and it is true.
func IsTrue(object Object, conditionType string) bool {
	return meta.IsStatusConditionTrue(object.GetConditions(), conditionType)
}

// Set adds or replaces conditions, keeping their order. A condition's transition
// time becomes now only if its status changes.
func Set(object Object, now time.Time, conditions ...metav1.Condition) {
	all := slices.Clone(object.GetConditions())
	for _, c := range conditions {
		// The API server stores whole seconds.
		c.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
		if len(c.Message) > maxMessage {
			c.Message = strings.ToValidUTF8(c.Message[:maxMessage], "") + "…"
		}
		meta.SetStatusCondition(&all, c)
	}
	object.SetConditions(all)
}

// Remove takes conditions of these types off the object.
func Remove(object Object, conditionTypes ...string) {
	all := object.GetConditions()
	kept := slices.DeleteFunc(slices.Clone(all), func(c metav1.Condition) bool { return slices.Contains(conditionTypes, c.Type) })
	if len(kept) != len(all) {
		object.SetConditions(kept)
	}
}

// Summarize returns the [Ready] condition that parts add up to: false with the
// reason and message of the first that is not true, else true with the given reason.
func Summarize(reason string, parts ...metav1.Condition) metav1.Condition {
	for _, part := range parts {
		if part.Status != metav1.ConditionTrue {
			return False(Ready, part.Reason, "%s", part.Message)
		}
	}
	return True(Ready, reason, "")
}

// Names joins names for a message: sorted, and at most five of them.
func Names(names []string) string {
	const most = 5
	names = slices.Sorted(slices.Values(names))
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
