package ship

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/test/kit"
)

// readers are the values that admit one ServiceAccount to the metrics.
const readers = "metrics.readers[0].namespace=default,metrics.readers[0].name=default"

// serviceMonitorTLS is how a ServiceMonitor checks a certificate.
type serviceMonitorTLS struct {
	ServerName string `json:"serverName"`
	CA         struct {
		Secret corev1.SecretKeySelector `json:"secret"`
	} `json:"ca"`
}

// expectGuardedMetrics scrapes a running service as its ServiceMonitor says to. The release
// must have the values in readers.
func (c cluster) expectGuardedMetrics(ctx context.Context, service string) {
	GinkgoHelper()
	endpoint := ofKind[serviceMonitor](render(ctx, chart(service), "--set", "serviceMonitor.enabled=true"), "ServiceMonitor")[0].Spec.Endpoints[0]
	Expect(endpoint.BearerTokenFile).NotTo(BeEmpty())
	secret := endpoint.TLSConfig.CA.Secret
	ca, err := base64.StdEncoding.DecodeString(c.kubectl(ctx, "get", "secret", secret.Name, "-n", kit.Namespace, "-o", `go-template={{index .data "`+secret.Key+`"}}`))
	Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	Expect(roots.AppendCertsFromPEM(ca)).To(BeTrue())
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: endpoint.TLSConfig.ServerName}}
	url, err := c.MetricsURL(service)
	Expect(err).NotTo(HaveOccurred())

	for token, want := range map[string]int{
		"": http.StatusUnauthorized,
		c.kubectl(ctx, "create", "token", "default", "-n", kit.Namespace): http.StatusForbidden,
		c.kubectl(ctx, "create", "token", "default", "-n", "default"):     http.StatusOK,
	} {
		Eventually(func(g Gomega) {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.Replace(url, "http", endpoint.Scheme, 1), nil)
			g.Expect(err).NotTo(HaveOccurred())
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := transport.RoundTrip(request)
			g.Expect(err).NotTo(HaveOccurred())
			defer response.Body.Close()
			g.Expect(response.StatusCode).To(Equal(want))
		}).Should(Succeed(), service)
	}
}

var _ = Describe("a chart's metrics", func() {
	arguments := func(rendered manifests) []string {
		return ofKind[appsv1.Deployment](rendered, "Deployment")[0].Spec.Template.Spec.Containers[0].Args
	}

	It("are guarded with the values of a release that had no such setting", func(ctx context.Context) {
		Expect(arguments(render(ctx, chart("edge-apps"), "--set", "metrics=null"))).To(ContainElement("--metrics-secure"))
	})

	It("can be plain HTTP, with no rights to check tokens", func(ctx context.Context) {
		rendered := render(ctx, chart("edge-apps"), "--set", "metrics.secure=false,serviceMonitor.enabled=true")
		Expect(arguments(rendered)).NotTo(ContainElement("--metrics-secure"))
		Expect(rendered).NotTo(HaveKey(ContainSubstring("-metrics-")))
		Expect(ofKind[serviceMonitor](rendered, "ServiceMonitor")[0].Spec.Endpoints).To(ConsistOf(And(HaveField("Scheme", ""), HaveField("BearerTokenFile", ""))))
	})
})
