package access

import (
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/plan"
)

// Membership is a person's role on a server.
type Membership struct {
	Server Server        `json:"-"`
	User   string        `json:"user"`
	Email  string        `json:"email,omitempty"`
	Role   v1alpha1.Role `json:"role"`
	// CreatesAccount says that a missing account would be made.
	CreatesAccount bool `json:"createsAccount,omitempty"`
}

// Preview returns what a workspace's members would get where they have nothing yet, given
// that each account is theirs. The class may be nil.
func Preview(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass, environments v1alpha1.EnvironmentTemplates) ([]*rbacv1.RoleBinding, []Membership) {
	fresh := workspace.DeepCopy()
	fresh.Status.Members = nil
	fresh.Status.Members = Record(fresh, time.Time{})
	var sites []Site
	for _, environment := range environments {
		sites = append(sites, Site{Namespace: plan.NamespaceName(fresh.Name, environment.Name), Template: &environment})
	}

	var memberships []Membership
	for _, member := range Members(fresh) {
		if class == nil || member.User == "" || Local(class, member.User) {
			continue
		}
		if server := class.Spec.Git; server != nil {
			if _, err := Link(server, member.User, member.Email, nil, true); err == nil {
				memberships = append(memberships, Membership{Git, member.User, member.Email, member.Role, server.CreateUsers})
			}
		}
		if class.Spec.Registry != nil {
			memberships = append(memberships, Membership{Server: Registry, User: member.User, Role: member.Role})
		}
	}
	return Bindings(fresh, sites, kubesphere.VersionOf(fresh), time.Time{}).Apply, memberships
}
