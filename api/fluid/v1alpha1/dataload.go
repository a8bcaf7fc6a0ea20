package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DataLoad reads a dataset's files into its cache.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=dataloads,shortName=load,categories=fluid
// +kubebuilder:printcolumn:name="Dataset",type=string,JSONPath=`.spec.dataset.name`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Duration",type=string,JSONPath=`.status.duration`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type DataLoad struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DataLoadSpec    `json:"spec,omitempty,omitzero"`
	Status OperationStatus `json:"status,omitempty,omitzero"`
}

// DataLoadList is a list of DataLoad objects.
//
// +kubebuilder:object:root=true
type DataLoadList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DataLoad `json:"items"`
}

// DataLoadSpec says what to load.
type DataLoadSpec struct {
	OperationScheduling `json:",inline"`
	OperationFlow       `json:",inline"`

	// Dataset is the dataset to load.
	Dataset TargetDataset `json:"dataset,omitempty,omitzero"`

	// LoadMetadata has the built-in profile reload its listings first, and count the dataset.
	LoadMetadata bool `json:"loadMetadata,omitempty"`

	// Target lists the paths to load. The default is the whole dataset.
	Target []TargetPath `json:"target,omitempty"`

	// Options have no effect.
	Options map[string]string `json:"options,omitempty"`
}

// TargetPath is a file or folder to load.
type TargetPath struct {
	// Path is its place within the dataset.
	Path string `json:"path"`

	// Replicas counts the nodes that should cache it. The default is 1.
	Replicas int32 `json:"replicas,omitempty"`
}
