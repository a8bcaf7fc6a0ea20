package gitlab

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

// Do makes a call as an administrator at a terminal would, such as
// Do("PUT /groups/shop", `{"path":"moved"}`). An answer other than success is an error.
func (s *Server) Do(route, body string) error {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, "/api/v4"+path, strings.NewReader(body))
	request.Header.Set("Private-Token", Token)
	response := httptest.NewRecorder()
	s.ServeHTTP(response, request)
	if response.Code >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: HTTP %d: %s", route, response.Code, response.Body)
	}
	return nil
}
