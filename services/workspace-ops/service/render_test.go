package service_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/application"
	"quintet.dev/services/workspace-ops/service"
	"quintet.dev/shared/render"
)

var stages = v1alpha1.EnvironmentTemplates{
	{Name: "dev", Sync: v1alpha1.SyncContinuous}, {Name: "test", Sync: v1alpha1.SyncContinuous}, {Name: "prod", Sync: v1alpha1.SyncContinuous},
}

func shop(environments v1alpha1.EnvironmentTemplates) *v1alpha1.Workspace {
	return &v1alpha1.Workspace{
		ObjectMeta: metav1.ObjectMeta{Name: "shop"},
		Spec:       v1alpha1.WorkspaceSpec{ClassName: "default", Environments: environments},
	}
}

func overriding(patch string) *v1alpha1.Environment {
	return &v1alpha1.Environment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop-test", Name: "test"},
		Spec: v1alpha1.EnvironmentSpec{Overrides: []v1alpha1.Override{
			{Kind: v1alpha1.KindDeployment, Name: "cart", Patch: runtime.RawExtension{Raw: []byte(patch)}},
		}},
	}
}

func TestRenderNeedsNoClassForAWorkspaceWithItsOwnEnvironments(t *testing.T) {
	g := NewWithT(t)
	cart := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop-dev", Name: "cart"}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(1))},
	}
	result, err := service.Render([]client.Object{cart, shop(stages), overriding(`{"spec":{"replicas":6}}`)})
	g.Expect(err).NotTo(HaveOccurred())

	var made []string
	for _, object := range result.Objects {
		line := client.ObjectKeyFromObject(object).String()
		if deployment, ok := object.(*appsv1.Deployment); ok {
			line += fmt.Sprint(" x", *deployment.Spec.Replicas)
		}
		made = append(made, line)
	}
	g.Expect(made).To(Equal([]string{
		"/shop-dev", "shop-dev/dev", "/shop-test", "/shop-prod", "shop-prod/prod", "shop-test/cart x6", "shop-prod/cart x1",
	}))
	g.Expect(result.Outside).To(BeEmpty())
	g.Expect(result.Warnings).To(ConsistOf(ContainSubstring("Git group is not shown")))
}

func TestRenderWithTheClass(t *testing.T) {
	g := NewWithT(t)
	class := &v1alpha1.WorkspaceClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.WorkspaceClassSpec{
		Git: &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea, CreateUsers: true}, Environments: stages,
	}}
	result, err := service.Render([]client.Object{shop(nil), class})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.Objects).To(HaveLen(6))
	g.Expect(result.Outside).To(ConsistOf(And(HaveField("System", "gitea"), HaveField("Name", "shop"))))
	g.Expect(result.Warnings).To(BeEmpty())
}

func TestRenderShowsEachRepositoryOnce(t *testing.T) {
	g := NewWithT(t)
	class := &v1alpha1.WorkspaceClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.WorkspaceClassSpec{
		Git: &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea}, Environments: stages,
	}}
	in := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name}
	}
	result, err := service.Render([]client.Object{
		&v1alpha1.Repository{ObjectMeta: in("shop-prod", "cart")},
		&v1alpha1.Repository{ObjectMeta: in("shop-dev", "odd"), Spec: v1alpha1.RepositorySpec{Pipeline: "cobol", Maintainers: []string{"zed"}}},
		&v1alpha1.Repository{ObjectMeta: in("shop-qa", "spy")},
		&application.Application{ObjectMeta: in("shop-dev", "cart")}, shop(nil), class,
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(render.OfType[*v1alpha1.Repository](result.Objects)).To(ConsistOf(HaveField("Namespace", "shop-dev")))
	g.Expect(result.Outside).To(ConsistOf(HaveField("Name", "shop"), And(HaveField("Kind", "Repository"), HaveField("Name", "shop/cart"))))
	g.Expect(result.Warnings).To(ConsistOf(
		HavePrefix("Repository cart: spec has no effect"), HavePrefix("Repository odd: spec.pipeline"),
		HavePrefix("Repository odd: spec.maintainers[0]"), HavePrefix("Repository spy: metadata.namespace"),
	))
}

func TestRenderRefuses(t *testing.T) {
	g := NewWithT(t)
	g.Expect(service.Render([]client.Object{shop(nil)})).Error().To(MatchError(ContainSubstring("add that to the files")))
	g.Expect(service.Render([]client.Object{overriding(`{"kind":"Pod"}`)})).Error().To(MatchError(ContainSubstring("spec.overrides[0].patch")))
}
