package git

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"quintet.dev/shared/metrics"
)

const (
	callTimeout = 10 * time.Second
	// patientTimeout is for calls in which the server copies or deletes a repository.
	patientTimeout = time.Minute
	// Backoff is how long a server that failed is left alone, unless it asks for longer.
	Backoff = 5 * time.Second
	// longestPause bounds what a Retry-After header can ask for.
	longestPause = time.Hour
	// longestAnswer is far more than a full page of any list.
	longestAnswer = 32 << 20
)

// NewHTTPClient returns a client that gives each call a deadline, follows no
// redirect, and backs off from a server that is down. The metrics call that server system.
func NewHTTPClient(system, ca string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if ca != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM([]byte(ca)) {
			return nil, errors.New("ca.crt holds no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return &http.Client{
		Transport:     &gate{next: metrics.Transport{System: system, Operation: operationOf, Next: deadline{transport}}, now: time.Now},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

type patientKey struct{}

// Patiently gives the calls made with a context a longer deadline.
func Patiently(ctx context.Context) context.Context {
	return context.WithValue(ctx, patientKey{}, true)
}

// deadline bounds a call, including the reading of its answer.
type deadline struct{ next http.RoundTripper }

func (d deadline) RoundTrip(request *http.Request) (*http.Response, error) {
	timeout := callTimeout
	if request.Context().Value(patientKey{}) != nil {
		timeout = patientTimeout
	}
	ctx, cancel := context.WithTimeout(request.Context(), timeout)
	defer cancel()
	response, err := d.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	if err != nil {
		return nil, err
	}
	answer := *response
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return &answer, nil
}

// gate fails calls at once while their server is down, letting one through now
// and then to see. Without it a server that hangs would hold every worker for a
// whole timeout per workspace, and namespaces would wait for Git after all.
type gate struct {
	next http.RoundTripper
	now  func() time.Time

	mu      sync.Mutex
	failure *Error
	until   time.Time
}

func (g *gate) RoundTrip(request *http.Request) (*http.Response, error) {
	if failure := g.refuses(request); failure != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, failure
	}
	response, err := g.next.RoundTrip(request)
	failure := outage(response, err, g.now())
	if request.Context().Err() == nil {
		g.record(failure)
	}
	if failure == nil {
		return response, nil
	}
	if response != nil {
		_ = response.Body.Close()
	}
	return nil, failure
}

func (g *gate) refuses(request *http.Request) *Error {
	// Escaping leaves dots alone, and a proxy would turn a call on member ".." into one on the group.
	if segments := strings.Split(request.URL.Path, "/"); slices.Contains(segments, "..") || slices.Contains(segments, ".") {
		return Refusal("a name cannot be only dots; use another")
	}
	return g.closed()
}

func (g *gate) closed() *Error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.failure == nil || g.now().Before(g.until) {
		return g.failure
	}
	// This caller is the probe. The rest stay out until it is back.
	g.until = g.now().Add(callTimeout)
	return nil
}

func (g *gate) record(failure *Error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failure = failure
	if failure != nil {
		g.until = g.now().Add(max(Backoff, failure.RetryAfter))
	}
}

// outage returns the failure of a call, if it is the server's and not the call's own.
func outage(response *http.Response, err error, now time.Time) *Error {
	if err != nil {
		return Unreachable(err)
	}
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &Error{Status: response.StatusCode, RetryAfter: min(pause(response.Header.Get("Retry-After"), now), longestPause)}
	}
	return nil
}

// pause reads a Retry-After header, which holds a date or a number of seconds.
func pause(header string, now time.Time) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return max(date.Sub(now), 0)
	}
	seconds, _ := strconv.ParseInt(header, 10, 32)
	return time.Duration(seconds) * time.Second
}

// Unreachable describes a call that got no answer. It keeps only the root cause,
// since the wrappers hold port numbers and times that differ on each try.
func Unreachable(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Error{Detail: "its certificate is expired, for another name, or from a CA that the Secret's ca.crt lacks"}
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return &Error{Detail: "its name does not resolve"}
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, context.Canceled) {
		return &Error{Detail: "no answer in time"}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return &Error{Detail: err.Error()}
}
