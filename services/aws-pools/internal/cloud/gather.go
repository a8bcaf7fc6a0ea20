package cloud

import (
	"context"
	"slices"
	"sync"
)

// gatherer has the passes that come while a read is under way share the next one. So each
// answer comes from a call that began after its question, as if the pass had made its own.
type gatherer[T any] struct {
	// calling is held for each call.
	calling sync.Mutex

	mu   sync.Mutex
	next *gathering[T]
}

type gathering[T any] struct {
	names []string
	done  chan struct{}
	found map[string]*T
	err   error
}

// read returns what describe finds under a name. Other passes may hold the same, so it must not be changed.
func (g *gatherer[T]) read(ctx context.Context, name string, describe func(context.Context, []string) (map[string]*T, error)) (*T, error) {
	g.mu.Lock()
	if g.next == nil {
		g.next = &gathering[T]{done: make(chan struct{})}
		// The others still want their answers if this pass gives up. Each call has its own deadline.
		go g.call(context.WithoutCancel(ctx), g.next, describe)
	}
	joined := g.next
	joined.names = append(joined.names, name)
	g.mu.Unlock()

	select {
	case <-joined.done:
		return joined.found[name], joined.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g *gatherer[T]) call(ctx context.Context, all *gathering[T], describe func(context.Context, []string) (map[string]*T, error)) {
	g.calling.Lock()
	defer g.calling.Unlock()
	g.mu.Lock()
	g.next = nil
	g.mu.Unlock()
	slices.Sort(all.names)
	all.found, all.err = describe(ctx, slices.Compact(all.names))
	close(all.done)
}
