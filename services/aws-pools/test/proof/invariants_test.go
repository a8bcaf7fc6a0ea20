package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"quintet.dev/test/kit/proof"
)

// finalizerCoversAll holds if AWS has nothing of a pool that could vanish without a trace.
func (a *account) finalizerCoversAll(ctx context.Context, r *proof.Run) error {
	pool, err := a.pool(ctx, r)
	if err != nil || slices.Contains(pool.Finalizers, "awsmachinepool.infrastructure.cluster.x-k8s.io") {
		return err
	}
	group, template, err := a.resources(ctx, r)
	if group != nil || template != nil {
		return errors.New("AWS has a group or template that no finalizer covers")
	}
	return err
}

// listIsTrue holds if an instance enters providerIDList only while it is in the group, and
// leaves only once it is not: Cluster API deletes the Node of one that leaves.
func (a *account) listIsTrue(ctx context.Context, r *proof.Run) error {
	pool, err := a.pool(ctx, r)
	if err != nil {
		return err
	}
	now := pool.Spec.ProviderIDList
	stored, _ := a.lists.Swap(r.Prefix, now)
	before, _ := stored.([]string)
	if slices.Equal(before, now) {
		return nil
	}
	group, err := a.group(ctx, r)
	if err != nil {
		return err
	}
	var members []string
	if group != nil {
		for _, instance := range group.Instances {
			members = append(members, providerID(instance))
		}
	}
	for _, id := range slices.Concat(before, now) {
		was, is := slices.Contains(before, id), slices.Contains(now, id)
		if was != is && is != slices.Contains(members, id) {
			return fmt.Errorf("providerIDList went from %v to %v, but the group has %v", before, now, members)
		}
	}
	return nil
}
