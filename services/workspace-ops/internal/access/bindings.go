package access

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

// KubeSphere's console finds a project's members by these labels.
const (
	userRefLabel  = kubesphere.IAMGroup + "/user-ref"
	groupRefLabel = kubesphere.IAMGroup + "/group-ref"
	roleRefLabel  = kubesphere.IAMGroup + "/role-ref"
)

const namePrefix = "quintet-"

var (
	clusterRoles    = []string{"view", "edit", "admin"}
	kubeSphereRoles = []string{"viewer", "operator", "admin"}
	unsafeInName    = regexp.MustCompile(`[^a-z0-9]+`)
)

// Concerns reports whether a RoleBinding of this name could matter to a plan.
func Concerns(name string) bool {
	return strings.HasPrefix(name, namePrefix) || strings.HasSuffix(name, "-operator")
}

// Site is one namespace, and the RoleBindings in it.
type Site struct {
	Namespace string
	// Template is nil if the environment cannot be worked out now. Nothing is then
	// granted, and only what no environment would allow is revoked.
	Template *v1alpha1.EnvironmentTemplate
	// Bindings are of both kinds. KubeSphere 4's have its own group in their roleRef.
	Bindings []*rbacv1.RoleBinding

	// See [Release].
	released, unmarked bool
}

// BindingPlan is what to do about a workspace's RoleBindings.
type BindingPlan struct {
	// Delete comes first, so that a failed grant holds up no revocation.
	Delete []*rbacv1.RoleBinding
	Apply  []*rbacv1.RoleBinding
	// Wider are iceberg's bindings that give a member more than their role does.
	Wider []v1alpha1.UnmanagedGrant

	readers map[subject]bool
	// partial is set if some namespace's rules are not known.
	partial bool
}

// Reads reports whether a member may read Secrets in any namespace.
func (p BindingPlan) Reads(entry v1alpha1.MemberStatus) bool {
	return p.readers[subject{entry.User, entry.Group}]
}

// Bindings plans one RoleBinding for each member in each site. The workspace's status
// must hold what [Record] returned.
func Bindings(workspace *v1alpha1.Workspace, sites []Site, platform kubesphere.Version, now time.Time) BindingPlan {
	next := BindingPlan{readers: map[subject]bool{}}
	for _, site := range sites {
		next.partial = next.partial || site.Template == nil && !site.released
		// Ours and iceberg's are named for whom they bind, and then for the role.
		live := map[string][]*rbacv1.RoleBinding{}
		for _, binding := range site.Bindings {
			if cut := strings.LastIndex(binding.Name, "-"); cut > 0 && level(binding.Name[cut+1:]) >= 0 {
				live[binding.Name[:cut]] = append(live[binding.Name[:cut]], binding)
			}
		}
		ours, stays := map[*rbacv1.RoleBinding]bool{}, map[*rbacv1.RoleBinding]bool{}
		for _, entry := range workspace.Status.Members {
			if site.unmarked {
				break
			}
			wanted := next.member(workspace, site, entry, platform)
			// A recorded name is ours even without its label, or removing that would outlast a revocation.
			for _, binding := range live[stem(entry)] {
				ours[binding] = true
				stays[binding] = wanted != nil && wanted.Name == binding.Name && wanted.RoleRef == binding.RoleRef ||
					site.Template == nil && !site.released && entry.LeftAt == nil && within(binding.RoleRef, entry.Role)
			}
			for _, binding := range live[entry.User] {
				next.legacy(site, entry, binding, Gone(workspace, entry, now))
			}
		}
		for _, binding := range site.Bindings {
			marked := strings.HasPrefix(binding.Name, namePrefix) && binding.Labels[v1alpha1.MemberOfLabel] == workspace.Name
			if (ours[binding] || marked) && !stays[binding] {
				next.Delete = append(next.Delete, binding)
			}
		}
	}
	return next
}

// member plans an entry's binding in a site, and returns it, or nil if there is to be none.
func (p *BindingPlan) member(workspace *v1alpha1.Workspace, site Site, entry v1alpha1.MemberStatus, platform kubesphere.Version) *rbacv1.RoleBinding {
	if site.Template == nil || entry.LeftAt != nil {
		return nil
	}
	role := roleIn(site.Template, entry.Role)
	// KubeSphere's viewer reads every kind. Kubernetes' view leaves out Secrets.
	if role != v1alpha1.RoleViewer || platform != kubesphere.None {
		p.readers[subject{entry.User, entry.Group}] = true
	}
	wanted := newBinding(workspace, site.Namespace, entry, role, platform)
	p.Apply = append(p.Apply, wanted)
	return wanted
}

