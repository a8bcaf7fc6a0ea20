package fargate

import (
	"context"
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/shared/condition"
)

// followCluster ties the object to its Cluster. The owner reference lets clusterctl move it.
// It would delete it too late: EKS keeps a cluster that has profiles, so the Cluster never goes.
func (p *pass) followCluster(ctx context.Context) error {
	cluster := p.Cluster
	if cluster.DeletionTimestamp != nil || !p.ownedBy(cluster) {
		// The cache may hold an earlier Cluster of this name, and following that would delete the profile.
		cluster = &clusterv1.Cluster{}
		if err := p.Get(ctx, p.Live, "Cluster", p.Cluster.Name, cluster, "WaitingForCluster"); err != nil {
			return err
		}
	}
	if cluster.DeletionTimestamp != nil {
		if err := p.Client.Delete(ctx, p.object, client.Preconditions{UID: &p.object.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the profile with its Cluster: %w", err)
		}
		return condition.Waiting("Deleting", "Cluster %s is being deleted, and its Fargate profiles go first", cluster.Name)
	}

	owned := p.object.DeepCopy()
	if err := controllerutil.SetOwnerReference(cluster, owned, p.Client.Scheme()); err != nil {
		return err
	}
	return p.Scope.Patch(ctx, func() {
		if !p.ownedBy(cluster) {
			p.object.OwnerReferences = owned.OwnerReferences
		}
		profile.SetDefaults(p.object)
	})
}

func (p *pass) ownedBy(cluster *clusterv1.Cluster) bool {
	for _, ref := range p.object.OwnerReferences {
		if ref.UID == cluster.UID {
			return true
		}
	}
	return false
}
