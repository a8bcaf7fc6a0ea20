package proof

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

// planKinds returns what each environment would make of an Ingress and a Secret in one before it.
func planKinds(environments v1alpha1.EnvironmentTemplates, class *v1alpha1.WorkspaceClass) (planned []client.Object) {
	ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: "cart"}, Spec: networkingv1.IngressSpec{
		Rules: []networkingv1.IngressRule{{Host: "source.example", IngressRuleValue: networkingv1.IngressRuleValue{
			HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{
				{Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "cart"}}},
			}},
		}}},
	}}
	ingress.Annotations = mirror.WithVhost(ingress, class != nil && class.Spec.UpstreamVhost)
	source := mirror.NewStage("shop", "shop-source", v1alpha1.EnvironmentTemplate{Name: "source", Domain: "source.example"})
	source.Objects[v1alpha1.KindIngress] = []client.Object{ingress}
	source.Objects[v1alpha1.KindSecret] = []client.Object{&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "cart", Annotations: map[string]string{v1alpha1.MirrorAnnotation: v1alpha1.MirrorValues}},
		Data:       map[string][]byte{"password": []byte("value")},
	}}

	planned = append(planned, ingress)
	for _, environment := range environments {
		chain := mirror.Chain{WorkspaceID: "id", Stages: []*mirror.Stage{source, mirror.NewStage("shop", "shop-"+environment.Name, environment)}}
		for _, c := range mirror.Plan(chain, nil, mirror.All()).Copies {
			planned = append(planned, c.Planned)
		}
	}
	return planned
}
