package control

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
)

const (
	refreshPoll    = time.Second
	refreshTimeout = 5 * time.Second
)

// refresh has each ready FUSE pod reload its listings, and returns a problem until all
// have. A pod that does not answer, or whose source fails, holds up no load: its
// listings are then at most five minutes old.
func (r *reconciler) refresh(ctx context.Context, seen *operation.Observed, token string) error {
	var pods corev1.PodList
	name := seen.Target().Dataset.Name
	if err := r.cache.List(ctx, &pods, client.InNamespace(seen.GetNamespace()), client.MatchingLabels{operation.LabelRole: "thin-fuse", operation.LabelRelease: name}); err != nil {
		return fmt.Errorf("listing the FUSE pods of Dataset %s: %w", name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	busy := make([]bool, len(pods.Items))
	var group sync.WaitGroup
	for i := range pods.Items {
		address := plan.StatsAddress(&pods.Items[i], r.settings)
		if address == "" {
			continue
		}
		group.Go(func() {
			var err error
			if busy[i], err = refreshing(ctx, address, token); err != nil {
				log.FromContext(ctx).Error(err, "Cannot have a FUSE pod reload its listings", "pod", pods.Items[i].Name)
			}
		})
	}
	group.Wait()
	if !slices.Contains(busy, true) {
		return nil
	}
	return &condition.Problem{
		Reason: operation.ReasonRefreshing, RetryAfter: refreshPoll,
		Message: fmt.Sprintf("spec.loadMetadata: the FUSE pods of Dataset %s are reloading their listings", name),
	}
}

func refreshing(ctx context.Context, address, token string) (bool, error) {
	stats, err := contract.Fetch(ctx, address)
	if err != nil || !stats.Ready || stats.HasRefreshed(token) || stats.Problem != "" {
		return false, err
	}
	err = contract.Refresh(ctx, address, token)
	return err == nil, err
}
