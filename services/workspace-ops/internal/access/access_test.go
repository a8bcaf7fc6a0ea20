package access

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

const (
	admin     = v1alpha1.RoleAdmin
	developer = v1alpha1.RoleDeveloper
	viewer    = v1alpha1.RoleViewer
)

type entry = v1alpha1.MemberStatus

var (
	now      = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	justLeft = new(metav1.NewTime(now.Add(-Grace + time.Second)))
	longGone = new(metav1.NewTime(now.Add(-Grace)))

	open    = &v1alpha1.EnvironmentTemplate{Name: "dev"}
	guarded = &v1alpha1.EnvironmentTemplate{Name: "dev", Writers: admin}
)

func shop(record ...entry) *v1alpha1.Workspace {
	return &v1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Status: v1alpha1.WorkspaceStatus{Members: record}}
}

func bound(user string, role v1alpha1.Role, edits ...func(*rbacv1.RoleBinding)) *rbacv1.RoleBinding {
	binding := newBinding(shop(), "shop-dev", entry{User: user}, role, kubesphere.None)
	for _, edit := range edits {
		edit(binding)
	}
	return binding
}

func unlabelled(binding *rbacv1.RoleBinding) { binding.Labels = nil }

func icebergs(user string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user + "-operator", Labels: map[string]string{userRefLabel: user}},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "operator"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}
}

func names(bindings []*rbacv1.RoleBinding) string {
	var all []string
	for _, binding := range bindings {
		all = append(all, binding.Name)
	}
	return strings.Join(all, " ")
}

func TestBindings(t *testing.T) {
	type live = []*rbacv1.RoleBinding
	ann := func(role v1alpha1.Role, left *metav1.Time) []entry {
		return []entry{{User: "ann", Role: role, LeftAt: left}}
	}
	for name, tc := range map[string]struct {
		record        []entry
		template      *v1alpha1.EnvironmentTemplate
		live          live
		apply, delete string
		reads, wider  bool
	}{
		"fault 3: a viewer gets no write access": {record: ann(viewer, nil), template: open, apply: "quintet-user-ann-view"},
		"a developer edits":                      {record: ann(developer, nil), template: open, apply: "quintet-user-ann-edit", reads: true},
		"but only views where admins write":      {record: ann(developer, nil), template: guarded, apply: "quintet-user-ann-view"},
		"an admin stays one there":               {record: ann(admin, nil), template: guarded, apply: "quintet-user-ann-admin", reads: true},
		"a changed role replaces the binding": {
			record: ann(viewer, nil), template: open, live: live{bound("ann", admin)}, apply: "quintet-user-ann-view", delete: "quintet-user-ann-admin",
		},
		"fault 3: who leaves is unbound at once": {record: ann(admin, justLeft), template: open, live: live{bound("ann", admin)}, delete: "quintet-user-ann-admin"},
		"also after taking the label off": {
			record: ann(admin, justLeft), template: open, live: live{bound("ann", admin, unlabelled)}, delete: "quintet-user-ann-admin",
		},
		"another role under our name is replaced": {
			record: ann(viewer, nil), template: open, live: live{bound("ann", viewer, func(b *rbacv1.RoleBinding) { b.RoleRef.Name = "admin" })},
			apply: "quintet-user-ann-view", delete: "quintet-user-ann-view",
		},
		"one of ours that is not on record goes": {template: open, live: live{bound("bob", admin)}, delete: "quintet-user-bob-admin"},
		"the team's own stay, whatever their label": {template: open, live: live{
			bound("bob", admin, unlabelled), bound("bob", admin, func(b *rbacv1.RoleBinding) { b.Name = "bob-admin" }), icebergs("bob"),
		}},
		"without a class, a member keeps what they have": {record: ann(admin, nil), live: live{bound("ann", viewer)}},
		"but no more than their role":                    {record: ann(viewer, nil), live: live{bound("ann", developer)}, delete: "quintet-user-ann-edit"},
		"and who leaves still goes":                      {record: ann(admin, justLeft), live: live{bound("ann", admin)}, delete: "quintet-user-ann-admin"},
		"iceberg's binding stays, and is named if wider": {
			record: ann(viewer, nil), template: open, live: live{icebergs("ann")}, apply: "quintet-user-ann-view", reads: true, wider: true,
		},
		"it outlasts a change of role": {record: ann(developer, justLeft), template: open, live: live{icebergs("ann")}, reads: true},
		"but not a removal":            {record: ann(developer, longGone), template: open, live: live{icebergs("ann")}, delete: "ann-operator"},
		"a mere namesake of it does": {record: ann(developer, longGone), template: open, live: live{
			bound("ann", developer, func(b *rbacv1.RoleBinding) { b.Name = "ann-operator" }),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			next := Bindings(shop(tc.record...), []Site{{Namespace: "shop-dev", Template: tc.template, Bindings: tc.live}}, kubesphere.None, now)
			g.Expect(names(next.Apply)).To(Equal(tc.apply))
			g.Expect(names(next.Delete)).To(Equal(tc.delete))
			g.Expect(next.Reads(entry{User: "ann"})).To(Equal(tc.reads))
			wider := len(next.Wider) > 0
			g.Expect(wider).To(Equal(tc.wider))
		})
	}
}

