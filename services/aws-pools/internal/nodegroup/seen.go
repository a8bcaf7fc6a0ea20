package nodegroup

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
)

// Seen is what AWS has under the pool's names.
type Seen struct {
	Group    *resource.Nodegroup
	Template *resource.Template
	// Members are those of the node group's Auto Scaling groups that were found.
	Members []Members
	// ControlPlane is the cluster's minor. It need be read only if [NeedsControlPlane].
	ControlPlane string
	// Update is the one that [Followed] names, or nil if EKS does not show it.
	Update *resource.NodegroupUpdate
}

// Members is an Auto Scaling group that EKS made for a node group.
type Members struct {
	*resource.Group

	Name string
	// Hooks need be read only if [plan.NeedsHooks].
	Hooks []resource.Hook
}

// Followed returns the ID of the update whose outcome [Next] needs, if any.
func Followed(pool *infrav1.AWSManagedMachinePool) string {
	if progress, _ := RecordedProgress(pool); progress.Attempt.Failed.IsZero() {
		return progress.Attempt.ID
	}
	return ""
}

// NeedsControlPlane reports whether a roll could take the nodes to a higher minor.
func NeedsControlPlane(pool *infrav1.AWSManagedMachinePool, want Wanted, group *resource.Nodegroup) bool {
	_, owed := RecordedProgress(pool)
	return owed && group != nil && above(want.Minor, minorOf(group.Runs.Kubernetes))
}

// Owned reports whether a node group is the cluster's. As for Cluster API Provider AWS, the key is enough.
func Owned(group *resource.Nodegroup, cluster string) bool {
	_, ok := group.Tags[role.ClusterTag(cluster)]
	return ok
}

// Foreign returns the conflict if something under the pool's names is not the cluster's.
func (s Seen) Foreign(names Names, cluster string) error {
	const text = "%s %s exists without the tag %s=owned, so it is left alone; make a pool with another name, or add that tag to hand it over"
	switch {
	case s.Group != nil && !Owned(s.Group, cluster):
		return condition.Invalid("NameTaken", text, "node group", names.Nodegroup, role.ClusterTag(cluster))
	case s.Template != nil && !plan.Owned(s.Template.Tags, cluster):
		return condition.Invalid("NameTaken", text, "launch template", names.Template, plan.OwnedTag(cluster))
	}
	return nil
}

// Complete reports whether every instance of the node group was seen.
func (s Seen) Complete() bool {
	return s.Group != nil && len(s.Members) > 0 && len(s.Members) == len(s.Group.Groups)
}

func (s Seen) instances() (all []resource.Instance) {
	for _, members := range s.Members {
		all = append(all, members.Instances...)
	}
	return all
}

func (s Seen) count() (serving, all int32) {
	for _, instance := range s.instances() {
		if all++; instance.InService {
			serving++
		}
	}
	return serving, all
}

// ProviderIDs returns the list to report. Cluster API deletes the Node of each instance
// that leaves it, so after a partial read it stays as it is.
func (s Seen) ProviderIDs(current []string) []string {
	if !s.Complete() {
		return current
	}
	return plan.ProviderIDs(current, &resource.Group{Instances: s.instances()})
}

// Report fills in the status, but for the conditions.
func (s Seen) Report(pool *infrav1.AWSManagedMachinePool) {
	status := &pool.Status
	if s.Template != nil {
		status.LaunchTemplateID = s.Template.ID
	}
	if s.Group == nil {
		return
	}
	updating := s.Group.Status == resource.NodegroupUpdating
	status.Ready = Idle(s.Group) || updating
	if s.Complete() {
		_, status.Replicas = s.count()
	}

	// Cluster API Provider AWS, should it take over, moves the node group to this version.
	number := s.Group.Runs.TemplateVersion
	if progress, owed := RecordedProgress(pool); owed && progress.Attempt.Failed.IsZero() {
		number = cmp.Or(progress.Attempt.To.TemplateVersion, number)
	} else if reported, _ := strconv.ParseInt(status.LaunchTemplateVersion, 10, 64); updating && !owed {
		number = max(number, reported)
	}
	if number > 0 {
		status.LaunchTemplateVersion = strconv.FormatInt(number, 10)
	}
}

// Idle reports whether EKS would take an update.
func Idle(group *resource.Nodegroup) bool {
	return group.Status == resource.NodegroupActive || group.Status == resource.NodegroupDegraded
}

// Issues returns what EKS finds wrong with a node group, for a message.
func Issues(group *resource.Nodegroup) string {
	return cmp.Or(strings.Join(slices.Compact(slices.Clone(group.Issues)), "; "), "it gives no reason")
}
