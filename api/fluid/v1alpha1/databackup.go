package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DataBackup saves a dataset's metadata, not its files.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=databackups,shortName=backup,categories=fluid
// +kubebuilder:printcolumn:name="Dataset",type=string,JSONPath=`.spec.dataset`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Duration",type=string,JSONPath=`.status.duration`
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.status.infos.BackupLocationPath`
// +kubebuilder:printcolumn:name="NodeName",type=string,JSONPath=`.status.infos.BackupLocationNodeName`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type DataBackup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DataBackupSpec  `json:"spec,omitempty,omitzero"`
	Status OperationStatus `json:"status,omitempty,omitzero"`
}

// DataBackupList is a list of DataBackup objects.
//
// +kubebuilder:object:root=true
type DataBackupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DataBackup `json:"items"`
}

// DataBackupSpec says what to save, and where.
type DataBackupSpec struct {
	OperationFlow `json:",inline"`

	// Dataset names a dataset in the same namespace.
	Dataset string `json:"dataset,omitempty"`

	// BackupPath is a local:// or pvc:// address.
	BackupPath string `json:"backupPath,omitempty"`

	// RunAs is the user who writes the backup.
	RunAs *User `json:"runAs,omitempty"`
}
