package podhook

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	ctrlhandler "sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	waitPerRuntime = 10 * time.Millisecond
	longestWait    = 5 * time.Second
)

type requests = workqueue.TypedRateLimitingInterface[reconcile.Request]

// pace gathers a namespace's events for a time in proportion to its runtimes. A pass reads
// them all, so one pass for each event would cost the square of their number.
type pace struct {
	// only lists the namespaces that are served. None means all.
	only []string

	mu       sync.Mutex
	runtimes map[string]int
}

// saw records how many runtimes a pass found.
func (p *pace) saw(namespace string, runtimes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if runtimes == 0 {
		delete(p.runtimes, namespace)
	} else {
		p.runtimes[namespace] = runtimes
	}
}

func (p *pace) wake(q requests, object client.Object) {
	namespace := object.GetNamespace()
	if volume, ok := object.(*corev1.PersistentVolume); ok && volume.Spec.ClaimRef != nil {
		namespace = volume.Spec.ClaimRef.Namespace
	}
	if namespace == "" || len(p.only) > 0 && !slices.Contains(p.only, namespace) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// The queue keeps the earliest time of a request, so later events do not put it off.
	q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: namespace}}, min(time.Duration(p.runtimes[namespace])*waitPerRuntime, longestWait))
}

func (p *pace) handler() ctrlhandler.EventHandler {
	return ctrlhandler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q requests) { p.wake(q, e.Object) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q requests) { p.wake(q, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q requests) {
			p.wake(q, e.ObjectOld)
			p.wake(q, e.ObjectNew)
		},
	}
}
