// Package statistics asks the built-in profile's FUSE pods how they are doing. It has a
// queue of its own, so that a pod which does not answer holds up no reconcile of a runtime.
package statistics

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/manager"
)

const (
	// roundTimeout is for all of a runtime's pods together, of which parallel are asked at a time.
	roundTimeout = 5 * time.Second
	parallel     = 128
	// busyInterval applies while a pod is not ready, is counting, or is being loaded.
	busyInterval = 3 * time.Second
)

// Poller is a reconciler of runtimes that writes nothing: it keeps their latest readings.
type Poller struct {
	manager  *manager.Manager
	observer *observe.Observer
	settings plan.Settings
	changes  chan event.TypedGenericEvent[types.NamespacedName]

	mu     sync.Mutex
	rounds map[types.NamespacedName]round
}

// round has a runtime's fresh readings, and all has those of the round before beneath them,
// so that one lost answer changes no status.
type round struct{ fresh, all plan.Readings }

// New returns a poller that knows nothing yet.
func New(m *manager.Manager, observer *observe.Observer, settings plan.Settings) *Poller {
	return &Poller{
		manager: m, observer: observer, settings: settings,
		changes: make(chan event.TypedGenericEvent[types.NamespacedName]), rounds: map[types.NamespacedName]round{},
	}
}

// Changes yields a runtime's name after its first round, and whenever its readings change.
// One controller must watch it.
func (p *Poller) Changes() source.Source {
	return source.Channel(p.changes, handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, key types.NamespacedName) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: key}}
	}))
}

// Of returns a runtime's readings, and false if its first round is yet to come.
func (p *Poller) Of(runtime *fluid.ThinRuntime) (plan.Readings, bool) {
	if !plan.IsBuiltIn(runtime) {
		return nil, true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	latest, asked := p.rounds[types.NamespacedName{Namespace: runtime.Namespace, Name: runtime.Name}]
	return latest.all, asked
}

// Reconcile asks a runtime's pods, and comes back when they are next due.
func (p *Poller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	seen, err := p.observer.Glance(ctx, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	if !plan.IsBuiltIn(seen.Runtime) || !p.manager.Serves(seen.Runtime) {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.rounds, key)
		return reconcile.Result{}, nil
	}
	pods := seen.FusePods()
	tokens, err := p.refreshTokens(ctx, seen.Dataset)
	if err != nil {
		return reconcile.Result{}, err
	}
	readings := p.Ask(ctx, pods, tokens...)
	if p.record(key, readings) {
		select {
		case p.changes <- event.TypedGenericEvent[types.NamespacedName]{Object: key}:
		case <-ctx.Done():
		}
	}
	if len(pods) == 0 {
		return reconcile.Result{}, nil
	}
	interval := p.settings.StatisticsInterval
	for _, stats := range readings {
		if !stats.Ready || stats.Counting || stats.Problem != "" || len(tokens) > 0 {
			interval = min(interval, busyInterval)
		}
	}
	// A pod that has just started may not listen yet, and one with a wrong key never changes again.
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		_, ok := readings[pod.UID]
		return !ok && time.Since(pod.CreationTimestamp.Time) < time.Minute
	}) {
		interval = min(interval, busyInterval)
	}
	return reconcile.Result{RequeueAfter: interval}, nil
}

func (p *Poller) record(key types.NamespacedName, fresh plan.Readings) (changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, asked := p.rounds[key]
	all := plan.Readings{}
	maps.Copy(all, before.fresh)
	maps.Copy(all, fresh)
	p.rounds[key] = round{fresh: fresh, all: all}
	return !asked || !reflect.DeepEqual(all, before.all)
}

// refreshTokens has one for each run of a DataLoad with loadMetadata that is under way.
func (p *Poller) refreshTokens(ctx context.Context, dataset *fluid.Dataset) ([]string, error) {
	if dataset == nil || plan.IsReference(dataset) {
		return nil, nil
	}
	var tokens []string
	for name := range strings.FieldsFuncSeq(dataset.Status.OperationRef["DataLoad"], func(r rune) bool { return r == ',' }) {
		load, err := observe.Get[fluid.DataLoad](ctx, p.observer.Live, types.NamespacedName{Namespace: dataset.Namespace, Name: name})
		switch {
		case err != nil:
			return nil, err
		case load == nil || !load.Spec.LoadMetadata:
		case load.Status.LastScheduleTime != nil:
			tokens = append(tokens, fmt.Sprintf("%s-%d", load.UID, load.Status.LastScheduleTime.Unix()))
		default:
			tokens = append(tokens, string(load.UID))
		}
	}
	return tokens, nil
}

// Ask returns the readings of those pods that answer now. It has each that is ready reload
// its listings, once for each token.
func (p *Poller) Ask(ctx context.Context, pods []*corev1.Pod, tokens ...string) plan.Readings {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	readings := plan.Readings{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, pod := range pods {
		address := plan.StatsAddress(pod, p.settings)
		if address == "" {
			continue
		}
		group.Go(func() error {
			stats, err := ask(ctx, address, tokens)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				readings[pod.UID] = stats
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		log.FromContext(ctx).V(1).Info("A FUSE pod did not answer", "error", err)
	}
	return readings
}

func ask(ctx context.Context, address string, tokens []string) (contract.Stats, error) {
	stats, err := contract.Fetch(ctx, address)
	next := slices.IndexFunc(tokens, func(token string) bool { return !stats.HasRefreshed(token) })
	if err != nil || !stats.Ready || stats.Counting || next < 0 {
		return stats, err
	}
	stats.Counting = true
	return stats, contract.Refresh(ctx, address, tokens[next])
}
