package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Condition is one aspect of an app's state. Unlike the standard condition it
// has no generation: read status.observedGeneration.
type Condition struct {
	// Type names the aspect.
	Type string `json:"type,omitempty"`
	// Status is True, False or Unknown.
	Status metav1.ConditionStatus `json:"status,omitempty"`
	// LastTransitionTime is when the status last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
	// Reason is the cause, as one word.
	Reason string `json:"reason,omitempty"`
	// Message is the cause, for people.
	Message string `json:"message,omitempty"`
}

// StandardConditions converts an app's conditions to the standard type.
func StandardConditions(conditions []Condition) []metav1.Condition {
	var out []metav1.Condition
	for _, c := range conditions {
		out = append(out, metav1.Condition{
			Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
		})
	}
	return out
}

// AppConditions converts standard conditions to an app's, dropping their generations.
func AppConditions(conditions []metav1.Condition) []Condition {
	var out []Condition
	for _, c := range conditions {
		out = append(out, Condition{
			Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
		})
	}
	return out
}
