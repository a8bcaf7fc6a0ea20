package controller

import (
	"context"

	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/plan"
)

func (p *pass) read(ctx context.Context) (seen nodegroup.Seen, err error) {
	if seen.Group, err = p.AWS.Nodegroup(ctx, p.key()); err != nil || p.names.Template == "" {
		return seen, err
	}
	seen.Template, err = p.AWS.Template(ctx, p.names.Template)
	return seen, err
}

// observe reads the pool's resources and, if they are the cluster's, reports them.
func (p *pass) observe(ctx context.Context, in nodegroup.Inputs) (nodegroup.Seen, error) {
	seen, err := p.read(ctx)
	if err != nil {
		return seen, err
	}
	if err := seen.Foreign(p.names, p.at.Cluster); err != nil {
		return seen, err
	}
	if seen.Group == nil {
		seen.Report(p.pool)
		return seen, nil
	}
	for _, name := range seen.Group.Groups {
		group, err := p.AWS.Group(ctx, name)
		if err != nil {
			return seen, err
		}
		if group != nil {
			seen.Members = append(seen.Members, nodegroup.Members{Name: name, Group: group})
		}
	}

	if err := p.Scope.Patch(ctx, func() { p.pool.Spec.ProviderIDList = seen.ProviderIDs(p.pool.Spec.ProviderIDList) }); err != nil {
		return seen, err
	}
	seen.Report(p.pool)
	if plan.ExternalReplicas(in.MachinePool) && p.pool.Status.Ready {
		err = p.SetReplicas(ctx, in.MachinePool, seen.Group.Scaling.Desired)
	}
	return seen, err
}

// readDetails reads what costs a call for each pool, and only some plans need.
func (p *pass) readDetails(ctx context.Context, want nodegroup.Wanted, seen *nodegroup.Seen) (err error) {
	if seen.Group == nil {
		return nil
	}
	if id := nodegroup.Followed(p.pool); id != "" {
		if seen.Update, err = p.AWS.NodegroupUpdate(ctx, p.key(), id); err != nil {
			return err
		}
	}
	if nodegroup.NeedsControlPlane(p.pool, want, seen.Group) {
		if seen.ControlPlane, err = p.AWS.ControlPlaneVersion(ctx, p.at.Cluster); err != nil {
			return err
		}
	}
	if plan.NeedsHooks(p.pool.Annotations, want.Hooks) {
		for i := range seen.Members {
			if seen.Members[i].Hooks, err = p.AWS.Hooks(ctx, seen.Members[i].Name); err != nil {
				return err
			}
		}
	}
	return nil
}
