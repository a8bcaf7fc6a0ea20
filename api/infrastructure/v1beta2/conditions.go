package v1beta2

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition is a condition in the form of Cluster API's v1beta1 contract,
// which has a severity and no observed generation.
type Condition struct {
	// Type names the condition.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Type string `json:"type"`
	// Status is True, False or Unknown.
	Status metav1.ConditionStatus `json:"status"`
	// Severity says how much a false condition matters: Error, Warning or Info.
	// +kubebuilder:validation:MaxLength=32
	Severity string `json:"severity,omitempty"`
	// LastTransitionTime is when the status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	// Reason is the cause, in one CamelCase word.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`
	// Message is the cause and its cure, for people.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=10240
	Message string `json:"message,omitempty"`
}

func (c Condition) standard() metav1.Condition {
	return metav1.Condition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message}
}

func toStandard(conditions []Condition) []metav1.Condition {
	var out []metav1.Condition
	for _, c := range conditions {
		out = append(out, c.standard())
	}
	return out
}

// fromStandard keeps the severity of each condition that still says the same.
func fromStandard(conditions []metav1.Condition, old []Condition) []Condition {
	var out []Condition
	for _, c := range conditions {
		next := Condition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message}
		same := func(o Condition) bool {
			return o.Type == c.Type && o.Status == c.Status && o.Reason == c.Reason && o.Message == c.Message
		}
		if i := slices.IndexFunc(old, same); i >= 0 {
			next.Severity = old[i].Severity
		}
		out = append(out, next)
	}
	return out
}

// GetConditions returns the conditions in the standard form.
func (p *AWSMachinePool) GetConditions() []metav1.Condition { return toStandard(p.Status.Conditions) }

// SetConditions replaces the conditions.
func (p *AWSMachinePool) SetConditions(conditions []metav1.Condition) {
	p.Status.Conditions = fromStandard(conditions, p.Status.Conditions)
}

// GetConditions returns the conditions in the standard form.
func (p *AWSManagedMachinePool) GetConditions() []metav1.Condition {
	return toStandard(p.Status.Conditions)
}

// SetConditions replaces the conditions.
func (p *AWSManagedMachinePool) SetConditions(conditions []metav1.Condition) {
	p.Status.Conditions = fromStandard(conditions, p.Status.Conditions)
}

// GetConditions returns the conditions in the standard form.
func (p *AWSFargateProfile) GetConditions() []metav1.Condition {
	return toStandard(p.Status.Conditions)
}

// SetConditions replaces the conditions.
func (p *AWSFargateProfile) SetConditions(conditions []metav1.Condition) {
	p.Status.Conditions = fromStandard(conditions, p.Status.Conditions)
}

// GetConditions returns the conditions in the standard form.
func (p *ROSAMachinePool) GetConditions() []metav1.Condition { return toStandard(p.Status.Conditions) }

// SetConditions replaces the conditions.
func (p *ROSAMachinePool) SetConditions(conditions []metav1.Condition) {
	p.Status.Conditions = fromStandard(conditions, p.Status.Conditions)
}
