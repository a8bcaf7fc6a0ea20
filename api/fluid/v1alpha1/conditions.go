package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition is one aspect of the state of a runtime or an operation.
type Condition struct {
	// Type names the aspect.
	Type string `json:"type"`

	// Status is True, False or Unknown.
	Status corev1.ConditionStatus `json:"status"`

	// Reason is the cause, as one word.
	Reason string `json:"reason,omitempty"`

	// Message is the cause, for a person.
	Message string `json:"message,omitempty"`

	// LastProbeTime is no earlier than lastTransitionTime. It is not renewed while nothing changes.
	LastProbeTime metav1.Time `json:"lastProbeTime,omitempty,omitzero"`

	// LastTransitionTime is when the status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty,omitzero"`
}

// DatasetCondition is one aspect of a dataset's state.
type DatasetCondition struct {
	// Type names the aspect.
	Type string `json:"type"`

	// Status is True, False or Unknown.
	Status corev1.ConditionStatus `json:"status"`

	// Reason is the cause, as one word.
	Reason string `json:"reason,omitempty"`

	// Message is the cause, for a person.
	Message string `json:"message,omitempty"`

	// LastUpdateTime is no earlier than lastTransitionTime. It is not renewed while nothing changes.
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty,omitzero"`

	// LastTransitionTime is when the status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty,omitzero"`
}

func (c Condition) standard() metav1.Condition {
	return metav1.Condition{
		Type:               c.Type,
		Status:             metav1.ConditionStatus(c.Status),
		Reason:             c.Reason,
		Message:            c.Message,
		LastTransitionTime: c.LastTransitionTime,
	}
}

func toStandard(conditions []Condition) []metav1.Condition {
	var out []metav1.Condition
	for _, c := range conditions {
		out = append(out, c.standard())
	}
	return out
}

// fromStandard never returns nil, because some schemas require the list.
// It reads no clock and keeps an unchanged condition's times, so a repeat causes no write.
func fromStandard(conditions []metav1.Condition, old []Condition) []Condition {
	out := make([]Condition, 0, len(conditions))
	for _, c := range conditions {
		next := Condition{
			Type:               c.Type,
			Status:             corev1.ConditionStatus(c.Status),
			Reason:             c.Reason,
			Message:            c.Message,
			LastProbeTime:      c.LastTransitionTime,
			LastTransitionTime: c.LastTransitionTime,
		}
		for _, was := range old {
			if was.Type == next.Type && was.Status == next.Status && was.Reason == next.Reason && was.Message == next.Message {
				next.LastProbeTime = was.LastProbeTime
			}
		}
		out = append(out, next)
	}
	return out
}

// The two condition types differ only in the name of one time.
func (d *Dataset) conditions() []Condition {
	var out []Condition
	for _, c := range d.Status.Conditions {
		out = append(out, Condition{c.Type, c.Status, c.Reason, c.Message, c.LastUpdateTime, c.LastTransitionTime})
	}
	return out
}

// GetConditions returns the conditions in Kubernetes' standard form.
func (d *Dataset) GetConditions() []metav1.Condition { return toStandard(d.conditions()) }

// SetConditions replaces the conditions.
func (d *Dataset) SetConditions(conditions []metav1.Condition) {
	out := make([]DatasetCondition, 0, len(conditions))
	for _, c := range fromStandard(conditions, d.conditions()) {
		out = append(out, DatasetCondition{c.Type, c.Status, c.Reason, c.Message, c.LastProbeTime, c.LastTransitionTime})
	}
	d.Status.Conditions = out
}

// GetConditions returns the conditions in Kubernetes' standard form.
func (r *ThinRuntime) GetConditions() []metav1.Condition { return toStandard(r.Status.Conditions) }

// SetConditions replaces the conditions.
func (r *ThinRuntime) SetConditions(conditions []metav1.Condition) {
	r.Status.Conditions = fromStandard(conditions, r.Status.Conditions)
}

// GetConditions returns the conditions in Kubernetes' standard form.
func (l *DataLoad) GetConditions() []metav1.Condition { return toStandard(l.Status.Conditions) }

// SetConditions replaces the conditions.
func (l *DataLoad) SetConditions(conditions []metav1.Condition) {
	l.Status.Conditions = fromStandard(conditions, l.Status.Conditions)
}

// GetConditions returns the conditions in Kubernetes' standard form.
func (p *DataProcess) GetConditions() []metav1.Condition { return toStandard(p.Status.Conditions) }

// SetConditions replaces the conditions.
func (p *DataProcess) SetConditions(conditions []metav1.Condition) {
	p.Status.Conditions = fromStandard(conditions, p.Status.Conditions)
}

// GetConditions returns the conditions in Kubernetes' standard form.
func (m *DataMigrate) GetConditions() []metav1.Condition { return toStandard(m.Status.Conditions) }

// SetConditions replaces the conditions.
func (m *DataMigrate) SetConditions(conditions []metav1.Condition) {
	m.Status.Conditions = fromStandard(conditions, m.Status.Conditions)
}

// GetConditions returns the conditions in Kubernetes' standard form.
func (b *DataBackup) GetConditions() []metav1.Condition { return toStandard(b.Status.Conditions) }

// SetConditions replaces the conditions.
func (b *DataBackup) SetConditions(conditions []metav1.Condition) {
	b.Status.Conditions = fromStandard(conditions, b.Status.Conditions)
}
