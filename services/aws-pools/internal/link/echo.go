package link

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// echoes keeps the events of a pass's own writes from starting another, which would call AWS for
// nothing. Each write names the version that it builds on, so a pass has seen all up to its last.
type echoes struct {
	mu sync.Mutex
	// held has the events that came during each running pass, perhaps ahead of the write's reply.
	held map[client.ObjectKey][]echo
	// covered has the last version of each pool whose latest pass left nothing to do.
	covered map[client.ObjectKey]string
}

type echo struct {
	version string
	wake    func()
}

func newEchoes() *echoes {
	return &echoes{held: map[client.ObjectKey][]echo{}, covered: map[client.ObjectKey]string{}}
}

// begin holds a pool's events back until [echoes.end].
func (e *echoes) begin(pool client.ObjectKey) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held[pool] = nil
	delete(e.covered, pool)
}

// cover says that the running pass leaves nothing to do for the pool as it is now.
func (e *echoes) cover(pool client.Object) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.covered[client.ObjectKeyFromObject(pool)] = pool.GetResourceVersion()
}

func (e *echoes) end(pool client.ObjectKey) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, held := range e.held[pool] {
		e.judge(pool, held)
	}
	delete(e.held, pool)
}

// unlessCovered calls wake, now or when the running pass ends, if no pass covers this version of the pool.
func (e *echoes) unlessCovered(pool client.Object, wake func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key, event := client.ObjectKeyFromObject(pool), echo{pool.GetResourceVersion(), wake}
	if held, running := e.held[key]; running {
		e.held[key] = append(held, event)
	} else {
		e.judge(key, event)
	}
}

func (e *echoes) judge(pool client.ObjectKey, event echo) {
	if order, err := resourceversion.CompareResourceVersion(event.version, e.covered[pool]); err != nil || order > 0 {
		event.wake()
	}
}
