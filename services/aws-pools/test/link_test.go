package test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
)

var _ = Describe("Beside Cluster API and its AWS provider, a pool", Ordered, func() {
	var f fixture
	BeforeAll(func() {
		f = newCluster("beside", "beside", "").add("beside", plainSpec)
		f.awaitReported(2)
	})

	It("at rest is read in one call with the others, and never by itself", func() {
		Eventually(func(g Gomega) {
			since := calls.mark()
			f.awaitPolls()
			g.Expect(since.polls(f.name)).To(HaveEach(HaveField("Form", ContainElement(ConsistOf(example.name)))))
			g.Expect(since.about(f.name)).To(HaveEach(HaveField("Action", BeElementOf("DescribeAutoScalingGroups", "DescribeLaunchTemplates"))))
		}).Should(Succeed())
	})

	It("loses a failure that the provider recorded", func() {
		failure := `{"status": {"failureReason": "CreateError", "failureMessage": "old"}}`
		// Cluster API must not see it: it would give the MachinePool up for good.
		patch(f.machinePool(), `{"metadata": {"annotations": {%q: ""}}}`, clusterv1.PausedAnnotation)
		Eventually(f.machinePool).Should(HaveField("Status.Conditions", ContainElement(And(HaveField("Type", clusterv1.PausedCondition), beTrue))))
		Expect(k8s.Status().Patch(ctx, f.pool(), client.RawPatch(k8stypes.MergePatchType, []byte(failure)))).To(Succeed())
		Eventually(f.pool).Should(And(HaveField("Status.FailureReason", ""), HaveField("Status.FailureMessage", "")))
		patch(f.machinePool(), `{"metadata": {"annotations": {%q: null}}}`, clusterv1.PausedAnnotation)
	})

	It("is rebuilt from AWS, with no change there, after the steps of clusterctl move", func() {
		patch(f.clusterObject(), `{"spec": {"paused": true}}`)
		Eventually(f.condition).WithArguments(clusterv1.PausedCondition).Should(beTrue)
		since, source, instances := calls.mark(), f.pool(), f.providerIDs()
		copied := &infrav1.AWSMachinePool{ObjectMeta: f.meta(), Spec: source.Spec}
		copied.Labels, copied.Annotations, copied.Finalizers, copied.OwnerReferences = source.Labels, source.Annotations, source.Finalizers, source.OwnerReferences
		patch(f.pool(), `{"metadata": {"finalizers": null}}`)
		Expect(k8s.Delete(ctx, source)).To(Succeed())
		Expect(k8s.Create(ctx, copied)).To(Succeed())
		patch(f.clusterObject(), `{"spec": {"paused": false}}`)

		f.awaitReported(2)
		Expect(f.pool()).To(And(HaveField("Spec.ProviderIDList", instances), HaveField("Status.Ready", true), HaveField("Status.LaunchTemplateID", source.Status.LaunchTemplateID)))
		Expect(slices.DeleteFunc(since.about(f.name), func(c awsCall) bool { return !c.Mutates() })).To(BeEmpty())
	})

	It("names the provider's leftover webhooks, and goes on once the shipped patches remove them", func() {
		mutating, validating := leaveWebhooksBehind(f.namespace)
		write := func() error {
			return k8s.Patch(ctx, f.pool(), client.RawPatch(k8stypes.MergePatchType, []byte(`{"metadata": {"labels": {"a": "b"}}}`)), client.DryRunAll)
		}
		Eventually(write).Should(MatchError(ContainSubstring("failed calling webhook")))
		patch(f.machinePool(), `{"spec": {"replicas": 3}}`)
		Eventually(f.ready).Should(beFalse("LeftoverWebhook", "remove default.awsmachinepool.infrastructure.cluster.x-k8s.io from capa-mutating-webhook-configuration"))

		for file, configuration := range map[string]client.Object{"capa-mutating-webhooks.patch.yaml": mutating, "capa-validating-webhooks.patch.yaml": validating} {
			shipped := client.RawPatch(k8stypes.StrategicMergePatchType, must(yaml.YAMLToJSON(must(os.ReadFile(shippedFolder+file)))))
			for range 2 {
				Expect(k8s.Patch(ctx, configuration, shipped)).To(Succeed())
			}
			Expect(configuration).To(HaveField("Webhooks", ConsistOf(HaveField("Name", ContainSubstring(".rosamachinepool.")))))
		}
		f.awaitReported(3)
	})
})

// leaveWebhooksBehind installs the provider's entries for one namespace. As with its
// feature gates off, their server runs but does not know their paths.
func leaveWebhooksBehind(namespace string) (*admissionv1.MutatingWebhookConfiguration, *admissionv1.ValidatingWebhookConfiguration) {
	GinkgoHelper()
	server := httptest.NewTLSServer(http.NotFoundHandler())
	DeferCleanup(server.Close)
	target := admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	only := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "capa-mutating-webhook-configuration"}}
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "capa-validating-webhook-configuration"}}
	for _, kind := range []string{"awsmachinepool", "awsmanagedmachinepool", "awsfargateprofile", "rosamachinepool"} {
		name := kind + "." + infrav1.GroupVersion.Group
		rules := []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{infrav1.GroupVersion.Group}, APIVersions: []string{"v1beta2"}, Resources: []string{kind + "s"}},
		}}
		mutating.Webhooks = append(mutating.Webhooks, admissionv1.MutatingWebhook{
			Name: "default." + name, ClientConfig: target, Rules: rules, NamespaceSelector: only,
			SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		})
		validating.Webhooks = append(validating.Webhooks, admissionv1.ValidatingWebhook{
			Name: "validation." + name, ClientConfig: target, Rules: rules, NamespaceSelector: only,
			SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		})
	}
	for _, configuration := range []client.Object{mutating, validating} {
		Expect(k8s.Create(ctx, configuration)).To(Succeed())
		DeferCleanup(func() error { return k8s.Delete(ctx, configuration) })
	}
	return mutating, validating
}
