package rosa

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/ocm"
	"quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/condition"
)

const reasonDeleting = "Deleting"

// delete holds the finalizer until OCM no longer has the node pool, or Cluster API
// Provider AWS would import it again. A control plane takes its pools with it.
func (p *pass) delete(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.pool, finalizer) {
		return nil
	}
	controlPlane, err := p.liveControlPlane(ctx)
	if err == nil && controlPlane != nil {
		err = p.deleteNodePool(ctx, controlPlane)
	}
	if err == nil {
		err = p.release(ctx)
	}
	if err != nil {
		return err
	}
	return p.Scope.RemoveFinalizer(ctx, finalizer)
}

// liveControlPlane returns nil if there is none. It reads past the cache, since that answer ends the pool.
func (p *pass) liveControlPlane(ctx context.Context) (*capa.ROSAControlPlane, error) {
	if p.Cluster != nil && p.Cluster.Spec.ControlPlaneRef.Kind == capa.KindROSAControlPlane {
		controlPlane, name := &capa.ROSAControlPlane{}, p.Cluster.Spec.ControlPlaneRef.Name
		if err := p.Live.Get(ctx, client.ObjectKey{Namespace: p.pool.Namespace, Name: name}, controlPlane); apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading ROSAControlPlane %s: %w", name, err)
		}
		return controlPlane, nil
	}

	// A control plane may outlive its Cluster.
	var all capa.ROSAControlPlaneList
	if err := p.Live.List(ctx, &all, client.InNamespace(p.pool.Namespace)); err != nil {
		return nil, fmt.Errorf("listing ROSAControlPlanes: %w", err)
	}
	at, recorded := link.Recorded(p.pool)
	cluster := p.pool.Labels[clusterv1.ClusterNameLabel]
	for _, controlPlane := range all.Items {
		if recorded && controlPlane.Status.ID == at.Cluster || cluster != "" && controlPlane.Labels[clusterv1.ClusterNameLabel] == cluster {
			return &controlPlane, nil
		}
	}
	return nil, nil
}

// goesNext reports whether Cluster API will delete the control plane, which it does only once
// the Cluster's pools are gone. The last of them must not wait for that in turn.
func (p *pass) goesNext(controlPlane *capa.ROSAControlPlane) bool {
	return p.Cluster != nil && p.Cluster.DeletionTimestamp != nil && p.Cluster.Spec.ControlPlaneRef.Name == controlPlane.Name
}

// deleteNodePool returns nil once OCM holds nothing that is this pool's, or only what will go with the control plane.
func (p *pass) deleteNodePool(ctx context.Context, controlPlane *capa.ROSAControlPlane) (err error) {
	if controlPlane.Status.ID == "" {
		// Its status is rebuilt after a move. Users can edit the record, so that names no cluster to delete from.
		return condition.Waiting(link.WaitingForROSA, "ROSAControlPlane %s has no status.id; the node pool is deleted once it has one, or with it", controlPlane.Name)
	}
	at, recorded := link.Recorded(p.pool)
	if !recorded {
		if at, err = p.connect(ctx, controlPlane); err != nil {
			return err
		}
	}
	if at.Cluster != controlPlane.Status.ID {
		// The pool's control plane has gone, and a new one has its name.
		return nil
	}
	if theirs, err := p.Theirs(ctx, at); theirs || err != nil {
		return err
	}
	if err := p.logIn(ctx, controlPlane); err != nil {
		return err
	}

	name := p.pool.Spec.NodePoolName
	if have, err := p.ocm.NodePool(ctx, name); have == nil {
		return explain(err, readCure)
	}
	if said := condition.Get(p.pool, plan.PoolReady); said == nil || said.Reason != reasonDeleting {
		if err := p.ocm.Delete(ctx, name); ocm.Refused(err) && p.goesNext(controlPlane) {
			return nil
		} else if err != nil {
			return explain(err, "a cluster's last node pool goes only with the cluster: add another pool, or delete the Cluster")
		}
		p.Event("DeletedNodePool", "Deleting node pool %s", name)
	}
	p.Scope.WakeAfter(p.changingInterval())
	err = condition.Waiting(reasonDeleting, "OCM is deleting node pool %s", name)
	p.Scope.SetConditions(condition.AsProblem(err).Condition(plan.PoolReady))
	return err
}
