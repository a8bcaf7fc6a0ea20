package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Repository asks for a private repository of its name in the Git group of the
// workspace that owns its namespace. Namesakes in one workspace share one.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=wsrepo,categories=quintet
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Pipeline",type=string,JSONPath=`.spec.pipeline`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Repository struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec RepositorySpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status RepositoryStatus `json:"status,omitzero"`
}

// RepositorySpec describes a repository.
type RepositorySpec struct {
	// Pipeline names one of the class's pipelines. Without it, "default" is used.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Pipeline string `json:"pipeline,omitempty"`

	// Description is shown on the repository.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Description string `json:"description,omitempty"`

	// Maintainers are members of the workspace who administer the repository.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	Maintainers []string `json:"maintainers,omitempty"`

	// DeletionPolicy says what becomes of a repository that workspace-ops made,
	// when the last Repository that asks for it goes.
	// +optional
	// +kubebuilder:default=Retain
	// +kubebuilder:validation:Enum=Retain;Archive;Delete
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// RepositoryStatus says whether the repository exists.
type RepositoryStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and, when a person must act, Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GetConditions returns the conditions in the status.
func (r *Repository) GetConditions() []metav1.Condition { return r.Status.Conditions }

// SetConditions replaces the conditions in the status.
func (r *Repository) SetConditions(conditions []metav1.Condition) { r.Status.Conditions = conditions }

// SetObservedGeneration records the generation that the status describes.
func (r *Repository) SetObservedGeneration(generation int64) {
	r.Status.ObservedGeneration = generation
}

// RepositoryList is a list of Repository objects.
//
// +kubebuilder:object:root=true
type RepositoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Repository `json:"items"`
}
