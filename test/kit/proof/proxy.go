package proof

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// kubernetes is the name of the API server among the systems.
const kubernetes = "kubernetes"

// call is one request of the service's.
type call struct {
	system, operation string
	request           *http.Request
	body              []byte
	write             bool
	// process counts a run's processes from 1. It is 0 for a call to an outside system.
	process int
	// step is the scenario's, from 0.
	step int
	// number counts a run's effective writes from 1. It is 0 for any other call, and in a given step.
	number int
}

func (c *call) String() string { return c.system + ": " + c.operation }

// resource returns the plural of what a call to Kubernetes is about.
func (c *call) resource() string {
	parts := strings.Split(strings.Trim(c.request.URL.Path, "/"), "/")
	skip := map[string]int{"api": 2, "apis": 3}[parts[0]]
	if c.system != kubernetes || skip == 0 || len(parts) <= skip {
		return ""
	}
	if parts = parts[skip:]; len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		return parts[2]
	}
	return parts[0]
}

// matters reports whether the call is a write that the state can depend on.
func (c *call) matters() bool {
	return c.write && c.resource() != "leases" && c.resource() != "events"
}

func (c *call) destroys() bool {
	return c.write && strings.HasPrefix(strings.ToLower(c.operation), "delete")
}

func (c *call) mentions(text string) bool {
	return strings.Contains(c.request.URL.String(), text) || bytes.Contains(c.body, []byte(text))
}

// fault is how a run's proxies misbehave. Each part is optional.
type fault struct {
	// before and after return the status with which to answer in the server's place, or 0.
	// The first comes before the server has seen the call, the second after an effective write.
	before, after func(*call) int
	// lag is how late a watch's events come.
	lag func(*call) time.Duration
}

// proxy stands between the service and one server.
type proxy struct {
	run       *Run
	system    System
	transport http.RoundTripper
	process   int
}

// serve starts the proxy for the life of its run, and returns its address.
func (p proxy) serve() string {
	server := httptest.NewServer(p)
	p.run.cleanUp(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func (p proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	c := &call{
		system: p.system.Name, request: request, body: body, process: p.process,
		operation: request.Method + " " + request.URL.Path,
		write:     request.Method != http.MethodGet && request.Method != http.MethodHead && !request.URL.Query().Has("dryRun"),
	}
	if p.system.Describe != nil {
		c.operation, c.write = p.system.Describe(request, body)
	}
	f := p.run.begin(c)
	if p.system.Name == kubernetes && request.URL.Query().Get("watch") == "true" {
		p.watch(w, c, f)
		return
	}
	if f.before != nil && answer(w, f.before(c)) {
		return
	}

	// A write goes through even if its sender dies meanwhile.
	response, err := p.forward(context.WithoutCancel(request.Context()), c)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	if c.matters() && response.StatusCode < http.StatusMultipleChoices {
		p.run.wrote(c)
		if f.after != nil && answer(w, f.after(c)) {
			return
		}
	}
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body)
}

func (p proxy) forward(ctx context.Context, c *call) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, c.request.Method, p.system.URL+c.request.URL.RequestURI(), bytes.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	request.Header = c.request.Header.Clone()
	return p.transport.RoundTrip(request)
}

// watch passes a stream on, each part as late as the fault says when it arrives.
func (p proxy) watch(w http.ResponseWriter, c *call, f fault) {
	ctx := c.request.Context()
	response, err := p.forward(ctx, c) //nolint:bodyclose // It is closed below; the goroutine hides that from the linter.
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	flush := w.(http.Flusher).Flush
	flush()

	type part struct {
		due  time.Time
		data []byte
	}
	parts := make(chan part, 4096)
	go func() {
		defer close(parts)
		for buffer := make([]byte, 32<<10); ; {
			n, err := response.Body.Read(buffer)
			next := part{due: time.Now(), data: bytes.Clone(buffer[:n])}
			if f.lag != nil {
				next.due = next.due.Add(f.lag(c))
			}
			parts <- next
			if err != nil {
				return
			}
		}
	}()
	for next := range parts {
		if sleep(ctx, time.Until(next.due)) == nil {
			_, _ = w.Write(next.data)
			flush()
		}
	}
}

// answer writes a failure as the API server would, unless code is 0. Other clients take
// its message, or only its code.
func answer(w http.ResponseWriter, code int) bool {
	if code == 0 {
		return false
	}
	reason := map[int]string{
		http.StatusConflict: "Conflict", http.StatusTooManyRequests: "TooManyRequests", http.StatusInternalServerError: "InternalError",
		http.StatusServiceUnavailable: "ServiceUnavailable", http.StatusGatewayTimeout: "Timeout",
	}[code]
	if code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":%q,"code":%d,"message":"injected fault"}`, reason, code)
	return true
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
