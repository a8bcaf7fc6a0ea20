package service_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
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

func TestRenderShowsTheProjectAndPullSecrets(t *testing.T) {
	g := NewWithT(t)
	class := &v1alpha1.WorkspaceClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.WorkspaceClassSpec{
		Registry: &v1alpha1.RegistryServer{Provider: v1alpha1.RegistryProviderHarbor, Connection: v1alpha1.Connection{URL: "https://images.example.com"}},
	}}
	workspace := shop(v1alpha1.EnvironmentTemplates{{Name: "dev"}})
	workspace.Spec.Members = []v1alpha1.Member{{User: "bob", Role: v1alpha1.RoleViewer}}
	result, err := service.Render([]client.Object{workspace, class})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.Outside).To(And(HaveEach(HaveField("System", "harbor")), HaveExactElements(
		And(HaveField("Name", "shop"), HaveField("Spec.Public", false)), HaveField("Name", "shop+quintet-pull"), HaveField("Name", "shop/bob"))))
	g.Expect(render.OfType[*corev1.Secret](result.Objects)).To(ConsistOf(And(HaveField("Namespace", "shop-dev"), HaveField("Data",
		HaveKeyWithValue(corev1.DockerConfigJsonKey, And(ContainSubstring(`"images.example.com"`), ContainSubstring(`"password":""`)))))))
}
