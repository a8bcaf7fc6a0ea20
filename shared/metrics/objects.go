package metrics

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/shared/inspect"
)

// The label is not "namespace", which Prometheus gives to the service's own.
func perObject(labels ...string) []string {
	return append([]string{"kind", "object_namespace", "name"}, labels...)
}

var (
	objectCount  = prometheus.NewDesc("quintet_objects", "Objects of a kind in each state.", []string{"kind", "state"}, nil)
	objectState  = prometheus.NewDesc("quintet_object_state", "Always 1: an object's state, and the reason for it.", perObject("state", "reason"), nil)
	rolloutCount = prometheus.NewDesc("quintet_rollouts", "Rollouts and updates that are not done, by whether they are progressing or halted.", []string{"kind", "state"}, nil)
	rolloutParts = prometheus.NewDesc("quintet_rollout_parts", "The parts that an object's rollout or update has.", perObject("unit"), nil)
	rolloutDone  = prometheus.NewDesc("quintet_rollout_parts_done", "The parts that are done.", perObject("unit"), nil)
)

// What a time to ready is counted from.
const (
	sinceCreated = "created"
	sinceUnready = "unready"
)

// Objects is a collector of how objects stand. It keeps a few words for each, so a scrape
// reads no cache.
type Objects struct {
	kinds   []string
	toReady *prometheus.HistogramVec

	mu   sync.Mutex
	seen map[objectKey]standing
}

type objectKey struct{ kind, namespace, name string }

type standing struct {
	uid      types.UID
	state    inspect.State
	reason   string
	progress *inspect.Progress
	// since is empty unless the wait for Ready, which began at started, is being timed.
	since   string
	started time.Time
}

// NewObjects returns a collector for objects of these kinds.
func NewObjects(kinds ...string) *Objects {
	o := &Objects{kinds: kinds, seen: map[objectKey]standing{}, toReady: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "quintet_time_to_ready_seconds", Help: "How long objects took to become Ready, since they were created or stopped being so.",
		Buckets: []float64{.25, 1, 2.5, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600},
	}, []string{"kind", "since"})}
	// A series that starts at zero lets rate() see its first observation.
	for _, kind := range kinds {
		o.toReady.WithLabelValues(kind, sinceCreated)
		o.toReady.WithLabelValues(kind, sinceUnready)
	}
	return o
}

// Observe records how an object stands at a time. Unless it has just been created, a wait
// that is under way when it is first seen has no known start, and is not timed.
func (o *Objects) Observe(kind string, object metav1.Object, summary inspect.Summary, created bool, now time.Time) {
	key := objectKey{kind, object.GetNamespace(), object.GetName()}
	next := standing{uid: object.GetUID(), state: summary.State, reason: summary.Reason, progress: summary.Progress}

	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.seen[key]
	if last.uid != next.uid {
		last = standing{}
	}
	switch {
	case summary.State == inspect.Paused || object.GetDeletionTimestamp() != nil:
		// Neither is on its way to Ready.
	case summary.State == inspect.Ready:
		if last.since != "" {
			o.toReady.WithLabelValues(kind, last.since).Observe(now.Sub(last.started).Seconds())
		}
	case created:
		next.since, next.started = sinceCreated, now
	case last.state == inspect.Ready || last.state == inspect.Paused:
		next.since, next.started = sinceUnready, now
	default:
		next.since, next.started = last.since, last.started
	}
	o.seen[key] = next
}

// Forget drops an object's series.
func (o *Objects) Forget(kind, namespace, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.seen, objectKey{kind, namespace, name})
}

// Describe implements [prometheus.Collector].
func (o *Objects) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{objectCount, objectState, rolloutCount, rolloutParts, rolloutDone} {
		out <- desc
	}
	o.toReady.Describe(out)
}

// Collect implements [prometheus.Collector].
func (o *Objects) Collect(out chan<- prometheus.Metric) {
	o.mu.Lock()
	seen := maps.Clone(o.seen)
	o.mu.Unlock()

	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		// Only a label that is not UTF-8 fails, and one object must not spoil the scrape.
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...); err == nil {
			out <- metric
		}
	}
	type group struct {
		kind  string
		state inspect.State
	}
	all, unfinished := map[group]int{}, map[group]int{}
	for key, object := range seen {
		all[group{key.kind, object.state}]++
		gauge(objectState, 1, key.kind, key.namespace, key.name, string(object.state), object.reason)
		if progress := object.progress; progress != nil {
			gauge(rolloutParts, progress.Total, key.kind, key.namespace, key.name, progress.Unit)
			gauge(rolloutDone, progress.Done, key.kind, key.namespace, key.name, progress.Unit)
			if progress.Done < progress.Total {
				unfinished[group{key.kind, object.state}]++
			}
		}
	}
	for _, kind := range o.kinds {
		for _, state := range []inspect.State{inspect.Ready, inspect.Waiting, inspect.Failed, inspect.Paused, inspect.Unknown} {
			gauge(objectCount, all[group{kind, state}], kind, string(state))
		}
		gauge(rolloutCount, unfinished[group{kind, inspect.Waiting}], kind, "progressing")
		gauge(rolloutCount, unfinished[group{kind, inspect.Failed}]+unfinished[group{kind, inspect.Paused}], kind, "halted")
	}
	o.toReady.Collect(out)
}
