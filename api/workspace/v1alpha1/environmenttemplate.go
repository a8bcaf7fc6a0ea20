package v1alpha1

// EnvironmentTemplates is an ordered list: each environment takes its workloads
// from the one before.
//
// +listType=atomic
// +kubebuilder:validation:MaxItems=16
// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, b.name == a.name))",message="two environments have the same name; rename one"
// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self[0].sync != 'Promoted'",message="the first environment has none before it to be promoted from; remove its sync"
type EnvironmentTemplates []EnvironmentTemplate

// EnvironmentTemplate is the platform team's side of one environment.
type EnvironmentTemplate struct {
	// Name gives the namespace WORKSPACE-NAME. It has no hyphen, so two
	// workspaces can never claim one namespace.
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^[a-z][a-z0-9]*$`
	Name string `json:"name"`

	// Sync is how workloads arrive from the environment before.
	// +optional
	// +kubebuilder:default=Continuous
	Sync SyncMode `json:"sync,omitempty"`

	// Domain is what mirrored Ingress hosts must be at or under. In it,
	// {workspace} stands for the workspace's name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]|\{workspace\})(-*([a-z0-9]|\{workspace\}))*(\.([a-z0-9]|\{workspace\})(-*([a-z0-9]|\{workspace\}))*)*$`
	Domain string `json:"domain,omitempty"`

	// SecretValues lets Secrets that ask for it bring their values here.
	// +optional
	SecretValues bool `json:"secretValues,omitempty"`

	// Writers is the lowest role that may write here. Without it, developers may.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self != 'viewer'",message="viewers never write; use developer or admin"
	Writers Role `json:"writers,omitempty"`

	// NamespaceLabels are kept on the namespace, for policy tools to select.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(key, !key.startsWith('quintet.dev/'))",message="labels under quintet.dev/ are reserved; use another prefix"
	NamespaceLabels map[string]string `json:"namespaceLabels,omitempty"`
}

// SyncMode is how an environment follows the one before it.
//
// +kubebuilder:validation:Enum=Continuous;Promoted;Once;None
type SyncMode string

const (
	// SyncContinuous follows every change at once.
	SyncContinuous SyncMode = "Continuous"
	// SyncPromoted runs the revisions that the Environment pins.
	SyncPromoted SyncMode = "Promoted"
	// SyncOnce creates each copy once and never touches it again.
	SyncOnce SyncMode = "Once"
	// SyncNone copies, changes and deletes nothing.
	SyncNone SyncMode = "None"
)
