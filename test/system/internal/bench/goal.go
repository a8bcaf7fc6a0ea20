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
	// role names what an object is for. Objects with the same role count as one.
	role func(client.Object) string
}

type pointer[T any] interface {
	*T
	client.Object
}

func expect[T any, P pointer[T]](want int, what string, holds func(P) bool) goal {
	return goal{
		what: what, kind: P(new(T)), want: want,
		holds: func(o client.Object) bool { return holds(o.(P)) },
		role:  func(o client.Object) string { return client.ObjectKeyFromObject(o).String() },
	}
}

// judge follows goals by watches.
type judge struct {
	goals []goal
	// met is sent the moment at which all goals first hold together.
	met chan time.Time

	mu sync.Mutex
	// good has, for each goal, the names of the objects that meet it, by role.
	good []map[string]sets.Set[string]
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

func newJudge(goals []goal) *judge {
	j := &judge{goals: goals, met: make(chan time.Time, 1), short: make([]client.Object, len(goals))}
	for range goals {
		j.good = append(j.good, map[string]sets.Set[string]{})
	}
	return j
}

func (s *stage) judge(ctx context.Context, goals []goal) (*judge, error) {
	j := newJudge(goals)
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
	if good, role := j.good[i], j.goals[i].role(object); exists && j.goals[i].holds(object) {
		good[role] = good[role].Union(sets.New(object.GetName()))
	} else if j.short[i] = object; good[role].Delete(object.GetName()).Len() == 0 {
		delete(good, role)
	}
	for i, g := range j.goals {
		if len(j.good[i]) != g.want {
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
		err = fmt.Errorf("%w; %d of %d %s", err, len(j.good[i]), g.want, g.what)
		if object := j.short[i]; object != nil && j.good[i][g.role(object)] == nil && len(j.good[i]) != g.want {
			content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
			err = fmt.Errorf("%w (%s has the status %v)", err, client.ObjectKeyFromObject(object), content["status"])
		}
	}
	return time.Time{}, err
}