func TestRelease(t *testing.T) {
	g := NewWithT(t)
	workspace := shop(entry{User: "ann", Role: admin})
	live := []*rbacv1.RoleBinding{icebergs("ann"), icebergs("bob"), bound("ann", admin), bound("ann", viewer, unlabelled)}
	g.Expect(names(Release(workspace, "shop-dev", true, live).Delete)).To(Equal("ann-operator quintet-user-ann-admin quintet-user-ann-view"))
	g.Expect(names(Release(workspace, "shop-dev", false, live).Delete)).To(Equal("quintet-user-ann-admin"))
}

func TestKubeSphereBindings(t *testing.T) {
	g := NewWithT(t)
	workspace := shop(entry{User: "ann", Role: developer})
	sites := []Site{{Namespace: "shop-dev", Template: open, Bindings: []*rbacv1.RoleBinding{bound("ann", developer)}}, {Namespace: "shop-prod", Template: guarded}}

	v3 := Bindings(workspace, sites, kubesphere.V3, now)
	g.Expect(names(v3.Delete)).To(Equal("quintet-user-ann-edit"))
	g.Expect(v3.Apply).To(HaveExactElements(
		HaveField("RoleRef", rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "operator"}), HaveField("RoleRef.Name", "viewer")))
	g.Expect(v3.Apply).To(HaveEach(HaveField("Labels", HaveKeyWithValue(userRefLabel, "ann"))))

	v4 := Bindings(workspace, sites[1:], kubesphere.V4, now)
	g.Expect(v4.Apply[0].RoleRef.APIGroup).To(Equal(kubesphere.IAMGroup))
	g.Expect(v4.Apply[0].Subjects).To(HaveExactElements(HaveField("Name", "ann"), HaveField("Name", "kubesphere.users.ann")))
	g.Expect(v4.Reads(entry{User: "ann"})).To(BeTrue(), "KubeSphere's viewer reads Secrets")
}

func TestNoTwoMembersShareABinding(t *testing.T) {
	g := NewWithT(t)
	seen := map[string]bool{}
	long := strings.Repeat("a", 252)
	for _, name := range []string{"ann", "Ann", "ann-edit", "ann.", "ann@example.com", "ann/example.com", "https://idp/#ann", "%", "..", "店", long[:40], long + "a", long + "b"} {
		for _, member := range []entry{{User: name}, {Group: name}} {
			binding := newBinding(shop(), "shop-dev", member, developer, kubesphere.V4)
			g.Expect(validation.IsDNS1123Subdomain(binding.Name)).To(BeEmpty(), binding.Name)
			g.Expect(validation.IsValidLabelValue(binding.Name)).To(BeEmpty(), binding.Name)
			g.Expect(binding.Subjects[0].Name).To(Equal(name))
			g.Expect(seen).NotTo(HaveKey(binding.Name))
			seen[binding.Name] = true
		}
	}
}

