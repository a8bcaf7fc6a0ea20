package rosa

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
)

// Cluster API reads a pool that has its pause annotation, but drops all events about it. Left
// to itself, it would learn of new instances, or of the pool's end, at its next resync.

// wakeAnnotation is on a MachinePool while that lags behind its pool. It holds when it was set.
const wakeAnnotation = "quintet.dev/wake"

// released replaces "true" in [TakeOverAnnotation] once a deleted pool has nothing left in OCM.
const released = "deleted"

func pausedForCAPA(pool *infrav1.ROSAMachinePool) bool {
	return metav1.HasAnnotation(pool.ObjectMeta, clusterv1.PausedAnnotation)
}

// lags reports whether Cluster API has something to copy from the pool.
func lags(machinePool *clusterv1.MachinePool, pool *infrav1.ROSAMachinePool) bool {
	ids, replicas := pool.Spec.ProviderIDList, pool.Status.Replicas
	if !pool.Status.Ready || len(ids) == 0 && replicas > 0 {
		return false
	}
	return !ptr.Deref(machinePool.Status.Initialization.InfrastructureProvisioned, false) ||
		!slices.Equal(machinePool.Spec.ProviderIDList, ids) || ptr.Deref(machinePool.Status.Replicas, 0) != replicas
}

// wake must see the pool as it is stored. It tries again each poll, since Cluster API's cache
// may have shown it the MachinePool's change before the pool's.
func (p *pass) wake(ctx context.Context, machinePool *clusterv1.MachinePool) error {
	value, has := machinePool.Annotations[wakeAnnotation]
	if !pausedForCAPA(p.pool) || !lags(machinePool, p.pool) {
		return p.annotate(ctx, machinePool, wakeAnnotation, nil)
	}
	if last, err := time.Parse(time.RFC3339Nano, value); has && err == nil && time.Since(last).Abs() < p.changingInterval() {
		p.Scope.WakeAfter(p.changingInterval())
		return nil
	}
	return p.annotate(ctx, machinePool, wakeAnnotation, new(time.Now().UTC().Format(time.RFC3339Nano)))
}

// release lifts the pause just before the finalizer goes, so that Cluster API hears of that.
// It is a write of its own: the event of a deletion carries the object as it was last stored.
func (p *pass) release(ctx context.Context) error {
	if !pausedForCAPA(p.pool) {
		return nil
	}
	return p.Scope.Patch(ctx, func() {
		delete(p.pool.Annotations, clusterv1.PausedAnnotation)
		p.pool.Annotations[TakeOverAnnotation] = released
	})
}

// annotate sets an annotation of a MachinePool. Nil removes it.
func (p *pass) annotate(ctx context.Context, machinePool *clusterv1.MachinePool, key string, want *string) error {
	patch := client.MergeFromWithOptions(machinePool.DeepCopy(), client.MergeFromWithOptimisticLock{})
	switch value, has := machinePool.Annotations[key]; {
	case want == nil && has:
		delete(machinePool.Annotations, key)
	case want != nil && value != *want:
		metav1.SetMetaDataAnnotation(&machinePool.ObjectMeta, key, *want)
	default:
		return nil
	}
	if err := p.Client.Patch(ctx, machinePool, patch); err != nil {
		return fmt.Errorf("updating the annotation %s of MachinePool %s: %w", key, machinePool.Name, err)
	}
	return nil
}
