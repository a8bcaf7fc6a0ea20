package test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"quintet.dev/shared/internal/scrapers"
)

var _ = Describe("the guard of the metrics", func() {
	guarded := func(config *rest.Config) func(authorization string) int {
		httpClient, err := rest.HTTPClientFor(config)
		Expect(err).NotTo(HaveOccurred())
		filter, err := scrapers.Filter(config, httpClient)
		Expect(err).NotTo(HaveOccurred())
		handler, err := filter(GinkgoLogr, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		Expect(err).NotTo(HaveOccurred())
		return func(authorization string) int {
			request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", authorization)
			handler.ServeHTTP(response, request)
			return response.Code
		}
	}

	It("admits only a token that may get them, and seldom asks", func(ctx context.Context) {
		kubectl := func(args ...string) string {
			output, err := sandbox.Kubectl(ctx, "", append(args, "-n", namespace)...)
			Expect(err).NotTo(HaveOccurred())
			return strings.TrimSpace(output)
		}
		bearer := func(account string) string {
			kubectl("create", "serviceaccount", account)
			return "Bearer " + kubectl("create", "token", account)
		}
		reader, other := bearer("reader"), bearer("other")
		kubectl("create", "clusterrole", "metrics-reader", "--verb=get", "--non-resource-url=/metrics")
		kubectl("create", "clusterrolebinding", "metrics-reader", "--clusterrole=metrics-reader", "--serviceaccount="+namespace+":reader")

		scrape := guarded(countedConfig)
		for _, header := range []string{"", "Bearer", "Bearer made-up", "Basic YTpi"} {
			Expect(scrape(header)).To(Equal(http.StatusUnauthorized), header)
		}
		Eventually(scrape).WithArguments(other).Should(Equal(http.StatusForbidden))
		Eventually(scrape).WithArguments(reader).Should(Equal(http.StatusOK))
		Eventually(writesBy).WithArguments(func() { Expect(scrape(reader)).To(Equal(http.StatusOK)) }).Should(BeZero())

		By("staying shut if the service may not ask")
		powerless := rest.CopyConfig(sandbox.Config)
		powerless.Impersonate.UserName = "nobody"
		Expect(guarded(powerless)(reader)).To(Equal(http.StatusServiceUnavailable))
	})
})
