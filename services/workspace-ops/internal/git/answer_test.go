package git_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/git/gitea"
	"quintet.dev/services/workspace-ops/internal/git/gitlab"
)

// These are the answers of a server, and of whatever stands in front of one.
func TestFault2OnlyAServersOwnWordMeansThatSomethingIsNotThere(t *testing.T) {
	const token, json, html = "s3cret", "application/json;charset=utf-8", "text/html"
	type answer struct {
		status                int
		contentType, location string
		wantErr               string
	}
	for name, server := range map[string]struct {
		connect func(git.Config) (git.Provider, error)
		moved   answer
		secure  string
	}{
		"Gitea":  {gitea.New, answer{http.StatusTemporaryRedirect, html, "/api/v1/repos/shop/renamed", ""}, "/api/v1/repos/shop/cart"},
		"GitLab": {gitlab.New, answer{http.StatusMovedPermanently, json, "/api/v4/projects/7", ""}, "/api/v4/projects/shop%2Fcart"},
	} {
		for what, tc := range map[string]answer{
			"its 404":                {http.StatusNotFound, json, "", ""},
			"its redirect on a move": server.moved,
			"a redirect to HTTPS":    {http.StatusMovedPermanently, html, "https://HOST" + server.secure, "HTTP 301"},
			"a proxy's 404":          {http.StatusNotFound, html, "", "HTTP 404"},
			"a redirect to sign in":  {http.StatusFound, html, "/login", "HTTP 302"},
			"a page that is no JSON": {http.StatusOK, html, "", "not an answer of " + name + "'s API"},
			"a wrong token":          {http.StatusUnauthorized, json, "", "HTTP 401"},
			"a server error":         {http.StatusInternalServerError, json, "", "HTTP 500"},
		} {
			t.Run(name+"/"+what, func(t *testing.T) {
				g := NewWithT(t)
				front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Content-Type", tc.contentType)
					w.Header().Set("Location", strings.Replace(tc.location, "HOST", r.Host, 1))
					w.WriteHeader(tc.status)
					if tc.contentType == json {
						_, _ = io.WriteString(w, `{"message":"about `+token+`"}`)
					} else {
						_, _ = io.WriteString(w, "<p>about "+token)
					}
				}))
				defer front.Close()
				provider, err := server.connect(git.Config{URL: front.URL, Token: token})
				g.Expect(err).NotTo(HaveOccurred())

				repository, err := provider.Repository(t.Context(), "shop", "cart")
				g.Expect(repository).To(BeNil())
				if tc.wantErr == "" {
					g.Expect(err).NotTo(HaveOccurred())
				} else {
					g.Expect(err).To(MatchError(And(ContainSubstring(tc.wantErr), Not(ContainSubstring(token)))))
				}
			})
		}
	}
}