// legacy plans for a binding named after a user. Iceberg's USER-operator stays while that
// person is a member: KubeSphere's own invitations look the same, and would not come back.
func (p *BindingPlan) legacy(site Site, entry v1alpha1.MemberStatus, binding *rbacv1.RoleBinding, gone bool) {
	names := func(s rbacv1.Subject) bool { return s.Kind == rbacv1.UserKind && s.Name == entry.User }
	if binding.Name != entry.User+"-operator" || binding.RoleRef.Kind != "Role" || binding.RoleRef.Name != "operator" ||
		binding.Labels[userRefLabel] != entry.User || !slices.ContainsFunc(binding.Subjects, names) {
		return
	}
	if gone || site.released {
		p.Delete = append(p.Delete, binding)
		return
	}
	p.readers[subject{user: entry.User}] = true
	if site.Template != nil && entry.LeftAt == nil && roleIn(site.Template, entry.Role) == v1alpha1.RoleViewer {
		p.Wider = append(p.Wider, v1alpha1.UnmanagedGrant{User: entry.User, Where: site.Namespace + "/" + binding.Name})
	}
}

// roleIn returns what a role comes to in one environment.
func roleIn(environment *v1alpha1.EnvironmentTemplate, role v1alpha1.Role) v1alpha1.Role {
	if rank(role) < rank(environment.Writers) {
		return v1alpha1.RoleViewer
	}
	return role
}

// within reports whether a reference is to one of our roles that is no higher than role.
func within(ref rbacv1.RoleRef, role v1alpha1.Role) bool {
	return level(ref.Name) >= 0 && level(ref.Name) <= rank(role)
}

// level returns the rank that a role of either platform stands for, or -1.
func level(name string) int {
	return max(slices.Index(clusterRoles, name), slices.Index(kubeSphereRoles, name))
}

func newBinding(workspace *v1alpha1.Workspace, namespace string, entry v1alpha1.MemberStatus, role v1alpha1.Role, platform kubesphere.Version) *rbacv1.RoleBinding {
	who, refLabel := rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: entry.User}, userRefLabel
	if entry.Group != "" {
		who.Kind, who.Name, refLabel = rbacv1.GroupKind, entry.Group, groupRefLabel
	}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRoles[rank(role)]}
	if platform != kubesphere.None {
		ref.Kind, ref.Name = "Role", kubeSphereRoles[rank(role)]
	}
	binding := &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{
			// Another role takes another name: KubeSphere 4 could not change the roleRef of its copy.
			Name: stem(entry) + "-" + ref.Name, Namespace: namespace, Labels: map[string]string{v1alpha1.MemberOfLabel: workspace.Name},
		},
		RoleRef: ref, Subjects: []rbacv1.Subject{who},
	}
	if platform == kubesphere.None {
		return binding
	}
	if len(validation.IsValidLabelValue(who.Name)) == 0 {
		binding.Labels[refLabel] = who.Name
	}
	if platform == kubesphere.V4 {
		binding.RoleRef.APIGroup, binding.Subjects[0].APIGroup = kubesphere.IAMGroup, kubesphere.IAMGroup
		binding.Labels[roleRefLabel] = binding.RoleRef.Name
		// The kubeconfig that KubeSphere hands a user signs in as this account.
		if account := "kubesphere.users." + entry.User; len(validation.IsDNS1123Subdomain(account)) == 0 {
			binding.Subjects = append(binding.Subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: "kubesphere-system", Name: account})
		}
	}
	return binding
}

// stem returns the name of a member's bindings up to the role. One that had to be altered
// ends in a dot and a hash, which no unaltered one does, so two members never share a
// binding. With the role it fits in a label's value, where KubeSphere 4 puts it.
func stem(entry v1alpha1.MemberStatus) string {
	kind, name := "user-", entry.User
	if entry.Group != "" {
		kind, name = "group-", entry.Group
	}
	if len(name) <= 40 && len(validation.IsDNS1123Label(name)) == 0 {
		return namePrefix + kind + name
	}
	legible := unsafeInName.ReplaceAllString(strings.ToLower(kind+name), "-")
	legible = strings.TrimRight(legible[:min(len(legible), 29)], "-")
	return fmt.Sprintf("%s%s.%.8x", namePrefix, legible, sha256.Sum256([]byte(kind+name)))
}

// Release plans for a namespace that the workspace is letting go. In one that is no longer
// its own, only the bindings with its label go.
func Release(workspace *v1alpha1.Workspace, namespace string, owned bool, bindings []*rbacv1.RoleBinding) BindingPlan {
	return Bindings(workspace, []Site{{Namespace: namespace, Bindings: bindings, released: true, unmarked: !owned}}, kubesphere.None, time.Time{})
}
