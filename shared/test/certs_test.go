package test

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/shared/internal/certs"
)

var _ = Describe("the certificate keeper", func() {
	It("has the API server trust every replica, through damage, and is then silent", func(ctx context.Context) {
		const crd = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.test.quintet.dev}, spec: {
  group: test.quintet.dev, scope: Cluster, names: {kind: %[1]s, plural: %[1]ss},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}],
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: %[2]s, name: %[3]s}}}}}}
`
		Expect(sandbox.ApplyYAML(ctx, fmt.Sprintf(crd, "our", namespace, "demo-webhook")+fmt.Sprintf(crd, "their", namespace, "original")+`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: demo}, webhooks: [
  {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}]}`)).To(Succeed())
		hooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "demo"}}
		conversionCA := func(kind string) []byte {
			definition := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: kind + "s.test.quintet.dev"}}
			return stored(ctx, definition).Spec.Conversion.Webhook.ClientConfig.CABundle
		}

		var replicas []*certs.Keeper
		for range 2 {
			keeper, err := certs.NewKeeper(countedConfig, "demo", namespace, []string{"ours.test.quintet.dev", "theirs.test.quintet.dev"})
			Expect(err).NotTo(HaveOccurred())
			go keeper.Run(ctx)
			replicas = append(replicas, keeper)
		}
		trusted := func(g Gomega) {
			for _, bundle := range [][]byte{stored(ctx, hooks).Webhooks[0].ClientConfig.CABundle, conversionCA("our")} {
				roots := x509.NewCertPool()
				roots.AppendCertsFromPEM(bundle)
				for _, keeper := range replicas {
					served, err := keeper.Certificate(nil)
					g.Expect(err).NotTo(HaveOccurred())
					g.Expect(served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "demo-webhook." + namespace + ".svc"})).NotTo(BeEmpty())
				}
			}
		}
		Eventually(trusted).Should(Succeed())
		Expect(conversionCA("their")).To(BeEmpty())

		By("wiping the CA, as re-installing the configuration does")
		edit(ctx, hooks, func(c *admissionv1.ValidatingWebhookConfiguration) { c.Webhooks[0].ClientConfig.CABundle = nil })
		Eventually(trusted).Should(Succeed())

		By("deleting the Secret, which rotates the CA")
		before := conversionCA("our")
		Expect(admin.Delete(ctx, &corev1.Secret{ObjectMeta: named("demo-webhook")})).To(Succeed())
		Eventually(conversionCA).WithArguments("our").ShouldNot(Equal(before))
		Eventually(trusted).Should(Succeed())
		Eventually(writesBy).WithArguments(func() { time.Sleep(time.Second) }).Should(BeZero())
	})

	It("starts a renamed Secret from the CA that older replicas use", func(ctx context.Context) {
		var served [][]byte
		for _, secret := range []string{"upgraded-webhook", "renamed"} {
			keeper, err := certs.NewKeeper(countedConfig, "upgraded", namespace, nil)
			Expect(err).NotTo(HaveOccurred())
			keeper.UseSecret(secret)
			go keeper.Run(ctx)
			Eventually(func() error { _, err := keeper.Certificate(nil); return err }).Should(Succeed())
			served = append(served, stored(ctx, &corev1.Secret{ObjectMeta: named(secret)}).Data["ca.crt"])
		}
		Expect(served[1]).To(And(Not(BeEmpty()), Equal(served[0])))
	})
})
