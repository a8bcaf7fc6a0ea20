package service_test

import (
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/service"
	"quintet.dev/shared/render"
)

func TestRenderShowsWhatMembersGet(t *testing.T) {
	g := NewWithT(t)
	class := &v1alpha1.WorkspaceClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.WorkspaceClassSpec{
		Git: &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea},
	}}
	workspace := shop(v1alpha1.EnvironmentTemplates{{Name: "dev"}, {Name: "prod", Writers: v1alpha1.RoleAdmin}})
	workspace.Spec.Members = []v1alpha1.Member{{User: "bob", Email: "bob@example.com", Role: v1alpha1.RoleDeveloper}}
	result, err := service.Render([]client.Object{workspace, class})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(render.OfType[*rbacv1.RoleBinding](result.Objects)).To(HaveExactElements(
		And(HaveField("Namespace", "shop-dev"), HaveField("RoleRef.Name", "edit")),
		And(HaveField("Namespace", "shop-prod"), HaveField("RoleRef.Name", "view")),
	))
	g.Expect(result.Outside).To(ContainElement(And(
		HaveField("System", "gitea"), HaveField("Name", "shop/bob"), HaveField("Spec.Role", v1alpha1.RoleDeveloper))))
}
