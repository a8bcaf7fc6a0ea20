// Package kubesphere translates KubeSphere's workspaces, users and bindings into
// Workspaces, and says what KubeSphere needs of their namespaces. It has no client.
package kubesphere

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API groups that are read.
const (
	TenantGroup = "tenant.kubesphere.io"
	IAMGroup    = "iam.kubesphere.io"
	PagerGroup  = "devops.efunds.com"
)

// The API versions of KubeSphere v3 and v4.
const (
	APIVersionV3 = "v1alpha2"
	APIVersionV4 = "v1beta1"
)

// The kinds here hold only the fields that are read. Those are the same in v3 and v4, but a scheme
// wants a Go type for each version, so a parameter tells them apart. The rest of the code uses v4's.
type (
	v3 struct{}
	v4 struct{}

	Template       = template[v4]
	TemplateV3     = template[v3]
	User           = user[v4]
	UserV3         = user[v3]
	Binding        = binding[v4]
	BindingV3      = binding[v3]
	GroupBinding   = groupBinding[v4]
	GroupBindingV3 = groupBinding[v3]

	RoleBindingList = list[RoleBinding, *RoleBinding]
)

// template is a WorkspaceTemplate.
type template[V v3 | v4] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Template struct {
			Spec struct {
				Manager string `json:"manager,omitempty"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// user has no field for spec.password, so that is dropped as it is decoded.
type user[V v3 | v4] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Email       string `json:"email"`
		DisplayName string `json:"displayName,omitempty"`
	} `json:"spec"`
	Status struct {
		State string `json:"state,omitempty"`
	} `json:"status,omitzero"`
}

// binding is a WorkspaceRoleBinding.
type binding[V v3 | v4] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Subjects          []rbacv1.Subject `json:"subjects,omitempty"`
	RoleRef           rbacv1.RoleRef   `json:"roleRef"`
}

type groupBinding[V v3 | v4] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	GroupRef          struct {
		Name string `json:"name"`
	} `json:"groupRef"`
	Users []string `json:"users,omitempty"`
}

// RoleBinding is v4's namespaced binding, which KubeSphere copies to a plain one.
type RoleBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Subjects          []rbacv1.Subject `json:"subjects,omitempty"`
	RoleRef           rbacv1.RoleRef   `json:"roleRef"`
}

// Pager is iceberg's record of an id in GitLab.
type Pager struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		MessageID string `json:"message_id,omitempty"`
	} `json:"spec"`
}

func (t *template[V]) DeepCopyObject() runtime.Object {
	clone := *t
	t.DeepCopyInto(&clone.ObjectMeta)
	return &clone
}

func (u *user[V]) DeepCopyObject() runtime.Object {
	clone := *u
	u.DeepCopyInto(&clone.ObjectMeta)
	return &clone
}

func (b *binding[V]) DeepCopyObject() runtime.Object {
	clone := *b
	b.DeepCopyInto(&clone.ObjectMeta)
	clone.Subjects = slices.Clone(b.Subjects)
	return &clone
}

func (g *groupBinding[V]) DeepCopyObject() runtime.Object {
	clone := *g
	g.DeepCopyInto(&clone.ObjectMeta)
	clone.Users = slices.Clone(g.Users)
	return &clone
}

func (b *RoleBinding) DeepCopyObject() runtime.Object {
	return (*RoleBinding)((*Binding)(b).DeepCopyObject().(*Binding))
}

func (p *Pager) DeepCopyObject() runtime.Object {
	clone := *p
	p.DeepCopyInto(&clone.ObjectMeta)
	return &clone
}

type pointer[T any] interface {
	*T
	runtime.Object
}

type list[T any, P pointer[T]] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []T `json:"items"`
}

func (l *list[T, P]) DeepCopyObject() runtime.Object {
	clone := list[T, P]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: make([]T, len(l.Items))}
	for i := range l.Items {
		clone.Items[i] = *P(&l.Items[i]).DeepCopyObject().(P)
	}
	return &clone
}

// Newest returns a v3 object as v4's type, and any other as it is. The two share their memory.
func Newest(object runtime.Object) runtime.Object {
	switch object := object.(type) {
	case *TemplateV3:
		return (*Template)(object)
	case *UserV3:
		return (*User)(object)
	case *BindingV3:
		return (*Binding)(object)
	case *GroupBindingV3:
		return (*GroupBinding)(object)
	}
	return object
}

// AddToScheme adds KubeSphere's kinds at both versions, and iceberg's Pager.
func AddToScheme(scheme *runtime.Scheme) error {
	registerVersion[v3](scheme, APIVersionV3)
	registerVersion[v4](scheme, APIVersionV4)
	register[RoleBinding](scheme, IAMGroup, APIVersionV4, "RoleBinding")
	register[Pager](scheme, PagerGroup, "v1alpha1", "Pager")
	return nil
}

func registerVersion[V v3 | v4](scheme *runtime.Scheme, version string) {
	register[template[V]](scheme, TenantGroup, version, "WorkspaceTemplate")
	register[user[V]](scheme, IAMGroup, version, "User")
	register[binding[V]](scheme, IAMGroup, version, "WorkspaceRoleBinding")
	register[groupBinding[V]](scheme, IAMGroup, version, "GroupBinding")
}

func register[T any, P pointer[T]](scheme *runtime.Scheme, group, version, kind string) {
	groupVersion := schema.GroupVersion{Group: group, Version: version}
	scheme.AddKnownTypeWithName(groupVersion.WithKind(kind), P(new(T)))
	scheme.AddKnownTypeWithName(groupVersion.WithKind(kind+"List"), &list[T, P]{})
	metav1.AddToGroupVersion(scheme, groupVersion)
}
