package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DataProcess runs a script or a pod with a dataset mounted.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=dataprocesses
// +kubebuilder:printcolumn:name="Dataset",type=string,JSONPath=`.spec.dataset.name`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Duration",type=string,JSONPath=`.status.duration`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type DataProcess struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DataProcessSpec `json:"spec,omitempty,omitzero"`
	Status OperationStatus `json:"status,omitempty,omitzero"`
}

// DataProcessList is a list of DataProcess objects.
//
// +kubebuilder:object:root=true
type DataProcessList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DataProcess `json:"items"`
}

// DataProcessSpec says what to run, and on which dataset.
type DataProcessSpec struct {
	OperationFlow `json:",inline"`

	// Dataset is the dataset to mount.
	Dataset MountedDataset `json:"dataset"`

	// Processor is the work.
	Processor Processor `json:"processor"`
}

// MountedDataset is a dataset and its place in a container.
type MountedDataset struct {
	TargetDataset `json:",inline"`

	// MountPath is where the dataset appears.
	MountPath string `json:"mountPath"`

	// SubPath is the folder of the dataset to mount. The default is its root.
	SubPath string `json:"subPath,omitempty"`
}

// Processor holds exactly one of a job and a script.
type Processor struct {
	// ServiceAccountName is the pod's.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// PodMetadata is added to the pod.
	PodMetadata PodMetadata `json:"podMetadata,omitempty,omitzero"`

	// Job runs a pod as it is written.
	Job *JobProcessor `json:"job,omitempty"`

	// Script runs a script in an image.
	Script *ScriptProcessor `json:"script,omitempty"`
}

// JobProcessor runs a pod as it is written.
type JobProcessor struct {
	// PodSpec is that pod.
	PodSpec *corev1.PodSpec `json:"podSpec,omitempty"`
}

// ScriptProcessor runs a script in an image.
type ScriptProcessor struct {
	OperationImage `json:",inline"`

	// RestartPolicy is the pod's.
	// +kubebuilder:default=Never
	// +kubebuilder:validation:Enum=Never;OnFailure
	RestartPolicy corev1.RestartPolicy `json:"restartPolicy,omitempty"`

	// Command is the interpreter. The script's path is appended to it.
	Command []string `json:"command,omitempty"`

	// Source is the script's text.
	Source string `json:"source"`

	// Env is the container's environment.
	Env []corev1.EnvVar `json:"env,omitempty"`

	// VolumeMounts are the container's, besides the dataset.
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`

	// Volumes are the pod's, besides the dataset.
	Volumes []corev1.Volume `json:"volumes,omitempty"`

	// Resources are the container's.
	Resources corev1.ResourceRequirements `json:"resources,omitempty,omitzero"`
}
