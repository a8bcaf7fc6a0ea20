package standin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// RoundTrip serves a request in memory.
func (s *Server) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	s.ServeHTTP(response, request)
	return response.Result(), nil
}

// Client returns a client that needs no socket. Its deadline is too long for a loaded machine to reach.
func (s *Server) Client(token string) *ytclient.Client {
	client := ytclient.New("standin.invalid", token)
	client.Transport, client.Timeout = s, time.Minute
	return client
}

// Tree asks the stand-in at url for [Cluster.Tree] of a namespace. It is empty if there is no cluster.
func Tree(ctx context.Context, url, namespace string) (map[string]string, error) {
	return ask[map[string]string](ctx, url+treePrefix+namespace)
}

// Breaches asks the stand-in at url to judge a namespace's cluster up to the present. With no
// namespace, it returns what has been found so far in all.
func Breaches(ctx context.Context, url, namespace string) ([]Breach, error) {
	return ask[[]Breach](ctx, url+breachPrefix+namespace)
}

func ask[T any](ctx context.Context, url string) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return answer, fmt.Errorf("the stand-in answers %s: %s", response.Status, reason)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}
