package controller

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/identity"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

// readLag is how long AWS may take to show a group that it has made.
const readLag = 10 * time.Second

// delete removes the pool's group and template, then its finalizer. The cluster may be nil.
func (p *pass) delete(ctx context.Context, cluster *clusterv1.Cluster) error {
	if !controllerutil.ContainsFinalizer(p.pool, finalizer) {
		return nil
	}
	at, found, err := p.locate(ctx, cluster)
	if err != nil {
		return err
	}
	if found {
		if err := p.deleteResources(ctx, at); err != nil {
			return err
		}
	}
	return p.scope.RemoveFinalizer(ctx, finalizer)
}

// locate connects to where the pool's resources are. It finds none if none were ever made.
func (p *pass) locate(ctx context.Context, cluster *clusterv1.Cluster) (at location, found bool, err error) {
	recorded, hasRecord := recordedLocation(p.pool)
	if cluster != nil {
		parent, err := p.parent(ctx, cluster)
		if err == nil {
			at, err = p.connect(ctx, parent)
			// The record decides only if the parent has moved elsewhere.
			if problem := condition.AsProblem(err); problem == nil || problem.Reason != reasonLocationChanged {
				return at, true, err
			}
		} else if condition.AsProblem(err) == nil {
			return at, false, err
		}
	}

	if hasRecord {
		ref, err := p.recordedIdentity(ctx, recorded)
		if err != nil {
			return at, false, err
		}
		at, err = p.open(ctx, ref, recorded.Region, recorded.Cluster)
		return at, true, err
	}
	// Only Cluster API Provider AWS adds the finalizer without the record.
	if plan.SawGroup(p.pool) || p.pool.Status.LaunchTemplateID != "" {
		return at, false, condition.Invalid("LocationUnknown",
			"the pool's cluster is gone and nothing records its region; delete the Auto Scaling group and launch template %s yourself, then remove the finalizer %s",
			p.pool.Name, finalizer)
	}
	return at, false, nil
}

// recordedIdentity returns the identity to check and use. Users can edit the record, so
// naming none must not get round a limit on the controller's own credentials.
func (p *pass) recordedIdentity(ctx context.Context, recorded location) (*capa.IdentityRef, error) {
	if recorded.Identity != nil {
		return recorded.Identity, nil
	}
	err := p.client.Get(ctx, client.ObjectKey{Name: identity.ControllerName}, &capa.AWSClusterControllerIdentity{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return &capa.IdentityRef{Kind: capa.KindControllerIdentity, Name: identity.ControllerName}, err
}

// deleteResources returns nil once AWS holds nothing that is this pool's.
func (p *pass) deleteResources(ctx context.Context, at location) error {
	rivals, err := p.rivals(ctx, at.place)
	if err != nil {
		return err
	}
	_, claimed := recordedLocation(p.pool)
	if theirs := p.yielded(rivals) != nil || !claimed && len(rivals) > 0; theirs {
		return nil
	}
	seen, err := p.read(ctx)
	if err != nil {
		return err
	}
	// A group that was never seen may have been asked for a moment ago.
	if wait := readLag - time.Since(p.pool.DeletionTimestamp.Time); wait > 0 && claimed && seen.Group == nil && !plan.SawGroup(p.pool) {
		p.scope.WakeAfter(wait)
		return cloud.ErrLagging
	}

	if group := seen.Group; group != nil && plan.Owned(group.Tags, at.Cluster) {
		if group.Status == "" {
			if err := p.aws.DeleteGroup(ctx, p.pool.Name); err != nil {
				return err
			}
			p.event("DeletedGroup", "Deleting Auto Scaling group %s with %d instances", p.pool.Name, len(group.Instances))
			if group, err = p.aws.Group(ctx, p.pool.Name); err != nil {
				return err
			}
		}
		if group != nil {
			p.pool.Status.ASGStatus = group.Status
			p.scope.WakeAfter(busyInterval)
			err := condition.Waiting("ASGDeletionInProgress", "AWS is deleting Auto Scaling group %s", p.pool.Name)
			p.scope.SetConditions(condition.AsProblem(err).Condition(plan.ASGReady))
			return err
		}
	}
	if template := seen.Template; template != nil && plan.Owned(template.Tags, at.Cluster) {
		return p.aws.DeleteTemplate(ctx, template.ID)
	}
	return nil
}
