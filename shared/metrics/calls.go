// Package metrics has the Prometheus metrics that all services share: how their objects
// stand, and how their calls to outside systems end.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Outcome is how a call to an outside system ended.
type Outcome string

// The outcomes.
const (
	OK Outcome = "ok"
	// Refused is an answer such as "not found" or "exists", which is part of normal work.
	Refused Outcome = "refused"
	// Denied means that the credentials are wrong, or lack a right.
	Denied    Outcome = "denied"
	Throttled Outcome = "throttled"
	// Failed is the server's own error.
	Failed Outcome = "failed"
	// Unreachable got no answer.
	Unreachable Outcome = "unreachable"
)

var (
	calls = promauto.With(ctrlmetrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "quintet_outside_calls_total", Help: "Calls to systems outside Kubernetes. Each retry counts.",
	}, []string{"system", "operation", "outcome"})
	callSeconds = promauto.With(ctrlmetrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "quintet_outside_call_duration_seconds", Help: "How long calls to systems outside Kubernetes took.",
		Buckets: []float64{.01, .05, .1, .25, .5, 1, 2.5, 10, 30},
	}, []string{"system", "operation"})
)

// OutcomeOf returns the outcome of an HTTP status. Zero stands for no answer.
func OutcomeOf(status int) Outcome {
	switch {
	case status == 0:
		return Unreachable
	case status < http.StatusMultipleChoices:
		return OK
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return Denied
	case status == http.StatusTooManyRequests:
		return Throttled
	case status < http.StatusInternalServerError:
		return Refused
	}
	return Failed
}

// Called records one try of a call. The system and the operation must come from the code,
// never from an object or an answer: each value makes series that last as long as the process.
func Called(ctx context.Context, system, operation string, outcome Outcome, started time.Time) {
	// A call that we gave up ourselves, as at shutdown, says nothing of the system.
	if outcome == Unreachable && errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	calls.WithLabelValues(system, operation, string(outcome)).Inc()
	callSeconds.WithLabelValues(system, operation).Observe(time.Since(started).Seconds())
}

// Transport records each request that it carries with [Called].
type Transport struct {
	System    string
	Operation func(*http.Request) string
	Next      http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	started, status := time.Now(), 0
	response, err := t.Next.RoundTrip(request)
	if err == nil {
		status = response.StatusCode
	}
	Called(request.Context(), t.System, t.Operation(request), OutcomeOf(status), started)
	return response, err
}
