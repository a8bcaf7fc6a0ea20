package v1beta1

import "k8s.io/apimachinery/pkg/runtime"

// WorkloadTemplate is what an app runs in each pool. Set exactly one field.
type WorkloadTemplate struct {
	// StatefulSetTemplate makes a StatefulSet in each pool.
	StatefulSetTemplate *ObjectTemplate `json:"statefulSetTemplate,omitempty"`
	// DeploymentTemplate makes a Deployment in each pool.
	DeploymentTemplate *ObjectTemplate `json:"deploymentTemplate,omitempty"`
}

// ObjectTemplate is a workload's metadata and spec. Both stay raw JSON, so that
// fields newer than this package still reach the workload.
type ObjectTemplate struct {
	// Metadata holds the workload's labels and annotations.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Metadata *runtime.RawExtension `json:"metadata,omitempty"`
	// Spec is an apps/v1 DeploymentSpec or StatefulSetSpec.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec runtime.RawExtension `json:"spec"`
}

// PatchOperation is a JSON Patch operation.
// +kubebuilder:validation:Enum=add;remove;replace
type PatchOperation string

// The operations that a Patch may use.
const (
	PatchAdd     PatchOperation = "add"
	PatchRemove  PatchOperation = "remove"
	PatchReplace PatchOperation = "replace"
)

// Patch is one JSON Patch step on a pool's whole workload.
type Patch struct {
	// Operation is add, remove or replace.
	Operation PatchOperation `json:"operation"`
	// Path is a JSON pointer, such as /spec/template/spec/hostNetwork.
	Path string `json:"path"`
	// Value is what add and replace put at the path.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value *runtime.RawExtension `json:"value,omitempty"`
}
