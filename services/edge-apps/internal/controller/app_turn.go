package controller

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
)

const (
	// largeApp is the number of pools from which an app takes turns with others.
	largeApp = 50
	// longestTurn keeps an app whose writes hang from holding up the next for long.
	longestTurn = 20 * time.Second
)

// turns has large apps plan from fresh reads one at a time. Such a plan holds three copies of
// each workload until it is carried out, and one alone keeps the API server as busy as several.
type turns chan struct{}

// await returns when the app may go on. The turn ends with ctx.
func (t turns) await(ctx context.Context, cache client.Reader, app *plan.App) error {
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
	case t <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	end := sync.OnceFunc(func() { <-t })
	context.AfterFunc(ctx, end)
	time.AfterFunc(longestTurn, end)
	return nil
}
