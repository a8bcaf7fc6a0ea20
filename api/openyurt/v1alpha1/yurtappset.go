package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"quintet.dev/api/openyurt/v1beta1"
)

// YurtAppSet runs one workload in each listed pool.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=yas,categories=all
// +kubebuilder:subresource:status
// +kubebuilder:deprecatedversion:warning="YurtAppSet v1alpha1 is deprecated: write apps.openyurt.io/v1beta1"
// +kubebuilder:printcolumn:name="WorkloadTemplate",type=string,JSONPath=".status.templateType"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"
// +kubebuilder:printcolumn:name="Why",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].message"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].reason"
// +kubebuilder:printcolumn:name="ReadyReplicas",type=integer,JSONPath=".status.readyReplicas",priority=1
type YurtAppSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec YurtAppSetSpec `json:"spec,omitzero"`
	// +optional
	Status YurtAppSetStatus `json:"status,omitzero"`
}

// YurtAppSetSpec is what a set runs, and where.
type YurtAppSetSpec struct {
	// Selector matches the set's pods. It serves a template that has none.
	Selector *metav1.LabelSelector `json:"selector"`
	// WorkloadTemplate is what each pool runs.
	// +optional
	WorkloadTemplate v1beta1.WorkloadTemplate `json:"workloadTemplate,omitzero"`
	// Topology lists the pools.
	// +optional
	Topology Topology `json:"topology,omitzero"`
	// RevisionHistoryLimit is how many revisions to keep. The default is 10.
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
}

// Topology lists where a set runs.
type Topology struct {
	// Pools has an entry for each pool, or group of pools.
	Pools []TopologyPool `json:"pools,omitempty"`
}

// TopologyPool is one place where a set runs.
type TopologyPool struct {
	// Name is the NodePool's, unless the node selector term names pools.
	Name string `json:"name"`
	// NodeSelectorTerm names pools with "apps.openyurt.io/nodepool In", and may narrow their nodes.
	// +optional
	NodeSelectorTerm corev1.NodeSelectorTerm `json:"nodeSelectorTerm,omitzero"`
	// Tolerations are added to the template's.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// Replicas replaces the template's.
	Replicas int32 `json:"replicas"`
	// Patch is a strategic merge patch on the whole workload.
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch *runtime.RawExtension `json:"patch,omitempty"`
}

// YurtAppSetStatus counts a set's pods.
type YurtAppSetStatus struct {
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
	// PoolReplicas counts the pods in each pool.
	PoolReplicas map[string]int32 `json:"poolReplicas,omitempty"`
	// Replicas is the number of workloads times the template's replicas.
	Replicas int32 `json:"replicas"`
	// ReadyReplicas is the number of ready workloads times the template's replicas.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
}

// GetConditions returns the conditions in the standard type.
func (s *YurtAppSet) GetConditions() []metav1.Condition {
	return v1beta1.StandardConditions(s.Status.Conditions)
}

// SetConditions replaces the conditions.
func (s *YurtAppSet) SetConditions(conditions []metav1.Condition) {
	s.Status.Conditions = v1beta1.AppConditions(conditions)
}

// YurtAppSetList is a list of YurtAppSets.
//
// +kubebuilder:object:root=true
type YurtAppSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []YurtAppSet `json:"items"`
}