func TestRecord(t *testing.T) {
	g := NewWithT(t)
	workspace := shop(entry{User: "ann", Role: viewer, Git: viewer, LeftAt: justLeft}, entry{User: "bob", Role: admin}, entry{User: "cy", Role: admin, LeftAt: justLeft})
	workspace.Spec.Members = []v1alpha1.Member{{Group: "ann", Role: viewer}, {User: "ann", Email: "ann@example.com", Role: viewer}, {User: "ann", Role: admin}}
	g.Expect(Members(workspace)[0]).To(Equal(v1alpha1.Member{User: "ann", Email: "ann@example.com", Role: admin}))

	workspace.Status.Members = Record(workspace, now.Add(-time.Millisecond))
	g.Expect(workspace.Status.Members).To(Equal([]entry{
		{User: "ann", Role: admin, Git: viewer}, {User: "bob", Role: admin, LeftAt: new(metav1.NewTime(now))},
		{User: "cy", Role: admin, LeftAt: justLeft}, {Group: "ann", Role: viewer},
	}))
	g.Expect(NextGone(workspace, now)).To(Equal(time.Second))

	workspace.DeletionTimestamp = new(metav1.NewTime(now))
	g.Expect(Record(workspace, now)).To(HaveEach(Satisfy(func(e entry) bool { return Gone(workspace, e, now) })))
}

func TestSettle(t *testing.T) {
	for name, tc := range map[string]struct {
		entry        entry
		template     *v1alpha1.EnvironmentTemplate
		kept, rotate bool
	}{
		"a reader stays one":                      {entry{Role: developer, PullSecret: true}, open, true, false},
		"a reader made a viewer is rotated out":   {entry{Role: viewer, PullSecret: true}, open, true, true},
		"a lost class rotates nothing":            {entry{Role: developer, PullSecret: true}, nil, true, false},
		"nor does what may be a change of role":   {entry{Role: admin, PullSecret: true, LeftAt: justLeft}, open, true, false},
		"a reader who is gone is rotated out":     {entry{Role: admin, PullSecret: true, LeftAt: longGone}, open, false, true},
		"a viewer who is gone never knew it":      {entry{Role: viewer, LeftAt: longGone}, open, false, false},
		"the registry's membership goes first":    {entry{Role: admin, Registry: admin, PullSecret: true, LeftAt: longGone}, open, true, false},
		"Git holds up the erasing, and only that": {entry{Role: admin, Git: admin, PullSecret: true, LeftAt: longGone}, open, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			tc.entry.User = "ann"
			workspace := shop(tc.entry)
			bindings := Bindings(workspace, []Site{{Template: tc.template}}, kubesphere.None, now)
			record, rotate := Settle(workspace, bindings, now)
			kept := len(record) == 1
			g.Expect(kept).To(Equal(tc.kept))
			g.Expect(rotate).To(Equal(tc.rotate))
			_, again := Settle(shop(record...), bindings, now)
			g.Expect(again).To(BeFalse())
		})
	}
}

func TestUnmanagedKeepsWhatWasNotRead(t *testing.T) {
	g := NewWithT(t)
	known := []v1alpha1.UnmanagedGrant{{User: "old", Where: "Git"}, {User: "ann", Where: "Registry"}, {User: "bob", Where: "shop-dev/bob-operator"}}
	var found []v1alpha1.UnmanagedGrant
	for i := range 150 {
		found = append(found, v1alpha1.UnmanagedGrant{User: fmt.Sprint(i), Where: "Git"})
	}
	g.Expect(Unmanaged(known, Git, found)).To(And(HaveLen(102), ContainElements(known[1:]), Not(ContainElement(known[0]))))
	g.Expect(Unmanaged(known, "", nil)).To(Equal(known[:2]))
}
