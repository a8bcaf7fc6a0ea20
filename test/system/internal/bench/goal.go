package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// goal is met while exactly want objects of a kind are as it describes.
type goal struct {
	what  string
	kind  client.Object
	want  int
	holds func(client.Object) bool
}

type pointer[T any] interface {
	*T
	client.Object
}

func expect[T any, P pointer[T]](want int, what string, holds func(P) bool) goal {
	return goal{what, P(new(T)), want, func(o client.Object) bool { return holds(o.(P)) }}
}

// judge follows goals by watches.
type judge struct {
	goals []goal
	// met is sent the moment at which all goals first hold together.
	met chan time.Time

	mu   sync.Mutex
	good []sets.Set[client.ObjectKey]
	// short has, for each goal, the last object that fell short of it.
	short []client.Object
}

// watch tells see of every object of a kind, and of each change, until ctx ends.
func (s *stage) watch(ctx context.Context, kind client.Object, see func(object client.Object, exists bool)) error {
	informer, err := s.cache.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	tell := func(object any, exists bool) {
		if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		see(object.(client.Object), exists)
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { tell(object, true) },
		UpdateFunc: func(_, object any) { tell(object, true) },
		DeleteFunc: func(object any) { tell(object, false) },
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(registration) })
	toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced)
	return context.Cause(ctx)
}

func (s *stage) judge(ctx context.Context, goals []goal) (*judge, error) {
	j := &judge{goals: goals, met: make(chan time.Time, 1), short: make([]client.Object, len(goals))}
	for range goals {
		j.good = append(j.good, sets.New[client.ObjectKey]())
	}
	for i, g := range goals {
		if err := s.watch(ctx, g.kind, func(object client.Object, exists bool) { j.see(i, object, exists) }); err != nil {
			return nil, err
		}
	}
	if len(j.met) > 0 {
		return nil, errors.New("its goals were met before it began")
	}
	return j, nil
}

func (j *judge) see(i int, object client.Object, exists bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if key := client.ObjectKeyFromObject(object); exists && j.goals[i].holds(object) {
		j.good[i].Insert(key)
	} else {
		j.good[i].Delete(key)
		j.short[i] = object
	}
	for i, g := range j.goals {
		if j.good[i].Len() != g.want {
			return
		}
	}
	if len(j.met) == 0 {
		j.met <- time.Now()
	}
}

// await returns when the goals were met, or how far they got.
func (j *judge) await(ctx context.Context) (time.Time, error) {
	select {
	case moment := <-j.met:
		return moment, nil
	case <-ctx.Done():
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	err := fmt.Errorf("no convergence: %w", context.Cause(ctx))
	for i, g := range j.goals {
		err = fmt.Errorf("%w; %d of %d %s", err, j.good[i].Len(), g.want, g.what)
		if object := j.short[i]; object != nil && !j.good[i].Has(client.ObjectKeyFromObject(object)) && j.good[i].Len() != g.want {
			content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
			err = fmt.Errorf("%w (%s has the status %v)", err, client.ObjectKeyFromObject(object), content["status"])
		}
	}
	return time.Time{}, err
}
