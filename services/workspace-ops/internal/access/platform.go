package access

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

// Stored returns a planned binding as the kind that the cluster keeps it in.
func Stored(binding *rbacv1.RoleBinding) client.Object {
	if binding.RoleRef.APIGroup != kubesphere.IAMGroup {
		return binding
	}
	return &kubesphere.RoleBinding{ObjectMeta: binding.ObjectMeta, Subjects: binding.Subjects, RoleRef: binding.RoleRef}
}

// Observed is the reverse of [Stored], for one of KubeSphere 4's own kind.
func Observed(binding *kubesphere.RoleBinding) *rbacv1.RoleBinding {
	observed := &rbacv1.RoleBinding{ObjectMeta: binding.ObjectMeta, Subjects: binding.Subjects, RoleRef: binding.RoleRef}
	// KubeSphere ignores the group that is written there.
	observed.RoleRef.APIGroup = kubesphere.IAMGroup
	return observed
}
