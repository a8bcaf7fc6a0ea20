package controller

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

// readLag is how long AWS may take to show a group that it has made.
const readLag = 10 * time.Second

// delete removes the pool's group and template, then its finalizer.
func (p *pass) delete(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.pool, finalizer) {
		return nil
	}
	at, found, err := p.Locate(ctx)
	if err != nil {
		return err
	}
	if found {
		if err := p.deleteResources(ctx, at); err != nil {
			return err
		}
	} else if plan.SawGroup(p.pool) || p.pool.Status.LaunchTemplateID != "" {
		return condition.Invalid("LocationUnknown",
			"the pool's cluster is gone and nothing records its region; delete the Auto Scaling group and launch template %s yourself, then remove the finalizer %s",
			p.pool.Name, finalizer)
	}
	return p.Scope.RemoveFinalizer(ctx, finalizer)
}

// deleteResources returns nil once AWS holds nothing that is this pool's.
func (p *pass) deleteResources(ctx context.Context, at link.Location) error {
	if theirs, err := p.Theirs(ctx, at); err != nil || theirs {
		return err
	}
	_, claimed := link.Recorded(p.pool)
	seen, err := p.read(ctx)
	if err != nil {
		return err
	}
	// A group that was never seen may have been asked for a moment ago.
	if wait := readLag - time.Since(p.pool.DeletionTimestamp.Time); wait > 0 && claimed && seen.Group == nil && !plan.SawGroup(p.pool) {
		p.Scope.WakeAfter(wait)
		return cloud.ErrLagging
	}

	if group := seen.Group; group != nil && plan.Owned(group.Tags, at.Cluster) {
		if group.Status == "" {
			if err := p.AWS.DeleteGroup(ctx, p.pool.Name); err != nil {
				return err
			}
			p.Event("DeletedGroup", "Deleting Auto Scaling group %s with %d instances", p.pool.Name, len(group.Instances))
			if group, err = p.AWS.Group(ctx, p.pool.Name); err != nil {
				return err
			}
		}
		if group != nil {
			p.pool.Status.ASGStatus = group.Status
			p.Busy()
			err := condition.Waiting("ASGDeletionInProgress", "AWS is deleting Auto Scaling group %s", p.pool.Name)
			p.Scope.SetConditions(condition.AsProblem(err).Condition(plan.ASGReady))
			return err
		}
	}
	if template := seen.Template; template != nil && plan.Owned(template.Tags, at.Cluster) {
		return p.AWS.DeleteTemplate(ctx, template.ID)
	}
	return nil
}
