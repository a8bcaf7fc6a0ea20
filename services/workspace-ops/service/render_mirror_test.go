package service_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/service"
	"quintet.dev/shared/render"
)

func cartIn(namespace string, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "cart", Labels: map[string]string{"app.kubernetes.io/name": "cart", "version": "v1"}},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas},
	}
}

func TestRenderShowsWhatIsPinned(t *testing.T) {
	g := NewWithT(t)
	workspace := shop(v1alpha1.EnvironmentTemplates{{Name: "dev"}, {Name: "prod", Sync: v1alpha1.SyncPromoted}})
	workspace.UID = "id"
	objects := []client.Object{workspace, cartIn("shop-dev", 5)}
	result, err := service.Render(objects)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(render.OfType[*appsv1.Deployment](result.Objects)).To(BeEmpty())
	g.Expect(result.Warnings).To(ContainElement(ContainSubstring("environment prod runs what its spec.revisions pin")))

	dev, prod := mirror.NewStage("shop", "shop-dev", workspace.Spec.Environments[0]), mirror.NewStage("shop", "shop-prod", workspace.Spec.Environments[1])
	dev.Objects[v1alpha1.KindDeployment] = []client.Object{cartIn("shop-dev", 0)}
	earlier := mirror.Plan(mirror.Chain{WorkspaceID: "id", Stages: []*mirror.Stage{dev, prod}}, nil, mirror.All()).Store[0]
	result, err = service.Render(append(objects, earlier, &v1alpha1.Environment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop-prod", Name: "prod"},
		Spec:       v1alpha1.EnvironmentSpec{Revisions: map[string]string{"cart": earlier.Name[len(mirror.RevisionPrefix):]}},
	}))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(render.OfType[*appsv1.Deployment](result.Objects)).To(ConsistOf(
		And(HaveField("Namespace", "shop-prod"), HaveField("Spec.Replicas", HaveValue(BeZero())))))
}

func TestRenderCopiesOnceFromALaterEnvironment(t *testing.T) {
	g := NewWithT(t)
	result, err := service.Render([]client.Object{cartIn("shop-uat", 1), shop(v1alpha1.EnvironmentTemplates{
		{Name: "fat", Sync: v1alpha1.SyncOnce}, {Name: "sit", Sync: v1alpha1.SyncContinuous}, {Name: "uat", Sync: v1alpha1.SyncOnce},
	})})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(render.OfType[*appsv1.Deployment](result.Objects)).To(HaveExactElements(
		And(HaveField("Namespace", "shop-fat"), HaveField("Annotations", BeEmpty())),
		And(HaveField("Namespace", "shop-sit"), HaveField("Labels", HaveKeyWithValue(v1alpha1.MirroredFromLabel, "fat"))),
	))
}

func TestRenderShowsNoValueOfASecret(t *testing.T) {
	for _, mode := range []v1alpha1.SyncMode{v1alpha1.SyncContinuous, v1alpha1.SyncPromoted, v1alpha1.SyncOnce} {
		t.Run(string(mode), func(t *testing.T) {
			g := NewWithT(t)
			source := &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop-dev", Name: "login", Annotations: map[string]string{
					v1alpha1.MirrorAnnotation: v1alpha1.MirrorValues, "kapp.k14s.io/original": "hunter2",
				}},
				Data: map[string][]byte{"password": []byte("hunter2")}, StringData: map[string]string{"token": "hunter2"},
			}
			result, err := service.Render([]client.Object{source, shop(v1alpha1.EnvironmentTemplates{{Name: "dev"}, {Name: "prod", Sync: mode, SecretValues: true}})})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(render.OfType[*corev1.Secret](result.Objects)).To(ConsistOf(HaveField("Data", map[string][]byte{"password": {}, "token": {}})))
			g.Expect(json.Marshal(result)).NotTo(ContainSubstring("hunter2"))
			g.Expect(source.Data).To(HaveKeyWithValue("password", []byte("hunter2")), "the caller's own object")
		})
	}
}
