package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1beta1"
)

// YurtAppDaemon runs one workload in every pool that it selects, tolerating
// that pool's taints.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=yad,categories=all
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="WorkloadTemplate",type=string,JSONPath=".status.templateType"
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=".status.currentRevision",priority=1
// +kubebuilder:printcolumn:name="OverriderRef",type=string,JSONPath=".status.overriderRef",priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"
// +kubebuilder:printcolumn:name="Why",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].message"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].reason"
type YurtAppDaemon struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec YurtAppDaemonSpec `json:"spec,omitzero"`
	// +optional
	Status YurtAppDaemonStatus `json:"status,omitzero"`
}

// YurtAppDaemonSpec is what a daemon runs, and where.
type YurtAppDaemonSpec struct {
	// Selector matches the daemon's workloads and their pods. It cannot change.
	Selector *metav1.LabelSelector `json:"selector"`
	// WorkloadTemplate is what each pool runs.
	// +optional
	WorkloadTemplate v1beta1.WorkloadTemplate `json:"workloadTemplate,omitzero"`
	// NodePoolSelector chooses pools by their labels; {} is all.
	NodePoolSelector *metav1.LabelSelector `json:"nodepoolSelector"`
	// RevisionHistoryLimit is how many revisions to keep. The default is 10.
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
}

// YurtAppDaemonStatus is the state of a daemon's workloads.
type YurtAppDaemonStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// CollisionCount salts revision names. It rises when a name is taken.
	CollisionCount *int32 `json:"collisionCount,omitempty"`
	// CurrentRevision names the ControllerRevision that every pool should run.
	CurrentRevision string `json:"currentRevision"`
	// Conditions say whether the app is ready and, if not, why.
	Conditions []v1beta1.Condition `json:"conditions,omitempty"`
	// TemplateType is Deployment or StatefulSet.
	TemplateType string `json:"templateType"`
	// OverriderRef names the YurtAppOverrider bound to this app.
	OverriderRef string `json:"overriderRef,omitempty"`
	// WorkloadSummaries has an entry for each workload, in name order.
	WorkloadSummaries []WorkloadSummary `json:"workloadSummary,omitempty"`
	// NodePools names the selected pools, in order.
	NodePools []string `json:"nodepools,omitempty"`
}

// WorkloadSummary is the state of one pool's workload.
type WorkloadSummary struct {
	// WorkloadName names the Deployment or StatefulSet.
	WorkloadName string `json:"workloadName"`
	// Replicas counts its pods.
	Replicas int32 `json:"replicas"`
	// ReadyReplicas counts its ready pods.
	ReadyReplicas int32 `json:"readyReplicas"`
	// AvailableCondition is True, False or Unknown.
	AvailableCondition metav1.ConditionStatus `json:"availableCondition"`
}

// GetConditions returns the conditions in the standard type.
func (d *YurtAppDaemon) GetConditions() []metav1.Condition {
	return v1beta1.StandardConditions(d.Status.Conditions)
}

// SetConditions replaces the conditions.
func (d *YurtAppDaemon) SetConditions(conditions []metav1.Condition) {
	d.Status.Conditions = v1beta1.AppConditions(conditions)
}

// SetObservedGeneration records the generation that the status describes.
func (d *YurtAppDaemon) SetObservedGeneration(generation int64) {
	d.Status.ObservedGeneration = generation
}

// YurtAppDaemonList is a list of YurtAppDaemons.
//
// +kubebuilder:object:root=true
type YurtAppDaemonList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []YurtAppDaemon `json:"items"`
}
