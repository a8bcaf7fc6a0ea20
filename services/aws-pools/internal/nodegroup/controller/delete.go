package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
)

// delete removes the node group, then its role and template, then the finalizer.
func (p *pass) delete(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.pool, finalizer) {
		return nil
	}
	var (
		found bool
		err   error
	)
	switch p.at, found, err = p.Locate(ctx); {
	case err != nil:
	case found:
		err = p.deleteResources(ctx)
	case p.pool.Status.Ready || p.pool.Status.LaunchTemplateID != "" || len(p.pool.Spec.ProviderIDList) > 0:
		err = condition.Invalid("LocationUnknown",
			"the pool's control plane is gone and nothing records its region; delete node group %s, its role and its launch template yourself, then remove the finalizer %s",
			nodegroup.Name(p.pool), finalizer)
	}
	if err != nil {
		return err
	}
	return p.Scope.RemoveFinalizer(ctx, finalizer)
}

// deleteResources returns nil once AWS holds nothing that is this pool's.
func (p *pass) deleteResources(ctx context.Context) error {
	controlPlane := ""
	if p.Cluster != nil {
		controlPlane = p.Cluster.Spec.ControlPlaneRef.Name
	}
	p.names = names(p.pool, controlPlane)
	theirs, err := p.Theirs(ctx, p.at)
	if _, claimed := link.Recorded(p.pool); err != nil || theirs && !claimed {
		return err
	}
	seen, err := p.read(ctx)
	if err != nil {
		return err
	}

	step := nodegroup.NextDeletion(p.pool, seen, p.at.Cluster, theirs, p.clock())
	if step.Nodegroup {
		if err := p.AWS.DeleteNodegroup(ctx, p.key()); err != nil {
			return p.Failed(nodegroup.NodegroupReady, reasonFailed, err)
		}
		p.Event("DeletedNodegroup", "Deleting node group %s", p.names.Nodegroup)
	}
	if step.Lagging {
		return cloud.ErrLagging
	}
	if step.Wait != nil {
		p.pool.Status.Ready = false
		p.Busy()
		p.Scope.SetConditions(condition.AsProblem(step.Wait).Condition(nodegroup.NodegroupReady))
		return step.Wait
	}
	if step.Role {
		if err := p.roles().Release(ctx, role.Request{Use: role.Nodegroup, Name: p.pool.Spec.RoleName, Cluster: p.at.Cluster}); err != nil {
			return err
		}
	}
	if step.Template {
		return p.AWS.DeleteTemplate(ctx, seen.Template.ID)
	}
	return nil
}
