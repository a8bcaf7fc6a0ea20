package role

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
)

// releasedAnnotation marks a pool that is being deleted and no longer needs its shared role.
const releasedAnnotation = "quintet.dev/role-released"

// user is a pool or profile with what it asks of a role.
type user struct {
	client.Object
	Request
}

// others returns the other pools and profiles that name a role, and may be in the same account.
func (k Keeper) others(ctx context.Context, name string) ([]user, error) {
	var pools infrav1.AWSManagedMachinePoolList
	var profiles infrav1.AWSFargateProfileList
	for _, list := range []client.ObjectList{&pools, &profiles} {
		if err := k.Live.List(ctx, list); err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("looking for other users of IAM role %s: %w", name, err)
		}
	}
	var users []user
	for i, pool := range pools.Items {
		users = append(users, user{&pools.Items[i], Request{Use: Nodegroup, Name: pool.Spec.RoleName, AdditionalPolicies: pool.Spec.RoleAdditionalPolicies}})
	}
	for i, profile := range profiles.Items {
		users = append(users, user{&profiles.Items[i], Request{Use: Fargate, Name: profile.Spec.RoleName}})
	}
	return slices.DeleteFunc(users, func(u user) bool {
		at, located := link.Recorded(u.Object)
		// IAM's names ignore case.
		return !strings.EqualFold(u.Name, name) || u.GetUID() == k.Pool.GetUID() || located && at.Account != k.Account || released(u)
	}), nil
}

func released(u user) bool {
	_, marked := u.GetAnnotations()[releasedAnnotation]
	return marked && u.GetDeletionTimestamp() != nil
}

// sharers returns those of others that keep the role too: the ones in its cluster.
func sharers(self client.Object, cluster string, others []user) (found []Sharer) {
	for _, u := range others {
		if at, located := link.Recorded(u.Object); located && at.Cluster == cluster {
			u.Region, u.ExtraTags = at.Region, plan.RecordTags(u.GetAnnotations(), nil, labels.Set{}, labels.Set{})
			order := cmp.Or(u.GetCreationTimestamp().Compare(self.GetCreationTimestamp().Time), cmp.Compare(u.GetUID(), self.GetUID()))
			found = append(found, Sharer{Request: u.Request, Older: order < 0})
		}
	}
	return found
}

// needed reports whether another pool or profile needs the role. Two that go at once must
// not each leave it to the other, so each marks itself and then looks again: one sees both marks.
func (k Keeper) needed(ctx context.Context, name string) (bool, error) {
	others, err := k.others(ctx, name)
	if err != nil || len(others) == 0 {
		return false, err
	}
	if err := k.Scope.Patch(ctx, func() {
		k.Pool.SetAnnotations(labels.Merge(k.Pool.GetAnnotations(), labels.Set{releasedAnnotation: "true"}))
	}); err != nil {
		return false, err
	}
	others, err = k.others(ctx, name)
	return len(others) > 0, err
}
