package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/shared/inspect"
)

// series returns a metric's series that are not zero, as their labels' values and their value.
func series(g Gomega, collector prometheus.Collector, name string) (all []string) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	g.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, pair := range metric.GetLabel() {
				labels = append(labels, pair.GetValue())
			}
			if value := metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + metric.GetHistogram().GetSampleSum(); family.GetName() == name && value != 0 {
				all = append(all, fmt.Sprint(strings.Join(labels, " "), "=", value))
			}
		}
	}
	return all
}

func TestTimeToReady(t *testing.T) {
	for name, tc := range map[string]struct {
		// history has a state for each second. + marks a creation, and - a deletion under way.
		history string
		want    []string
	}{
		"runs from creation, through a failure":    {"+Waiting Failed Waiting Ready Ready", []string{"App created=3"}},
		"runs again from each loss of Ready":       {"Ready Waiting Ready Failed Failed Ready", []string{"App unready=3"}},
		"skips a wait that began before the start": {"Waiting Waiting Ready", nil},
		"leaves a pause out":                       {"+Waiting Paused Paused Waiting Ready", []string{"App unready=1"}},
		"ends with a deletion":                     {"+Waiting -Waiting +Ready", nil},
	} {
		t.Run(name, func(t *testing.T) {
			g, objects := NewWithT(t), NewObjects("App")
			for second, step := range strings.Fields(tc.history) {
				object := &metav1.ObjectMeta{Name: "a"}
				if step[0] == '-' {
					object.DeletionTimestamp = &metav1.Time{}
				}
				objects.Observe("App", object, inspect.Summary{State: inspect.State(strings.TrimLeft(step, "+-"))}, step[0] == '+', time.Unix(int64(second), 0))
			}
			g.Expect(series(g, objects, "quintet_time_to_ready_seconds")).To(Equal(tc.want))
		})
	}
}

func TestRolloutsAreCountedUntilTheyAreDoneOrGone(t *testing.T) {
	g, objects := NewWithT(t), NewObjects("App")
	observe := func(name string, state inspect.State, done int) {
		summary := inspect.Summary{State: state, Progress: &inspect.Progress{Done: done, Total: 3, Unit: "pools"}}
		objects.Observe("App", &metav1.ObjectMeta{Namespace: "shop", Name: name}, summary, false, time.Time{})
	}
	observe("a", inspect.Waiting, 1)
	observe("b", inspect.Failed, 2)
	observe("c", inspect.Paused, 0)
	observe("d", inspect.Failed, 3)
	g.Expect(series(g, objects, "quintet_objects")).To(ConsistOf("App Waiting=1", "App Failed=2", "App Paused=1"))
	g.Expect(series(g, objects, "quintet_rollouts")).To(ConsistOf("App progressing=1", "App halted=2"))

	observe("a", inspect.Ready, 3)
	objects.Forget("App", "shop", "b")
	g.Expect(series(g, objects, "quintet_rollouts")).To(ConsistOf("App halted=1"))
	g.Expect(series(g, objects, "quintet_rollout_parts_done")).To(ConsistOf("App a shop pools=3", "App d shop pools=3"))
}

func TestCallsAreCountedByOutcome(t *testing.T) {
	g := NewWithT(t)
	t.Cleanup(calls.Reset)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
	}))
	defer server.Close()
	transport := Transport{System: "git", Operation: func(r *http.Request) string { return r.Method }, Next: server.Client().Transport}
	call := func(ctx context.Context, path string) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/"+path, nil)
		g.Expect(err).NotTo(HaveOccurred())
		if response, err := transport.RoundTrip(request); err == nil {
			response.Body.Close()
		}
	}
	for _, path := range strings.Fields("200 204 404 401 403 429 503 hang-up") {
		call(t.Context(), path)
	}
	givenUp, cancel := context.WithCancel(t.Context())
	cancel()
	call(givenUp, "200")
	g.Expect(series(g, calls, "quintet_outside_calls_total")).To(ConsistOf(
		"GET ok git=2", "GET refused git=1", "GET denied git=2", "GET throttled git=1", "GET failed git=1", "GET unreachable git=1"))
}
