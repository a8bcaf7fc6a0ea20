package manager

import (
	"context"
	"fmt"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// OptionalKind describes a kind whose CRD may be installed at any time, or never. The
// service needs the rights to get, list and watch that CRD, which may be limited by name.
// The kind must be in neither [Service.Cache] nor [Controller.Needs].
type OptionalKind struct {
	// CRD is the definition's name, such as "applications.app.k8s.io".
	CRD string
	// Versions has an empty object of each version that the service can read, best
	// first. One may be a PartialObjectMetadata with its kind set.
	Versions []client.Object
	// Cache holds the objects. It defaults to the manager's.
	Cache cache.Cache
}

// Optional keeps an [OptionalKind] cached for as long as the cluster serves it.
type Optional struct {
	kind    OptionalKind
	manager *Manager
	crds    client.Reader
	// settled is closed once the first look at the cluster has ended, well or not.
	settled chan struct{}

	mu      sync.Mutex
	now     presence
	changed chan struct{}
}

// presence is what the last look found. Its zero value is a kind that is not installed.
type presence struct {
	crd      types.UID
	version  string
	object   client.Object
	informer cache.Informer
	err      error
}

// Optional starts following a kind. Call it from a controller's Setup. Calls that name the
// same CRD share the first one's result.
func (m *Manager) Optional(kind OptionalKind) (*Optional, error) {
	if known, ok := m.optional[kind.CRD]; ok {
		return known, nil
	}
	if kind.Cache == nil {
		kind.Cache = m.GetCache()
	}
	scheme := runtime.NewScheme()
	if err := apiextensionsv1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	crds, err := client.New(m.GetConfig(), client.Options{Scheme: scheme, HTTPClient: m.GetHTTPClient(), Mapper: m.GetRESTMapper()})
	if err != nil {
		return nil, err
	}
	o := &Optional{kind: kind, manager: m, crds: crds, settled: make(chan struct{}), changed: make(chan struct{})}
	if m.optional == nil {
		m.optional = map[string]*Optional{}
	}
	m.optional[kind.CRD] = o
	return o, m.Add(follower{o})
}

// Version returns the version whose objects the cache holds, all of them, or "" if the kind is
// not installed or is being removed. Read the kind from the cache only at that version. An
// error means that nothing is known, which is not the same as there being no objects.
func (o *Optional) Version(ctx context.Context) (string, error) {
	select {
	case <-o.settled:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	now, _ := o.current()
	return now.version, now.err
}

// UID returns that of the CRD whose objects the cache holds, or "" if there is none.
func (o *Optional) UID() types.UID {
	now, _ := o.current()
	return now.crd
}

// Installed asks the API server for the CRD's UID, which is "" if it is missing or being
// deleted. Deleting a CRD deletes its objects, and their events can outrun its own: so call
// this after finding an object gone, and before taking that for somebody's wish.
func (o *Optional) Installed(ctx context.Context) (types.UID, error) {
	crd, err := o.definition(ctx)
	if crd == nil {
		return "", err
	}
	return crd.UID, nil
}

// Source gives a controller the kind's events whenever it is installed, beginning with a
// create for each object. If all is not nil, its requests are queued each time that
// [Optional.Version] has a new answer.
func (o *Optional) Source(events handler.EventHandler, all func(context.Context) []reconcile.Request, predicates ...predicate.Predicate) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go func() {
			for ctx.Err() == nil {
				now, changed := o.current()
				if now.informer != nil {
					// The handler ends with its informer.
					watch := &source.Informer{Informer: now.informer, Handler: events, Predicates: predicates}
					if err := watch.Start(ctx, queue); err != nil && ctx.Err() == nil {
						log.FromContext(ctx).Error(err, "Cannot watch an optional kind", "crd", o.kind.CRD)
					}
				}
				if all != nil {
					for _, request := range all(ctx) {
						queue.Add(request)
					}
				}
				select {
				case <-changed:
				case <-ctx.Done():
				}
			}
		}()
		return nil
	})
}

// current returns what is known, and a channel that is closed when that changes.
func (o *Optional) current() (presence, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.now, o.changed
}

func (o *Optional) publish(now presence) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.informer != o.now.informer || (now.err == nil) != (o.now.err == nil) {
		close(o.changed)
		o.changed = make(chan struct{})
	}
	o.now = now
	select {
	case <-o.settled:
	default:
		close(o.settled)
	}
}

// definition returns the CRD, or nil if it is missing or being deleted.
func (o *Optional) definition(ctx context.Context) (*apiextensionsv1.CustomResourceDefinition, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	err := o.crds.Get(ctx, client.ObjectKey{Name: o.kind.CRD}, &crd)
	if apierrors.IsNotFound(err) || crd.DeletionTimestamp != nil {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading CRD %s: %w", o.kind.CRD, err)
	}
	return &crd, nil
}
