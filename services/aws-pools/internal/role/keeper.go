package role

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// Keeper looks after one pool's or profile's role, for one pass.
type Keeper struct {
	Options

	// Live reads past the cache, which may lag or lack namespaces.
	Live    client.Reader
	Session *cloud.Session
	Account string
	Pool    client.Object
	Scope   *scope.Scope
	Events  events.EventRecorder
}

// Ensure returns the role's ARN, having made or corrected the role if it is the cluster's.
// The pool's finalizer must be stored first.
func (k Keeper) Ensure(ctx context.Context, r Request) (arn string, err error) {
	want, err := Want(r, k.Options)
	if err != nil {
		return "", err
	}
	have, err := k.Session.Role(ctx, r.Name)
	switch {
	case err != nil:
		return "", err
	case have == nil && !k.EnableIAM:
		return "", condition.Invalid("RoleNotFound",
			"spec.roleName is %s, and account %s has no such IAM role; make it, or give the service the flag --enable-iam", r.Name, k.Account)
	case have == nil:
		if arn, err = k.Session.CreateRole(ctx, want); err != nil {
			return "", err
		}
		k.event("CreatedRole", "Created IAM role %s", r.Name)
		return arn, k.Session.ChangeRolePolicies(ctx, r.Name, want.Policies, nil)
	case !Owned(have.Tags, r.Cluster):
		return have.ARN, nil
	}

	role := *have
	if role.Policies, err = k.Session.RolePolicies(ctx, r.Name); err != nil {
		return "", err
	}
	// Most roles have one user, so others are looked for only if there is a difference.
	if Next(r, role, nil).Empty() {
		return role.ARN, nil
	}
	others, err := k.others(ctx, r.Name)
	if err != nil {
		return "", err
	}
	return role.ARN, k.apply(ctx, r.Name, Next(r, role, sharers(k.Pool, r.Cluster, others)))
}

func (k Keeper) apply(ctx context.Context, name string, step Step) error {
	if step.Empty() {
		return nil
	}
	if step.Trust != "" {
		if err := k.Session.SetRoleTrust(ctx, name, step.Trust); err != nil {
			return err
		}
	}
	if err := k.Session.TagRole(ctx, name, step.Tags); err != nil {
		return err
	}
	if err := k.Session.ChangeRolePolicies(ctx, name, step.Attach, step.Detach); err != nil {
		return err
	}
	k.event("UpdatedRole", "Updated IAM role %s: %s", name, step)
	return nil
}

func (s Step) String() string {
	var parts []string
	if s.Trust != "" {
		parts = append(parts, "restored its trust policy")
	}
	if !s.Tags.Empty() {
		parts = append(parts, "changed its tags")
	}
	if len(s.Attach) > 0 {
		parts = append(parts, "attached "+condition.Names(s.Attach))
	}
	if len(s.Detach) > 0 {
		parts = append(parts, "detached "+condition.Names(s.Detach))
	}
	return strings.Join(parts, "; ")
}

// Release deletes the role if it is the cluster's and nothing else needs it. Call it once
// the node group or profile is gone.
func (k Keeper) Release(ctx context.Context, r Request) error {
	if !k.EnableIAM || r.Name == "" {
		return nil
	}
	have, err := k.Session.Role(ctx, r.Name)
	if err != nil || have == nil || !Owned(have.Tags, r.Cluster) {
		return err
	}
	if needed, err := k.needed(ctx, r.Name); err != nil || needed {
		return err
	}
	policies, err := k.Session.RolePolicies(ctx, r.Name)
	if err != nil {
		return err
	}
	if err := k.Session.ChangeRolePolicies(ctx, r.Name, nil, policies); err != nil {
		return err
	}
	if err := k.Session.DeleteRole(ctx, r.Name); err != nil {
		return fmt.Errorf("deleting IAM role %s: %w", r.Name, err)
	}
	k.event("DeletedRole", "Deleted IAM role %s", r.Name)
	return nil
}

func (k Keeper) event(reason, format string, args ...any) {
	k.Events.Eventf(k.Pool, nil, corev1.EventTypeNormal, reason, reason, format, args...)
}
