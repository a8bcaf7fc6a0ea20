package observe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
)

// largeApp is the number of pools from which an app takes turns with others.
const largeApp = 50

// Turns has large apps planned one at a time. A plan that renders every pool holds three copies
// of each workload until it is dropped, and one alone keeps the API server as busy as several.
type Turns struct {
	taken             chan struct{}
	longest, patience time.Duration
}

// NewTurns returns turns that end after longest, so that an app whose calls hang does not hold up
// the next for long. An app that has waited for patience goes on without one.
func NewTurns(longest, patience time.Duration) Turns {
	return Turns{make(chan struct{}, 1), longest, patience}
}

// Await returns when the app may go on. The turn ends with ctx.
func (t Turns) Await(ctx context.Context, cache client.Reader, app *plan.App) error {
	var pools v1beta1.NodePoolList
	if err := cache.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing NodePools: %w", err)
	}
	selected := 0
	for i := range pools.Items {
		if app.Selects(&pools.Items[i]) {
			selected++
		}
	}
	if selected < largeApp {
		return nil
	}
	select {
	case t.taken <- struct{}{}:
	case <-time.After(t.patience):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	end := sync.OnceFunc(func() { <-t.taken })
	context.AfterFunc(ctx, end)
	time.AfterFunc(t.longest, end)
	return nil
}
