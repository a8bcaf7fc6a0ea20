package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Workspace gives one team its environments, a Git group and a registry project.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ws,categories=quintet
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec.className`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Git",type=string,JSONPath=`.status.git.url`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,59}[a-z0-9])?$')",message="metadata.name begins the names of namespaces: use at most 61 lower-case letters, digits and inner hyphens"
type Workspace struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec WorkspaceSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status WorkspaceStatus `json:"status,omitzero"`
}

// WorkspaceSpec says who a team is and what it gets.
type WorkspaceSpec struct {
	// ClassName names the WorkspaceClass. It cannot change.
	// +optional
	// +kubebuilder:default=default
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="className cannot change; delete the Workspace with its data retained, and adopt that from a new one"
	ClassName string `json:"className,omitempty"`

	// Description is shown on the Git group.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Description string `json:"description,omitempty"`

	// Members may use the workspace. One listed twice has the higher role.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2048
	Members []Member `json:"members,omitempty"`

	// Environments, if there are any, replace the class's. Dropping one applies
	// deletionPolicy.namespaces to its namespace.
	// +optional
	Environments EnvironmentTemplates `json:"environments,omitempty"`

	// Adopt lists what the workspace may take over if it exists already and no
	// other Workspace owns it.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=3
	Adopt []Adoptable `json:"adopt,omitempty"`

	// DeletionPolicy says what goes when the Workspace does. By default nothing.
	// +optional
	// +kubebuilder:default={}
	DeletionPolicy WorkspaceDeletionPolicy `json:"deletionPolicy,omitzero"`
}

// Member is a person or a group, and their role.
//
// +kubebuilder:validation:XValidation:rule="has(self.user) != has(self.group)",message="set exactly one of user and group"
// +kubebuilder:validation:XValidation:rule="!has(self.email) || has(self.user)",message="only a user has an email; remove it"
type Member struct {
	// User is a person's name in Kubernetes and on the class's servers.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	User string `json:"user,omitempty"`

	// Email must match the user's Git account before the two are linked.
	// +optional
	// +kubebuilder:validation:MaxLength=254
	// +kubebuilder:validation:Pattern=`^[^@\s]+@[^@\s]+$`
	Email string `json:"email,omitempty"`

	// Group is a Kubernetes group. It gets access to the namespaces only.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`

	// Role is how much the member may do.
	Role Role `json:"role"`
}

// Role is a level of access, the same in Kubernetes, Git and the registry.
//
// +kubebuilder:validation:Enum=admin;developer;viewer
type Role string

// The roles, from most to least.
const (
	RoleAdmin     Role = "admin"
	RoleDeveloper Role = "developer"
	RoleViewer    Role = "viewer"
)

// Adoptable is a part of a workspace that may exist before it.
//
// +kubebuilder:validation:Enum=Namespaces;Git;Registry
type Adoptable string

// What a workspace can adopt.
const (
	AdoptNamespaces Adoptable = "Namespaces"
	AdoptGit        Adoptable = "Git"
	AdoptRegistry   Adoptable = "Registry"
)

// DeletionPolicy is what becomes of a thing that is no longer asked for.
type DeletionPolicy string

const (
	// DeletionPolicyRetain leaves it as it is.
	DeletionPolicyRetain DeletionPolicy = "Retain"
	// DeletionPolicyArchive makes it read-only. Only a Repository takes this.
	DeletionPolicyArchive DeletionPolicy = "Archive"
	// DeletionPolicyDelete deletes it and what it holds.
	DeletionPolicyDelete DeletionPolicy = "Delete"
)

// WorkspaceDeletionPolicy has a policy for each part of a workspace.
type WorkspaceDeletionPolicy struct {
	// Namespaces set to Delete deletes them with all that they hold.
	// +optional
	// +kubebuilder:default=Retain
	// +kubebuilder:validation:Enum=Retain;Delete
	Namespaces DeletionPolicy `json:"namespaces,omitempty"`

	// Git set to Delete deletes the group with all its repositories.
	// +optional
	// +kubebuilder:default=Retain
	// +kubebuilder:validation:Enum=Retain;Delete
	Git DeletionPolicy `json:"git,omitempty"`

	// Registry set to Delete deletes the project once it holds no images.
	// +optional
	// +kubebuilder:default=Retain
	// +kubebuilder:validation:Enum=Retain;Delete
	Registry DeletionPolicy `json:"registry,omitempty"`
}

// WorkspaceStatus records what the workspace has. Each thing is recorded before
// it is made, so that none is forgotten.
type WorkspaceStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, NamespacesReady, GitReady, RegistryReady, AccessReady
	// and, when a person must act, Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Environments are those that the deletion policy covers.
	// +optional
	// +listType=atomic
	Environments []EnvironmentReference `json:"environments,omitempty"`

	// Git is the workspace's group on the Git server.
	// +optional
	Git *GitGroup `json:"git,omitempty"`

	// Registry is the workspace's project on the registry.
	// +optional
	Registry *RegistryProject `json:"registry,omitempty"`

	// Members records what each member has been given. An entry is written before
	// the grant is made, and erased after it is revoked.
	// +optional
	// +listType=atomic
	Members []MemberStatus `json:"members,omitempty"`

	// Unmanaged lists grants that workspace-ops did not make, and leaves alone: the
	// first 100 each in Git, the registry and the namespaces.
	// +optional
	// +listType=atomic
	Unmanaged []UnmanagedGrant `json:"unmanaged,omitempty"`

	// PullSecretGeneration rises when someone who could read the pull secret no
	// longer may, which replaces its password.
	// +optional
	PullSecretGeneration int64 `json:"pullSecretGeneration,omitempty"`
}

// EnvironmentReference locates an Environment.
type EnvironmentReference struct {
	// Name is the environment's name.
	Name string `json:"name"`
	// Namespace is the namespace that holds it.
	Namespace string `json:"namespace"`
}

// GitGroup locates a GitLab group or a Gitea organisation.
type GitGroup struct {
	// Path is the group's full path on its server.
	Path string `json:"path"`
	// URL is the group's web page.
	URL string `json:"url"`
	// ID is the server's number for a group that was taken over from iceberg.
	// +optional
	ID int64 `json:"id,omitempty"`
}

// GetConditions returns the conditions in the status.
func (w *Workspace) GetConditions() []metav1.Condition { return w.Status.Conditions }

// SetConditions replaces the conditions in the status.
func (w *Workspace) SetConditions(conditions []metav1.Condition) { w.Status.Conditions = conditions }

// SetObservedGeneration records the generation that the status describes.
func (w *Workspace) SetObservedGeneration(generation int64) { w.Status.ObservedGeneration = generation }

// WorkspaceList is a list of Workspace objects.
//
// +kubebuilder:object:root=true
type WorkspaceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Workspace `json:"items"`
}
