package git

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAnOperationHoldsNoName(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/repos/shop/till/collaborators/ann": "GET collaborators",
		"/api/v4/projects/shop%2Fusers?search=x":    "GET projects",
		"/git/api/v1/orgs/shop":                     "GET orgs",
		"/api/v1/unheard-of":                        "GET other",
	} {
		NewWithT(t).Expect(operationOf(httptest.NewRequest(http.MethodGet, path, nil))).To(Equal(want), path)
	}
}
