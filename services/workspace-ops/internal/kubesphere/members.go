package kubesphere

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"quintet.dev/api/workspace/v1alpha1"
)

// platformAdmin is KubeSphere's built-in user, who may do everything there already. On a Git
// server or in Harbor the name is reserved, or is somebody else's.
const platformAdmin = "admin"

var (
	builtInRoles = map[string]v1alpha1.Role{
		"admin": v1alpha1.RoleAdmin, "regular": v1alpha1.RoleDeveloper, "self-provisioner": v1alpha1.RoleDeveloper,
	}
	ranks = map[v1alpha1.Role]int{v1alpha1.RoleViewer: 1, v1alpha1.RoleDeveloper: 2, v1alpha1.RoleAdmin: 3}
	// emailPattern is the Workspace schema's, which would refuse the whole list over one bad address.
	emailPattern = regexp.MustCompile(`^[^@\s]+@[^@\s]+$`)
)

const maxEmail = 254

// Person is what matters of a User.
type Person struct {
	Name, Email, DisplayName string
	// Disabled is not set for somebody locked out by failed sign-ins, which anybody can cause.
	Disabled bool
}

// PersonOf returns a User's person, and false for KubeSphere's own admin.
func PersonOf(user *User) (Person, bool) {
	person := Person{
		Name: user.Name, DisplayName: user.Spec.DisplayName,
		Disabled: user.Status.State == "Disabled" || user.DeletionTimestamp != nil,
	}
	if email := strings.TrimSpace(user.Spec.Email); len(email) <= maxEmail && emailPattern.MatchString(email) {
		person.Email = email
	}
	return person, user.Name != platformAdmin
}

// Directory is who exists in KubeSphere, and what they are bound to.
type Directory struct {
	Users         []*User
	Bindings      []*Binding
	GroupBindings []*GroupBinding
}

// NamesGroups reports whether the members depend on GroupBindings.
func (d Directory) NamesGroups() bool {
	return slices.ContainsFunc(d.Bindings, func(binding *Binding) bool {
		return slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool { return subject.Kind == rbacv1.GroupKind })
	})
}

// Members returns, by name, the manager and everybody bound to the template's workspace, each
// with their highest role. Custom is the class's spec.kubesphere.roles.
func (d Directory) Members(template *Template, custom map[string]v1alpha1.Role) []v1alpha1.Member {
	roles := map[string]v1alpha1.Role{template.Spec.Template.Spec.Manager: v1alpha1.RoleAdmin}
	for _, binding := range d.Bindings {
		if binding.Labels[WorkspaceLabel] != template.Name || binding.DeletionTimestamp != nil {
			continue
		}
		role := roleOf(template.Name, binding.RoleRef.Name, custom)
		for _, subject := range binding.Subjects {
			for _, name := range d.usersOf(subject) {
				if ranks[role] > ranks[roles[name]] {
					roles[name] = role
				}
			}
		}
	}
	members := map[string]v1alpha1.Member{}
	for _, user := range d.Users {
		if person, ok := PersonOf(user); ok && !person.Disabled && roles[person.Name] != "" {
			members[person.Name] = v1alpha1.Member{User: person.Name, Email: person.Email, Role: roles[person.Name]}
		}
	}
	return slices.SortedFunc(maps.Values(members), func(a, b v1alpha1.Member) int { return strings.Compare(a.User, b.User) })
}

func (d Directory) usersOf(subject rbacv1.Subject) []string {
	var names []string
	switch subject.Kind {
	case rbacv1.UserKind:
		names = append(names, subject.Name)
	case rbacv1.GroupKind:
		for _, binding := range d.GroupBindings {
			if binding.GroupRef.Name == subject.Name && binding.DeletionTimestamp == nil {
				names = append(names, binding.Users...)
			}
		}
	}
	return names
}

// roleOf maps a WorkspaceRole's name. A built-in role counts only under this workspace's own
// prefix: shop-eu-admin is no admin of shop.
func roleOf(workspace, name string, custom map[string]v1alpha1.Role) v1alpha1.Role {
	short, prefixed := strings.CutPrefix(name, workspace+"-")
	// v4 writes ROLE.HASH where WORKSPACE-ROLE would not fit in a label.
	if role, _, hashed := strings.Cut(name, "."); !prefixed && hashed && len(workspace+"-"+role) > validation.LabelValueMaxLength {
		short, prefixed = role, true
	}
	if !prefixed {
		return cmp.Or(custom[name], v1alpha1.RoleViewer)
	}
	return cmp.Or(custom[name], custom[short], builtInRoles[short], v1alpha1.RoleViewer)
}

// Narrows reports whether going from one list of members to another takes access from anybody.
func Narrows(from, to []v1alpha1.Member) bool {
	kept := map[string]v1alpha1.Role{}
	for _, member := range to {
		kept[member.User] = member.Role
	}
	return slices.ContainsFunc(from, func(member v1alpha1.Member) bool { return ranks[kept[member.User]] < ranks[member.Role] })
}
