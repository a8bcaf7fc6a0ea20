package proof

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

// planKubeSphere returns what a class makes of a WorkspaceTemplate that has somebody bound to each role that the class maps.
func planKubeSphere(class *v1alpha1.WorkspaceClass) []client.Object {
	objects := []client.Object{class, &kubesphere.Template{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}}
	if class.Spec.KubeSphere != nil {
		for role := range class.Spec.KubeSphere.Roles {
			objects = append(objects, &kubesphere.User{ObjectMeta: metav1.ObjectMeta{Name: role}}, &kubesphere.Binding{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{kubesphere.WorkspaceLabel: "shop"}},
				RoleRef:    rbacv1.RoleRef{Name: role}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role}},
			})
		}
	}
	derived, _ := kubesphere.Derive(objects)
	return derived
}
