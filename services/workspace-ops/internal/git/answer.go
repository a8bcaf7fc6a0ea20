package git

import (
	"net/http"
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
)

// Missing tells a server's own 404 from that of a proxy with no route to it, which must not
// pass for something deleted.
func Missing(response *http.Response) bool {
	return response.StatusCode == http.StatusNotFound && isJSON(response)
}

// Answered returns the error of a call that got an answer. It repeats the server's words only
// where they explain a refusal: others may quote the credentials, or hold a request's ID.
func Answered(provider v1alpha1.GitProvider, response *http.Response, words string) error {
	failed := &Error{Status: response.StatusCode}
	switch {
	case !isJSON(response) || failed.Status < http.StatusBadRequest:
		failed.Detail = "this is not an answer of " + string(provider) + "'s API"
	case failed.Refused() || failed.Status == http.StatusForbidden:
		failed.Detail = words
	}
	return failed
}

func isJSON(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
}
