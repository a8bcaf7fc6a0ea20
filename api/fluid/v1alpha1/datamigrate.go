package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DataMigrate copies files into or out of a dataset.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=datamigrates,shortName=migrate,categories=fluid
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Duration",type=string,JSONPath=`.status.duration`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="From",type=string,JSONPath=`.spec.from.dataset.name`
// +kubebuilder:printcolumn:name="To",type=string,JSONPath=`.spec.to.dataset.name`
type DataMigrate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DataMigrateSpec `json:"spec,omitempty,omitzero"`
	Status OperationStatus `json:"status,omitempty,omitzero"`
}

// DataMigrateList is a list of DataMigrate objects.
//
// +kubebuilder:object:root=true
type DataMigrateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DataMigrate `json:"items"`
}

// DataMigrateSpec says what to copy, and where to.
type DataMigrateSpec struct {
	OperationImage      `json:",inline"`
	OperationScheduling `json:",inline"`
	OperationFlow       `json:",inline"`

	// From is the source.
	From MigrationEndpoint `json:"from"`

	// To is the destination.
	To MigrationEndpoint `json:"to"`

	// Block keeps other operations, and new pods that opt in to injection, off the dataset meanwhile.
	Block bool `json:"block,omitempty"`

	// RuntimeType must be thin, or empty.
	RuntimeType string `json:"runtimeType,omitempty"`

	// Options are those flags of rclone copy that the manual lists, such as include and exclude.
	Options map[string]string `json:"options,omitempty"`

	// Parallelism scales the number of transfers at a time.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	Parallelism int32 `json:"parallelism,omitempty"`

	// ParallelOptions are refused: one pod does the copying.
	ParallelOptions map[string]string `json:"parallelOptions,omitempty"`
}

// OperationImage is the image that a script runs in. A migration takes only the pull policy.
type OperationImage struct {
	// Image is the container's image.
	Image string `json:"image,omitempty"`

	// ImageTag is appended to the image, after a colon.
	ImageTag string `json:"imageTag,omitempty"`

	// ImagePullPolicy is Always, IfNotPresent or Never.
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
}

// MigrationEndpoint is one side of a copy.
type MigrationEndpoint struct {
	// Dataset is a place within a dataset.
	Dataset *DatasetPath `json:"dataset,omitempty"`

	// ExternalStorage is a place outside any dataset.
	ExternalStorage *ExternalStorage `json:"externalStorage,omitempty"`
}

// DatasetPath is a place within a dataset.
type DatasetPath struct {
	// Name is the dataset's name.
	Name string `json:"name"`

	// Namespace is the dataset's namespace.
	Namespace string `json:"namespace"`

	// Path is the place within it.
	Path string `json:"path,omitempty"`
}

// ExternalStorage is a place outside any dataset.
type ExternalStorage struct {
	// URI is its address.
	URI string `json:"uri"`

	// EncryptOptions are its credentials.
	EncryptOptions []EncryptOption `json:"encryptOptions,omitempty"`
}
