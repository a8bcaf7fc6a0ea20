package controller

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// readLag is how long AWS may take to show a group that it has made.
const readLag = 10 * time.Second

// delete removes the pool's group, template, objects and Machines, then its finalizer.
func (p *pass) delete(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.pool, finalizer) {
		return nil
	}
	at, found, err := p.Locate(ctx)
	switch {
	case err != nil:
	case found:
		err = p.deleteResources(ctx, at)
	case plan.SawGroup(p.pool) || p.pool.Status.LaunchTemplateID != "":
		err = condition.Invalid("LocationUnknown",
			"the pool's cluster is gone and nothing records its region; delete the Auto Scaling group and launch template %s yourself, then remove the finalizer %s",
			p.pool.Name, finalizer)
	}
	if err != nil {
		return err
	}
	if p.Options.MachinePoolMachines {
		if _, err := p.retireMachines(ctx, nil); err != nil {
			return err
		}
	}
	return p.Scope.RemoveFinalizer(ctx, finalizer)
}

// deleteResources returns nil once AWS holds nothing that is this pool's.
func (p *pass) deleteResources(ctx context.Context, at link.Location) error {
	if theirs, err := p.Theirs(ctx, at); theirs || err != nil {
		return err
	}
	seen, err := p.read(ctx)
	if err != nil {
		return err
	}
	// A group that was never seen may have been asked for a moment ago.
	_, claimed := link.Recorded(p.pool)
	if wait := readLag - time.Since(p.pool.DeletionTimestamp.Time); wait > 0 && claimed && seen.Group == nil && !plan.SawGroup(p.pool) {
		p.Scope.WakeAfter(wait)
		return cloud.ErrLagging
	}

	if group := seen.Group; group != nil && plan.Owned(group.Tags, at.Cluster) {
		if err := p.deleteGroup(ctx, group); err != nil {
			return err
		}
	}
	if template := seen.Template; template != nil {
		// Objects bear no tags. They are whoever's the template of their name is.
		if !plan.Owned(template.Tags, at.Cluster) {
			return nil
		}
		if err := p.AWS.DeleteTemplate(ctx, template.ID); err != nil {
			return err
		}
	}
	return p.deleteObjects(ctx)
}

// deleteGroup returns nil once the group is gone.
func (p *pass) deleteGroup(ctx context.Context, group *resource.Group) (err error) {
	if group.Status == "" {
		if err := p.AWS.DeleteGroup(ctx, p.pool.Name); err != nil {
			return err
		}
		p.Event("DeletedGroup", "Deleting Auto Scaling group %s with %d instances", p.pool.Name, len(group.Instances))
		if group, err = p.AWS.Group(ctx, p.pool.Name); err != nil || group == nil {
			return err
		}
	}
	p.pool.Status.ASGStatus = group.Status
	p.Busy()
	err = condition.Waiting("ASGDeletionInProgress", "AWS is deleting Auto Scaling group %s", p.pool.Name)
	p.Scope.SetConditions(condition.AsProblem(err).Condition(plan.ASGReady))
	return err
}

func (p *pass) deleteObjects(ctx context.Context) error {
	// Cluster API Provider AWS keeps no record of the bucket that it wrote to.
	var current *plan.Stored
	if _, claimed := link.Recorded(p.pool); !claimed && plan.UsesBucket(p.pool) && p.Cluster != nil {
		parent, err := p.Parent(ctx)
		if err != nil {
			return err
		}
		if bucket := parent.Spec.S3Bucket; bucket != nil && bucket.Name != "" {
			current = &plan.Stored{Bucket: bucket.Name}
		}
	}
	objects, err := p.objects(ctx, plan.Buckets(p.pool, current))
	if err != nil {
		return err
	}
	return p.AWS.DeleteObjects(ctx, objects)
}
