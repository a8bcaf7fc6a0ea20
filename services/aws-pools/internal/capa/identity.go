package capa

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// IdentityRef names one of the three cluster-scoped identity kinds.
type IdentityRef struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// AllowedNamespaces says who may use an identity. An absent value allows none, an
// empty one allows all, and an empty list allows none, so nil and empty differ.
type AllowedNamespaces struct {
	List     []string             `json:"list"`
	Selector metav1.LabelSelector `json:"selector,omitzero"`
}

type IdentitySpec struct {
	AllowedNamespaces *AllowedNamespaces `json:"allowedNamespaces,omitempty"`
}

type StaticIdentitySpec struct {
	IdentitySpec `json:",inline"`

	// SecretRef names a Secret in the provider's namespace.
	SecretRef string `json:"secretRef"`
}

type RoleIdentitySpec struct {
	IdentitySpec `json:",inline"`
	Role         `json:",inline"`

	SourceIdentityRef *IdentityRef `json:"sourceIdentityRef,omitempty"`
}

// Role is the arguments of AssumeRole.
type Role struct {
	RoleARN         string   `json:"roleARN"`
	SessionName     string   `json:"sessionName,omitempty"`
	ExternalID      string   `json:"externalID,omitempty"`
	InlinePolicy    string   `json:"inlinePolicy,omitempty"`
	PolicyARNs      []string `json:"policyARNs,omitempty"`
	DurationSeconds int32    `json:"durationSeconds,omitempty"`
}

// AWSClusterControllerIdentity stands for the process's own credentials.
//
// +kubebuilder:object:root=true
type AWSClusterControllerIdentity struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec IdentitySpec `json:"spec,omitzero"`
}

// +kubebuilder:object:root=true
type AWSClusterControllerIdentityList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSClusterControllerIdentity `json:"items"`
}

// AWSClusterStaticIdentity stands for an access key.
//
// +kubebuilder:object:root=true
type AWSClusterStaticIdentity struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec StaticIdentitySpec `json:"spec,omitzero"`
}

// +kubebuilder:object:root=true
type AWSClusterStaticIdentityList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSClusterStaticIdentity `json:"items"`
}

// AWSClusterRoleIdentity stands for an assumed role.
//
// +kubebuilder:object:root=true
type AWSClusterRoleIdentity struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RoleIdentitySpec `json:"spec,omitzero"`
}

// +kubebuilder:object:root=true
type AWSClusterRoleIdentityList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSClusterRoleIdentity `json:"items"`
}
