package fargate

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
)

// readLag is how long AWS may take to show a profile or role that it has made.
const readLag = 10 * time.Second

// delete removes the profile, its role, and then the finalizer.
func (p *pass) delete(ctx context.Context) (err error) {
	if !controllerutil.ContainsFinalizer(p.object, finalizer) {
		return nil
	}
	var found bool
	if p.at, found, err = p.Locate(ctx); err != nil {
		return err
	}
	if found {
		if err := p.deleteProfile(ctx); err != nil {
			return err
		}
		if err := p.keeper().Release(ctx, role.Request{Name: p.object.Spec.RoleName, Cluster: p.object.Spec.ClusterName}); err != nil {
			return p.fail(profile.RoleReady, "DeletingFailed", err)
		}
	}
	return p.Scope.RemoveFinalizer(ctx, finalizer)
}

// deleteProfile returns nil once EKS has no profile that is this object's.
func (p *pass) deleteProfile(ctx context.Context) error {
	if theirs, err := p.Theirs(ctx, p.at); err != nil || theirs {
		return err
	}
	name := profile.Name(p.object)
	have, err := p.AWS.FargateProfile(ctx, p.at.EKSCluster, name)
	if err != nil {
		return err
	}
	// A profile that was never seen whole may have been asked for a moment ago.
	seen := p.object.Status.Ready || condition.Get(p.object, profile.Deleting) != nil
	if wait := readLag - time.Since(p.object.DeletionTimestamp.Time); have == nil && !seen && wait > 0 {
		p.Scope.WakeAfter(wait)
		return cloud.ErrLagging
	}

	removal := profile.Remove(p.object, have, time.Now(), p.Options.PollInterval)
	if problem := p.report(have, removal.State); !removal.Delete {
		return problem
	}
	if err := p.inTurn(ctx, func() error { return p.AWS.DeleteFargateProfile(ctx, p.at.EKSCluster, name) }); err != nil {
		return err
	}
	p.Event("DeletedProfile", "Deleting Fargate profile %s", name)
	have = profile.Doomed(*have)
	return p.report(have, profile.Describe(p.object, have))
}
