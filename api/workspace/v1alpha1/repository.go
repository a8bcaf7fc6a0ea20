package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Repository asks for a private repository of its name in the Git group of the
// workspace that owns its namespace. Namesakes in one workspace share one, and the
// spec of the one in the earliest environment holds.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=wsrepo,categories=quintet
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Pipeline",type=string,JSONPath=`.spec.pipeline`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Clone",type=string,JSONPath=`.status.git.cloneURL`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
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
	// Its template counts only when the repository is made.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Pipeline string `json:"pipeline,omitempty"`

	// Description is shown on the repository.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Description string `json:"description,omitempty"`

	// Maintainers are members of the workspace who administer the repository. They
	// are granted that only on a repository that workspace-ops made.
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

// RepositoryStatus records the repository and the grants on it. Namesakes in one
// workspace all hold the same record.
type RepositoryStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and, when a person must act, Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Git is the repository on the Git server.
	// +optional
	Git *GitRepository `json:"git,omitempty"`

	// Maintainers are the grants that workspace-ops made. An entry is written before
	// the grant is made, and erased after it is revoked.
	// +optional
	// +listType=atomic
	Maintainers []MaintainerStatus `json:"maintainers,omitempty"`
}

// GitRepository locates a GitLab project or a Gitea repository.
type GitRepository struct {
	// Path is its full path on the server.
	Path string `json:"path"`
	// ID is the server's number for it. It is missing while the repository is being made.
	// +optional
	ID int64 `json:"id,omitempty"`
	// URL is its web page.
	// +optional
	URL string `json:"url,omitempty"`
	// CloneURL is its address for Git over HTTP.
	// +optional
	CloneURL string `json:"cloneURL,omitempty"`
	// Created is set if workspace-ops made it. No other is archived or deleted.
	// +optional
	Created bool `json:"created,omitempty"`
}

// MaintainerStatus is a grant on one repository.
type MaintainerStatus struct {
	// User is the member's name.
	User string `json:"user"`
	// GitAccount is the Git server's number for the account, which a rename does not change.
	GitAccount int64 `json:"gitAccount"`
}

const (
	// RepositoryFinalizer holds a Repository until its grants are revoked and its
	// deletion policy is carried out.
	RepositoryFinalizer = "workspace.quintet.dev/repository"
	// FromApplicationAnnotation marks a Repository that follows the Application of its
	// name. Its value is the UID of Application's CRD, which tells an Application that
	// was deleted from one that was lost with its CRD.
	FromApplicationAnnotation = "quintet.dev/from-application"
)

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
