package manager

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Sieve reports whether an object is to be cached, for a choice that no selector can make.
// It is asked again at each change of an object that it has refused. One that it has let in
// stays until it is deleted, or until the kind is listed again.
type Sieve func(context.Context, client.Object) bool

// sieves are a service's, by Go type. They are set before any informer is made.
type sieves map[reflect.Type]Sieve

func (s sieves) newInformer(from toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	if sieve := s[reflect.TypeOf(kind)]; sieve != nil {
		sifted := &sifter{from: toolscache.ToListerWatcherWithContext(from), sieve: sieve, admitted: sets.New[types.UID]()}
		from = &toolscache.ListWatch{ListWithContextFunc: sifted.list, WatchFuncWithContext: sifted.watch}
	}
	return toolscache.NewSharedIndexInformer(from, kind, resync, indexers)
}

// sifter stands between the API server and one informer.
type sifter struct {
	from  toolscache.ListerWatcherWithContext
	sieve Sieve

	mu       sync.Mutex
	admitted sets.Set[types.UID]
}

func (s *sifter) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		s.forget()
	}
	list, err := s.from.ListWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	var kept []runtime.Object
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if s.passes(ctx, watch.Event{Type: watch.Added, Object: item}) {
			kept = append(kept, item)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return list, meta.SetList(list, kept)
}

func (s *sifter) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if ptr.Deref(options.SendInitialEvents, false) {
		s.forget()
	}
	events, err := s.from.WatchWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	return watch.Filter(events, func(event watch.Event) (watch.Event, bool) { return event, s.passes(ctx, event) }), nil
}

func (s *sifter) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.admitted)
}

func (s *sifter) passes(ctx context.Context, event watch.Event) bool {
	object, ok := event.Object.(client.Object)
	if !ok || event.Type == watch.Bookmark {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.admitted.Has(object.GetUID()) && !s.sieve(ctx, object) {
		return false
	}
	if event.Type == watch.Deleted {
		s.admitted.Delete(object.GetUID())
	} else {
		s.admitted.Insert(object.GetUID())
	}
	return true
}
