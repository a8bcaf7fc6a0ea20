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

// The scenarios use a real Gitea. These are the answers of whatever stands in front of one.
func TestOnlyGiteasOwnWordMeansThatAGroupIsNotThere(t *testing.T) {
	const token, json, html = "s3cret", "application/json;charset=utf-8", "text/html"
	for name, tc := range map[string]struct {
		status                int
		contentType, location string
		wantErr               string
	}{
		"its 404":                {http.StatusNotFound, json, "", ""},
		"its redirect on rename": {http.StatusTemporaryRedirect, html, "/api/v1/orgs/renamed", ""},
		"a proxy's 404":          {http.StatusNotFound, html, "", "HTTP 404"},
		"a redirect to sign in":  {http.StatusFound, html, "/login", "HTTP 302"},
		"a page that is no JSON": {http.StatusOK, html, "", "not an answer of Gitea's API"},
		"a wrong token":          {http.StatusUnauthorized, json, "", "HTTP 401"},
		"a server error":         {http.StatusInternalServerError, json, "", "HTTP 500"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", tc.contentType)
				w.Header().Set("Location", tc.location)
				w.WriteHeader(tc.status)
				if tc.contentType == json {
					_, _ = io.WriteString(w, `{"message":"about `+token+`"}`)
				} else {
					_, _ = io.WriteString(w, "<p>about "+token)
				}
			}))
			defer server.Close()
			provider, err := gitea.New(git.Config{URL: server.URL, Token: token})
			g.Expect(err).NotTo(HaveOccurred())

			group, err := provider.Group(t.Context(), "shop")
			g.Expect(group).To(BeNil())
			if tc.wantErr == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(And(ContainSubstring(tc.wantErr), Not(ContainSubstring(token)))))
			}
		})
	}
}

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
