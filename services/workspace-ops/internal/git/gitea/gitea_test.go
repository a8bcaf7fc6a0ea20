package gitea_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/git/gitea"
)

func TestAListThatOnlyCountsItsItemsIsReadToTheEnd(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Total-Count", "3")
		_, _ = io.WriteString(w, `[{"full_name":"shop/page`+r.URL.Query().Get("page")+`"}]`)
	}))
	defer server.Close()
	provider, err := gitea.New(git.Config{URL: server.URL, Token: "token"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(provider.Repositories(t.Context(), "shop")).To(HaveExactElements(
		HaveField("Name", "page1"), HaveField("Name", "page2"), HaveField("Name", "page3")))
}
