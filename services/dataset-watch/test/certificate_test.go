package test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/dataset-watch/watch"
	"quintet.dev/test/kit"
)

func caBundles(name string) ([]string, error) {
	configuration, err := read[admissionv1.MutatingWebhookConfiguration](name)
	var bundles []string
	for _, hook := range configuration.Webhooks {
		bundles = append(bundles, string(hook.ClientConfig.CABundle))
	}
	return bundles, err
}

var _ = Describe("the pod webhook's CA", func() {
	It("follows the Secret, and is put back", func() {
		secret := &corev1.Secret{}
		Expect(k8s.Get(ctx, client.ObjectKey{Namespace: kit.Namespace, Name: watch.CertificateSecretName}, secret)).To(Succeed())
		Eventually(caBundles).WithArguments(watch.WebhookName).Should(HaveEach(string(secret.Data["ca.crt"])))

		// The bundle keeps the serving CA throughout, so the webhooks never stop working.
		both := string(secret.Data["ca.crt"]) + string(secret.Data["ca.crt"])
		secret.Data["ca.crt"] = []byte(both)
		Expect(k8s.Update(ctx, secret)).To(Succeed())
		Eventually(caBundles).WithArguments(watch.WebhookName).Should(HaveEach(both))

		edit := `[{"op":"copy","from":"/webhooks/0","path":"/webhooks/-"},{"op":"replace","path":"/webhooks/2/name","value":"added.example.com"},
			{"op":"remove","path":"/webhooks/2/clientConfig/caBundle"}]`
		configuration := blank[admissionv1.MutatingWebhookConfiguration](watch.WebhookName)
		Expect(k8s.Patch(ctx, configuration, client.RawPatch(types.JSONPatchType, []byte(edit)))).To(Succeed())
		Eventually(caBundles).WithArguments(watch.WebhookName).Should(And(HaveLen(3), HaveEach(both)))
		Expect(k8s.Patch(ctx, configuration, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"remove","path":"/webhooks/2"}]`)))).To(Succeed())
	})

	It("is built once for all the replicas of another program", func() {
		// With no rules, this webhook is never called.
		apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s}, webhooks: [
			{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: %[1]s, name: hook}}}]}`, ns))
		var bundles, versions []string
		for range 2 {
			builder, dir := watch.NewCertificateBuilder(k8s, GinkgoLogr), GinkgoT().TempDir()
			builder.Namespace = ns
			ca, err := builder.BuildOrSyncCABundle("hook", dir)
			Expect(err).NotTo(HaveOccurred())
			served, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
			Expect(err).NotTo(HaveOccurred())
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(ca)
			Expect(served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "hook." + ns + ".svc"})).NotTo(BeEmpty())
			Expect(builder.PatchCABundle(ns, ca)).To(Succeed())
			bundles, versions = append(bundles, string(ca)), append(versions, get[admissionv1.MutatingWebhookConfiguration](ns).ResourceVersion)
		}
		Expect(caBundles(ns)).To(Equal(bundles[:1]))
		Expect([]string{bundles[1], versions[1]}).To(Equal([]string{bundles[0], versions[0]}))
	})
})
