package git

import (
	"net/http"
	"slices"
	"strings"
)

// collections are the words of Gitea's, GitLab's and Harbor's paths that name a kind of thing.
var collections = []string{"collaborators", "groups", "members", "metadata", "orgs", "projects", "quotas", "repos", "robots", "teams", "user", "users"}

// operationOf names a call for the metrics by its method and the last collection in its
// path, so that no user's or repository's name becomes a label.
func operationOf(request *http.Request) string {
	for _, segment := range slices.Backward(strings.Split(request.URL.EscapedPath(), "/")) {
		if slices.Contains(collections, segment) {
			return request.Method + " " + segment
		}
	}
	return request.Method + " other"
}
