package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

const (
	// A call that fails is made again after firstRetry, twice as late each time, up to lastRetry.
	firstRetry, lastRetry = 250 * time.Millisecond, 16 * time.Second
	// callLimit ends a call that is made of many slow requests. Its next run skips what is done.
	callLimit = 5 * time.Minute
)

// caller makes the plans' calls outside the passes, so that a slow cluster holds no worker.
// It only hands outcomes to the next plan, which stores them: one that is lost is a call repeated.
type caller struct {
	mutex    sync.Mutex
	ctx      context.Context
	queue    workqueue.TypedRateLimitingInterface[reconcile.Request]
	clusters map[client.ObjectKey]*calls
}

// calls are one cluster's. They run one at a time, as several edit the same attribute.
type calls struct {
	uid      types.UID
	attempts map[string]*attempt
	// cancel stops the one that is running. It is nil if none is.
	cancel  context.CancelFunc
	running *attempt
}

type attempt struct {
	plan.Outcome
	pause time.Duration
	due   time.Time
}

// Start makes the caller a source of the controller's passes.
func (c *caller) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.ctx, c.queue, c.clusters = ctx, queue, map[client.ObjectKey]*calls{}
	return nil
}

// String names the source in the controller's log.
func (*caller) String() string { return "calls to clusters" }

func (c *caller) outcomes(cluster client.Object) map[string]plan.Outcome {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	outcomes := map[string]plan.Outcome{}
	if known := c.clusters[client.ObjectKeyFromObject(cluster)]; known != nil && known.uid == cluster.GetUID() {
		for name, a := range known.attempts {
			outcomes[name] = a.Outcome
		}
	}
	return outcomes
}

// want replaces a cluster's calls, and starts one if it is due. Those no longer wanted are stopped and forgotten.
func (c *caller) want(cluster client.Object, wanted []plan.Call, target *ytclient.Client) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := client.ObjectKeyFromObject(cluster)
	known := c.clusters[key]
	if known == nil {
		known = &calls{}
		c.clusters[key] = known
	}
	attempts, stillWanted := map[string]*attempt{}, false
	for _, call := range wanted {
		a := known.attempts[call.Name]
		if a == nil || a.Digest != call.Digest || known.uid != cluster.GetUID() {
			a = &attempt{Outcome: plan.Outcome{Digest: call.Digest}}
		}
		attempts[call.Name], stillWanted = a, stillWanted || a == known.running
	}
	known.uid, known.attempts = cluster.GetUID(), attempts

	// The one that has waited longest goes first, so that one that keeps failing starves no other.
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(call plan.Call) bool { a := attempts[call.Name]; return a.Ended && a.Err == nil })
	slices.SortStableFunc(wanted, func(a, b plan.Call) int { return attempts[a.Name].due.Compare(attempts[b.Name].due) })
	switch {
	case known.running != nil:
		if !stillWanted {
			known.cancel()
		}
	case len(attempts) == 0:
		delete(c.clusters, key)
	case len(wanted) > 0:
		next := attempts[wanted[0].Name]
		if wait := time.Until(next.due); wait > 0 {
			c.queue.AddAfter(reconcile.Request{NamespacedName: key}, wait)
			return
		}
		ctx, cancel := context.WithTimeout(c.ctx, callLimit)
		known.running, known.cancel = next, cancel
		go c.run(ctx, key, known, wanted[0], target)
	}
}

func (c *caller) run(ctx context.Context, key client.ObjectKey, known *calls, call plan.Call, target *ytclient.Client) {
	outcome := call.Make(ctx, target)
	log.FromContext(ctx).Info("Called a cluster", "cluster", key, "call", call.Name, "failure", outcome.Err)

	c.mutex.Lock()
	defer c.mutex.Unlock()
	a := known.running
	a.Outcome = outcome
	a.pause = min(max(2*a.pause, firstRetry), lastRetry)
	a.due = time.Now().Add(a.pause)
	known.cancel()
	known.running, known.cancel = nil, nil
	if len(known.attempts) == 0 {
		delete(c.clusters, key)
	}
	c.queue.Add(reconcile.Request{NamespacedName: key})
}
