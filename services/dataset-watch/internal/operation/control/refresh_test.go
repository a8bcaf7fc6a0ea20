package control

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/dataset-watch/internal/mount/contract"
)

func TestALoadWaitsForTheListings(t *testing.T) {
	for name, tc := range map[string]struct {
		stats contract.Stats
		waits bool
	}{
		"that are still to be reloaded":    {contract.Stats{Ready: true, Refreshed: "other"}, true},
		"but not once they have been":      {contract.Stats{Ready: true, Refreshed: "other", Earlier: []string{"ours"}}, false},
		"nor of a mount that is not up":    {contract.Stats{}, false},
		"nor of one whose source has gone": {contract.Stats{Ready: true, Problem: "no such host"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked.Store(r.URL.Path == contract.RefreshPath)
				_ = json.NewEncoder(w).Encode(tc.stats)
			}))
			defer server.Close()
			g := NewWithT(t)
			g.Expect(refreshing(t.Context(), server.Listener.Addr().String(), "ours")).To(Equal(tc.waits))
			g.Expect(asked.Load()).To(Equal(tc.waits))
		})
	}
}
