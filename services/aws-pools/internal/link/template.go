package link

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/shared/condition"
)

// namesake returns an empty pool of the other kind, and the name under which it would have this
// pool's launch template: an AWSMachinePool's is named POOL, and a node group's CONTROLPLANE-POOL.
func namesake(pool client.Object, controlPlane string) (other client.Object, name string, possible bool) {
	switch pool := pool.(type) {
	case *infrav1.AWSMachinePool:
		name, possible = strings.CutPrefix(pool.Name, controlPlane+"-")
		return &infrav1.AWSManagedMachinePool{}, name, possible
	case *infrav1.AWSManagedMachinePool:
		return &infrav1.AWSMachinePool{}, controlPlane + "-" + pool.Name, pool.Spec.AWSLaunchTemplate != nil
	}
	return nil, "", false
}

// yieldTemplate returns the conflict if a pool of the other kind has this pool's launch template.
// It has the cluster's tags for both, so they would add versions to it in turn for ever. The
// first to claim it keeps it, since a node group cannot move to another.
func (p *Pass) yieldTemplate(ctx context.Context) error {
	ref := p.Cluster.Spec.ControlPlaneRef
	other, name, possible := namesake(p.pool, ref.Name)
	if !possible || ref.Kind != capa.KindAWSManagedControlPlane {
		return nil
	}
	err := p.Live.Get(ctx, client.ObjectKey{Namespace: p.pool.GetNamespace(), Name: name}, other)
	if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("looking for another pool with this one's launch template: %w", err)
	}
	_, _, hasTemplate := namesake(other, ref.Name)
	_, theyClaimed := Recorded(other)
	_, claimed := Recorded(p.pool)
	if !hasTemplate || !theyClaimed || other.GetLabels()[clusterv1.ClusterNameLabel] != p.Cluster.Name || claimed && byAge(other, p.pool) > 0 {
		return nil
	}
	return condition.Invalid("NameTaken", "the launch template of pool %s has the name that this pool's would have; give this pool another name", name)
}
