package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// YurtAppSet runs one workload in each chosen pool, with tweaks for some pools.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=yas,categories=all
// +kubebuilder:subresource:status
// +kubebuilder:storageversion
// +kubebuilder:printcolumn:name="Total",type=integer,JSONPath=".status.totalWorkloads"
// +kubebuilder:printcolumn:name="Updated",type=integer,JSONPath=".status.updatedWorkloads"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"
// +kubebuilder:printcolumn:name="Why",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].message"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].reason"
// +kubebuilder:printcolumn:name="ReadyWorkloads",type=integer,JSONPath=".status.readyWorkloads",priority=1
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=".status.currentRevision",priority=1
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
	// Workload is the template and its tweaks.
	Workload Workload `json:"workload"`
	// NodePoolSelector chooses pools by their labels. Absent is none, {} is all.
	NodePoolSelector *metav1.LabelSelector `json:"nodepoolSelector,omitempty"`
	// Pools chooses more pools, by name.
	Pools []string `json:"pools,omitempty"`
	// RevisionHistoryLimit is how many revisions to keep. The default is 10.
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
}

// Workload is a template with changes for some pools.
type Workload struct {
	// WorkloadTemplate is what each pool runs.
	WorkloadTemplate WorkloadTemplate `json:"workloadTemplate"`
	// WorkloadTweaks apply in order: all replicas and images, then all patches.
	WorkloadTweaks []WorkloadTweak `json:"workloadTweaks,omitempty"`
}

// WorkloadTweak changes the workload of the pools that it names or selects.
type WorkloadTweak struct {
	// NodePoolSelector matches pools by their labels.
	NodePoolSelector *metav1.LabelSelector `json:"nodepoolSelector,omitempty"`
	// Pools matches pools by name.
	Pools []string `json:"pools,omitempty"`
	// Tweaks are the changes.
	Tweaks Tweaks `json:"tweaks"`
}

// Tweaks are changes to one pool's workload.
type Tweaks struct {
	// Replicas replaces the template's.
	Replicas *int32 `json:"replicas,omitempty"`
	// ContainerImages replace the images of containers and init containers.
	ContainerImages []ContainerImage `json:"containerImages,omitempty"`
	// Patches change anything else. In values, {{nodepool-name}} is the pool's name.
	Patches []Patch `json:"patches,omitempty"`
}

// ContainerImage replaces one container's image.
type ContainerImage struct {
	// Name is the container's.
	Name string `json:"name"`
	// TargetImage is the image to run.
	TargetImage string `json:"targetImage"`
}

// YurtAppSetStatus counts a set's workloads.
type YurtAppSetStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// CollisionCount salts revision names. It rises when a name is taken.
	CollisionCount *int32 `json:"collisionCount,omitempty"`
	// CurrentRevision names the ControllerRevision that every pool should run.
	CurrentRevision string `json:"currentRevision"`
	// Conditions say whether the app is ready and, if not, why.
	Conditions []Condition `json:"conditions,omitempty"`
	// TotalWorkloads counts the set's workloads.
	TotalWorkloads int32 `json:"totalWorkloads"`
	// ReadyWorkloads counts those with all replicas ready.
	ReadyWorkloads int32 `json:"readyWorkloads"`
	// UpdatedWorkloads counts those with all replicas on the current revision.
	// +optional
	UpdatedWorkloads int32 `json:"updatedWorkloads"`
}

// GetConditions returns the conditions in the standard type.
func (s *YurtAppSet) GetConditions() []metav1.Condition {
	return StandardConditions(s.Status.Conditions)
}

// SetConditions replaces the conditions.
func (s *YurtAppSet) SetConditions(conditions []metav1.Condition) {
	s.Status.Conditions = AppConditions(conditions)
}

// SetObservedGeneration records the generation that the status describes.
func (s *YurtAppSet) SetObservedGeneration(generation int64) {
	s.Status.ObservedGeneration = generation
}

// YurtAppSetList is a list of YurtAppSets.
//
// +kubebuilder:object:root=true
type YurtAppSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []YurtAppSet `json:"items"`
}
