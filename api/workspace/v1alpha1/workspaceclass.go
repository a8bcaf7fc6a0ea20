package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkspaceClass holds what workspaces share: their servers and their default
// environments. It is Ready when its credentials work.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=wsclass,categories=quintet
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Git",type=string,JSONPath=`.spec.git.url`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type WorkspaceClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec WorkspaceClassSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status WorkspaceClassStatus `json:"status,omitzero"`
}

// WorkspaceClassSpec says what each workspace of the class gets.
//
// +kubebuilder:validation:XValidation:rule="!has(self.git) || self.git.provider != 'Gitea' || !has(self.pipelines) || self.pipelines.all(p, !has(p.ciConfigPath))",message="Gitea cannot honour ciConfigPath; remove it",fieldPath=".pipelines"
type WorkspaceClassSpec struct {
	// Git is the server on which each workspace gets a private group.
	// +optional
	Git *GitServer `json:"git,omitempty"`

	// Registry is the server on which each workspace gets an image project.
	// +optional
	Registry *RegistryServer `json:"registry,omitempty"`

	// Pipelines are the starting points that a Repository can choose from.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Pipelines []Pipeline `json:"pipelines,omitempty"`

	// Environments are those of each workspace that lists none of its own.
	// +optional
	Environments EnvironmentTemplates `json:"environments,omitempty"`

	// UpstreamVhost keeps ingress-nginx's upstream-vhost annotation right on
	// every Ingress that has exactly one backend Service.
	// +optional
	UpstreamVhost bool `json:"upstreamVhost,omitempty"`

	// KubeSphere derives workspaces of this class from KubeSphere's objects.
	// +optional
	KubeSphere *KubeSphere `json:"kubesphere,omitempty"`
}

// GitProvider is a make of Git server.
//
// +kubebuilder:validation:Enum=GitLab;Gitea
type GitProvider string

// The Git providers.
const (
	GitProviderGitLab GitProvider = "GitLab"
	GitProviderGitea  GitProvider = "Gitea"
)

// Connection says where a server is and how to sign in.
type Connection struct {
	// URL is the server's address, without its API's path.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="isURL(self) && self.matches('^https?://[^/?#@]+(/[^?#]*)?$')",message="must be an http or https address with no credentials, query or fragment, such as https://git.example.com"
	URL string `json:"url"`

	// SecretName names a Secret in the namespace that workspace-ops runs in. Its
	// keys are token, or username and password, and optionally ca.crt. Harbor
	// takes no token.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	SecretName string `json:"secretName"`
}

// GitServer is where workspaces keep their code.
//
// +kubebuilder:validation:XValidation:rule="self.provider != 'Gitea' || !has(self.parentGroup)",message="Gitea's organisations do not nest; remove parentGroup",fieldPath=".parentGroup"
type GitServer struct {
	// Provider is the server's make.
	Provider GitProvider `json:"provider"`

	Connection `json:",inline"`

	// ParentGroup is the full path of the GitLab group to make groups in.
	// Without it they are top-level. A change moves no group.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	ParentGroup string `json:"parentGroup,omitempty"`

	// CreateUsers makes an account for each member who has none.
	// +optional
	CreateUsers bool `json:"createUsers,omitempty"`
}

// RegistryProvider is a make of image registry.
//
// +kubebuilder:validation:Enum=Harbor
type RegistryProvider string

// RegistryProviderHarbor is Harbor 2.
const RegistryProviderHarbor RegistryProvider = "Harbor"

// RegistryServer is where workspaces keep their images.
type RegistryServer struct {
	// Provider is the server's make.
	Provider RegistryProvider `json:"provider"`

	Connection `json:",inline"`

	// Public lets anyone pull from new projects.
	// +optional
	Public bool `json:"public,omitempty"`

	// StorageLimit is each project's quota, which only an administrator's account can
	// set. Without it the server's default, or a quota set earlier, holds.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 : !self.startsWith('-') && self != '0'",message="must be positive"
	StorageLimit *resource.Quantity `json:"storageLimit,omitempty"`
}

// Pipeline is a starting point for repositories.
type Pipeline struct {
	// Name is what a Repository's spec.pipeline refers to.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Template is the path of a repository to copy or, with no slash, the name
	// of a GitLab custom template.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Template string `json:"template,omitempty"`

	// CIConfigPath is where GitLab finds the repository's CI configuration.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	CIConfigPath string `json:"ciConfigPath,omitempty"`
}

// KubeSphere says how KubeSphere's workspaces and roles become ours.
type KubeSphere struct {
	// Enabled turns the translation on. At most one class may set it.
	// +optional
	Enabled bool `json:"enabled,omitempty"`

	// Roles maps KubeSphere's workspace roles to ours, by name with or without the
	// prefix WORKSPACE-. One that is neither listed nor built in is a viewer.
	// +optional
	// +kubebuilder:validation:MaxProperties=256
	Roles map[string]Role `json:"roles,omitempty"`
}

// WorkspaceClassStatus says whether the class's credentials work.
type WorkspaceClassStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and, when a person must act, Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Accounts are the Git accounts that follow a KubeSphere User.
	// +optional
	// +listType=atomic
	Accounts []AccountStatus `json:"accounts,omitempty"`
}

// GetConditions returns the conditions in the status.
func (c *WorkspaceClass) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions replaces the conditions in the status.
func (c *WorkspaceClass) SetConditions(conditions []metav1.Condition) {
	c.Status.Conditions = conditions
}

// SetObservedGeneration records the generation that the status describes.
func (c *WorkspaceClass) SetObservedGeneration(generation int64) {
	c.Status.ObservedGeneration = generation
}

// WorkspaceClassList is a list of WorkspaceClass objects.
//
// +kubebuilder:object:root=true
type WorkspaceClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkspaceClass `json:"items"`
}
