package nodegroup

import (
	"time"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// Deletion is what to do now for a pool that is being deleted, in the order of its fields.
type Deletion struct {
	Nodegroup bool
	// Lagging and Wait each end the pass: the node group may not be gone, or is not.
	Lagging bool
	Wait    error
	// Role is to be released: whether it is the cluster's, and another pool's too, is yet to be seen.
	Role, Template bool
}

// NextDeletion returns the next part of a pool's deletion. Theirs says that another pool has the node group.
func NextDeletion(pool *infrav1.AWSManagedMachinePool, seen Seen, cluster string, theirs bool, clock Clock) Deletion {
	const creationLag = 10 * time.Second
	group, name := seen.Group, Name(pool)
	rest := Deletion{Role: pool.Spec.RoleName != "", Template: seen.Template != nil && plan.Owned(seen.Template.Tags, cluster)}
	switch {
	case group == nil:
		// A node group that was never seen may have been asked for a moment ago.
		progress, owed := RecordedProgress(pool)
		c := condition.Get(pool, NodegroupReady)
		unseen := owed && progress.From == (resource.NodegroupVersion{}) && (c == nil || c.Reason != "Deleting")
		if unseen && clock.Now.Sub(pool.DeletionTimestamp.Time) < creationLag {
			return Deletion{Lagging: true}
		}
		return rest
	case theirs || !Owned(group, cluster):
		// The node group stays, and so does what it runs on.
		rest.Role = rest.Role && roleName(group.RoleARN) != pool.Spec.RoleName
		rest.Template = rest.Template && group.Runs.TemplateID != seen.Template.ID
		return rest
	}

	waiting := condition.Waiting("Deleting", "EKS is deleting node group %s", name)
	if group.Status != resource.NodegroupDeleteFailed {
		return Deletion{Nodegroup: group.Status != resource.NodegroupDeleting, Wait: waiting}
	}
	// The failure is shown for one poll before each new try, or nobody would see it.
	c := condition.Get(pool, condition.Stalled)
	if c != nil && c.Reason == "DeleteFailed" && clock.Now.Sub(c.LastTransitionTime.Time) >= clock.Poll {
		return Deletion{Nodegroup: true, Wait: waiting}
	}
	return Deletion{Wait: condition.Invalid("DeleteFailed", "EKS failed to delete node group %s (%s); cure that, and the next try will finish", name, Issues(group))}
}
