package manager

import (
	"context"
	"os"
	"runtime/debug"
	"time"
)

// How far the heap may grow between collections, in per cent. Go's own default is 100.
const (
	// While the caches fill, most of what is decoded is others' objects, which are dropped at once.
	fillingGrowth = 20
	workingGrowth = 50
)

// watchesBegun is ample for the controllers to have asked for their caches.
const watchesBegun = time.Second

// paceCollector trades some CPU for a lower peak, unless GOGC says otherwise. filled waits for the caches.
func paceCollector(ctx context.Context, filled func(context.Context) error) {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(fillingGrowth)
	time.AfterFunc(watchesBegun, func() {
		// It fails only when the service stops.
		_ = filled(ctx)
		debug.SetGCPercent(workingGrowth)
	})
}
