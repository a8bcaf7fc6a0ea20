// Package roster follows objects that users name in specs, such as Secrets. No selector finds
// those, and a cluster may have very many that nobody names, so a roster keeps 16 bytes for
// each: a hash of its name, and one of its version.
package roster

import (
	"context"
	"fmt"
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Roster knows which objects of one resource exist, and tells when one changes. It needs
// the rights to list and watch them, and reads only their metadata.
type Roster struct {
	resource schema.GroupVersionResource
	api      metadata.Getter
	// cache has the objects of the controllers that listen.
	cache client.Reader
	seed  maphash.Seed
	// filled is closed once every namespace has been listed.
	filled chan struct{}

	mu sync.Mutex
	// books has one for each namespace, or one for all under "".
	books     map[string]book
	listeners []*listener
}

// book has a version by each name, both hashed. It is nil until it has been listed.
type book map[uint64]uint64

// New returns a roster of some namespaces, or with none of all. It fills once it is started.
func New(api metadata.Interface, cache client.Reader, resource schema.GroupVersionResource, namespaces []string) *Roster {
	r := &Roster{resource: resource, api: api.Resource(resource), cache: cache, seed: maphash.MakeSeed(), filled: make(chan struct{}), books: map[string]book{}}
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		r.books[namespace] = nil
	}
	return r
}

// Wait returns once the roster has been filled.
func (r *Roster) Wait(ctx context.Context) error {
	select {
	case <-r.filled:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for the list of %s: %w", r.resource.Resource, ctx.Err())
	}
}

// Has reports whether an object exists, as far as the watch has shown.
func (r *Roster) Has(ctx context.Context, key client.ObjectKey) (bool, error) {
	_, exists, err := r.find(ctx, key)
	return exists, err
}

// IsCurrent reports whether an object is the version that the watch last showed.
func (r *Roster) IsCurrent(ctx context.Context, object client.Object) (bool, error) {
	version, exists, err := r.find(ctx, client.ObjectKeyFromObject(object))
	return exists && version == maphash.String(r.seed, object.GetResourceVersion()), err
}

func (r *Roster) find(ctx context.Context, key client.ObjectKey) (version uint64, exists bool, err error) {
	if err := r.Wait(ctx); err != nil {
		return 0, false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.books[""]
	if b == nil {
		b = r.books[key.Namespace]
	}
	if b == nil {
		return 0, false, fmt.Errorf("the %s of namespace %s are not watched; add it to --namespace", r.resource.Resource, key.Namespace)
	}
	version, exists = b[maphash.Comparable(r.seed, key)]
	return version, exists, nil
}

// Source gives a controller what concerns returns for the metadata of each object that
// changes. If an object went while the watch was broken its name is lost, so then every
// one of the controller's own is queued: all is an empty list of those.
func (r *Roster) Source(concerns handler.MapFunc, all client.ObjectList) source.Source {
	return &listener{roster: r, concerns: concerns, all: all}
}

type listener struct {
	roster   *Roster
	concerns handler.MapFunc
	all      client.ObjectList
	queue    workqueue.TypedRateLimitingInterface[reconcile.Request]
}

func (l *listener) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	l.roster.mu.Lock()
	defer l.roster.mu.Unlock()
	l.queue, l.roster.listeners = queue, append(l.roster.listeners, l)
	return nil
}

// WaitForSync holds the first passes back, as nothing tells of a change before the first list.
func (l *listener) WaitForSync(ctx context.Context) error { return l.roster.Wait(ctx) }

// String names the source in the controller's log.
func (l *listener) String() string { return "roster of " + l.roster.resource.Resource }

func (r *Roster) listening() []*listener {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.listeners
}

func (r *Roster) tell(ctx context.Context, changed client.Object) {
	for _, l := range r.listening() {
		for _, request := range l.concerns(ctx, changed) {
			l.queue.Add(request)
		}
	}
}

func (r *Roster) tellAll(ctx context.Context) {
	for _, l := range r.listening() {
		list := l.all.DeepCopyObject().(client.ObjectList)
		err := r.cache.List(ctx, list, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				l.queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
				return nil
			})
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot find what a deletion concerns", "resource", r.resource.Resource)
		}
	}
}
