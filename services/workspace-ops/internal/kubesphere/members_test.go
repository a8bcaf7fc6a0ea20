package kubesphere

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
)

func newTemplate(name string) *Template {
	return &Template{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "template"}}
}

func newUser(name, email, state string) *User {
	u := &User{ObjectMeta: metav1.ObjectMeta{Name: name}}
	u.Spec.Email, u.Status.State = email, state
	return u
}

// bind takes subjects as KIND/NAME.
func bind(workspace, role string, subjects ...string) *Binding {
	b := &Binding{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{WorkspaceLabel: workspace}}, RoleRef: rbacv1.RoleRef{Name: role}}
	for _, subject := range subjects {
		kind, name, _ := strings.Cut(subject, "/")
		b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: kind, Name: name})
	}
	return b
}

func directory(bindings ...*Binding) *Directory {
	devs := &GroupBinding{Users: []string{"bob", "ann"}}
	devs.GroupRef.Name = "devs"
	return &Directory{Bindings: bindings, GroupBindings: []*GroupBinding{devs}, Users: []*User{
		newUser("bob", "bob@example.com", "Active"), newUser("ann", "ann@example.com", ""), newUser("admin", "admin@example.com", "Active"),
		newUser("sysadmin", "not an address", "Active"), newUser("off", "off@example.com", "Disabled"), newUser("locked", "locked@example.com", "AuthLimitExceeded"),
	}}
}

func TestMembers(t *testing.T) {
	leaving := bind("shop", "shop-admin", "User/ann")
	leaving.DeletionTimestamp = &metav1.Time{}
	for name, tc := range map[string]struct {
		manager  string
		bindings []*Binding
		want     string
	}{
		"the manager is an admin":            {"ann", nil, "ann=admin"},
		"fault 1: admin bindings count":      {"", []*Binding{bind("shop", "shop-admin", "User/sysadmin")}, "sysadmin=admin"},
		"fault 3: a viewer stays one":        {"", []*Binding{bind("shop", "shop-viewer", "User/ann")}, "ann=viewer"},
		"fault 5: a binding with no subject": {"", []*Binding{bind("shop", "shop-admin")}, ""},
		"every subject counts":               {"", []*Binding{bind("shop", "shop-regular", "User/bob", "User/ann")}, "ann=developer bob=developer"},
		"groups expand, and the highest role wins": {"", []*Binding{
			bind("shop", "shop-admin", "User/bob"), bind("shop", "shop-viewer", "Group/devs", "Group/empty"),
		}, "ann=viewer bob=admin"},
		"a ServiceAccount is not its namesake":      {"", []*Binding{bind("shop", "shop-admin", "ServiceAccount/ann")}, ""},
		"another workspace's binding gives nothing": {"", []*Binding{bind("shop-eu", "shop-admin", "User/ann")}, ""},
		"a binding that is going gives nothing":     {"", []*Binding{leaving}, ""},
		"the disabled and the missing are left out": {"off", []*Binding{bind("shop", "shop-admin", "User/off", "User/ghost")}, ""},
		"failed sign-ins revoke nothing":            {"", []*Binding{bind("shop", "shop-regular", "User/locked")}, "locked=developer"},
		"KubeSphere's own admin is left out":        {"admin", []*Binding{bind("shop", "shop-admin", "User/admin")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			template := newTemplate("shop")
			template.Spec.Template.Spec.Manager = tc.manager
			var got []string
			for _, member := range directory(tc.bindings...).Members(template, nil) {
				got = append(got, member.User+"="+string(member.Role))
			}
			NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(tc.want))
		})
	}
}

func TestOneBadAddressDoesNotSpoilTheList(t *testing.T) {
	NewWithT(t).Expect(directory(bind("shop", "shop-viewer", "User/ann", "User/sysadmin")).Members(newTemplate("shop"), nil)).To(Equal([]v1alpha1.Member{
		{User: "ann", Email: "ann@example.com", Role: v1alpha1.RoleViewer}, {User: "sysadmin", Role: v1alpha1.RoleViewer},
	}))
}

func TestRoles(t *testing.T) {
	long := strings.Repeat("w", 50)
	custom := map[string]v1alpha1.Role{"release-manager": v1alpha1.RoleAdmin, "bank-regular": v1alpha1.RoleViewer}
	for _, tc := range []struct {
		workspace, role string
		want            v1alpha1.Role
	}{
		{"shop", "shop-self-provisioner", v1alpha1.RoleDeveloper},
		{"shop", "release-manager", v1alpha1.RoleAdmin},
		{"shop", "shop-release-manager", v1alpha1.RoleAdmin},
		{"bank", "bank-regular", v1alpha1.RoleViewer},
		{long, "self-provisioner.5c8f9d", v1alpha1.RoleDeveloper},
		// A tenant may name a custom role so, and gains nothing by it.
		{"shop", "admin", v1alpha1.RoleViewer},
		{"shop", "shop-eu-admin", v1alpha1.RoleViewer},
		{"shop", "bank-admin", v1alpha1.RoleViewer},
		{"shop", "admin.5c8f9d", v1alpha1.RoleViewer},
	} {
		NewWithT(t).Expect(roleOf(tc.workspace, tc.role, custom)).To(Equal(tc.want), tc.role)
	}
}

func TestNarrows(t *testing.T) {
	g := NewWithT(t)
	viewer, admin := []v1alpha1.Member{{User: "ann", Role: v1alpha1.RoleViewer}}, []v1alpha1.Member{{User: "ann", Role: v1alpha1.RoleAdmin}}
	g.Expect(Narrows(viewer, nil)).To(BeTrue())
	g.Expect(Narrows(admin, viewer)).To(BeTrue())
	g.Expect(Narrows(viewer, admin)).To(BeFalse())
	g.Expect(Narrows(nil, admin)).To(BeFalse())
}
