package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MemberStatus is what one member has, or had and is about to lose.
type MemberStatus struct {
	// User is the person's name, unless this is a group.
	// +optional
	User string `json:"user,omitempty"`
	// Group is the Kubernetes group's name, unless this is a person.
	// +optional
	Group string `json:"group,omitempty"`
	// Role is the role that spec.members gives, or last gave.
	Role Role `json:"role"`

	// Git is the role granted in the Git group.
	// +optional
	Git Role `json:"git,omitempty"`
	// GitAccount is the Git server's number for the account, which a rename does not change.
	// +optional
	GitAccount int64 `json:"gitAccount,omitempty"`
	// Registry is the role granted in the registry project.
	// +optional
	Registry Role `json:"registry,omitempty"`
	// PullSecret is set while the member may know the pull secret's password.
	// +optional
	PullSecret bool `json:"pullSecret,omitempty"`

	// LeftAt is when the member was found missing from spec.members. Git and the
	// registry follow five seconds later, since a change of role can look like a removal.
	// +optional
	LeftAt *metav1.Time `json:"leftAt,omitempty"`
}

// UnmanagedGrant is access that someone has by other means than spec.members.
type UnmanagedGrant struct {
	// User is who has it.
	User string `json:"user"`
	// Where is Git, Registry, or the NAMESPACE/NAME of a RoleBinding from iceberg that
	// gives more than the member's role.
	Where string `json:"where"`
}

// AccountStatus records a Git account that workspace-ops made for a KubeSphere User.
type AccountStatus struct {
	// User is the name of the User and of the account.
	User string `json:"user"`
	// Blocked is set if workspace-ops blocked the account, and so may unblock it.
	// +optional
	Blocked bool `json:"blocked,omitempty"`
	// Installation is the UID of the CRD under which the User was last seen. A User who
	// is missing under another was lost with the CRD, not deleted.
	// +optional
	Installation string `json:"installation,omitempty"`
}

// AccountsReadyCondition says, on the class that enables KubeSphere, whether each User
// has a Git account. It does not hold back Ready.
const AccountsReadyCondition = "AccountsReady"

// MemberOfLabel on a RoleBinding names the Workspace whose member it binds.
const MemberOfLabel = "quintet.dev/member-of"
