package git

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func get(t *testing.T, client *http.Client, url string) error {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	response, err := client.Do(request)
	if err != nil {
		return Unreachable(err)
	}
	return response.Body.Close()
}

func TestAServerIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	g := NewWithT(t)
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()
	var now time.Time
	client := &http.Client{Transport: &gate{next: server.Client().Transport, now: func() time.Time { return now }}}

	g.Expect(get(t, client, server.URL)).To(MatchError("HTTP 429 Too Many Requests"))
	now = now.Add(59 * time.Second)
	g.Expect(get(t, client, server.URL)).To(MatchError("HTTP 429 Too Many Requests"))
	g.Expect(calls.Load()).To(BeEquivalentTo(1))

	now = now.Add(time.Second)
	g.Expect(get(t, client, server.URL)).To(Succeed())
	g.Expect(get(t, client, server.URL)).To(Succeed())
}

func TestAServerMayAskByDate(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"Tue, 01 Jan 2030 12:02:00 GMT": 2 * time.Minute,
		"Tue, 01 Jan 2030 11:00:00 GMT": 0,
		"Wed, 02 Jan 2030 12:00:00 GMT": longestPause,
		"soon":                          0,
	} {
		response := &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {header}}}
		NewWithT(t).Expect(outage(response, nil, now).RetryAfter).To(Equal(want), header)
	}
}

func TestOnlyOneCallerProbesAServerThatIsDown(t *testing.T) {
	g := NewWithT(t)
	var now time.Time
	down := &gate{now: func() time.Time { return now }}
	down.record(&Error{Detail: "no answer in time"})
	now = now.Add(Backoff)
	g.Expect(down.closed()).To(Succeed())
	g.Expect(down.closed()).To(MatchError("no answer in time"))
}

func TestAPrivateCA(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()

	untrusting, err := NewHTTPClient("gitea", "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(get(t, untrusting, server.URL)).To(MatchError(ContainSubstring("ca.crt")))

	trusting, err := NewHTTPClient("gitea", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(get(t, trusting, server.URL)).To(Succeed())

	_, err = NewHTTPClient("gitea", "not a certificate")
	g.Expect(err).To(MatchError(ContainSubstring("no PEM certificate")))
}

func TestANameOfDotsNeverClimbsAPath(t *testing.T) {
	g := NewWithT(t)
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	client, err := NewHTTPClient("gitea", "")
	g.Expect(err).NotTo(HaveOccurred())
	for _, name := range []string{"..", ".", "%2E%2E", "a%2F..%2F.."} {
		g.Expect(get(t, client, server.URL+"/teams/1/members/"+name)).To(MatchError(IsRefused, "a refusal"), name)
	}
	g.Expect(get(t, client, server.URL+"/teams/1/members/a.b")).To(Succeed())
	g.Expect(calls.Load()).To(BeEquivalentTo(1))
}
