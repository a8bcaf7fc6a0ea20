package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// Annotations on a pool.
const (
	// RollAnnotation is changed by users, to any new value, to have the instances replaced.
	RollAnnotation = "quintet.dev/roll"
	// RolledAnnotation holds the roll hash that the instances have, or are being moved to.
	RolledAnnotation = "quintet.dev/rolled"
	// LastAppliedTagsAnnotation holds the extra tags as JSON. Cluster API Provider AWS
	// replaces every instance if it is wrong, which matters to users who switch back.
	LastAppliedTagsAnnotation = "sigs.k8s.io/cluster-api-provider-aws-last-applied-tags"
)

// The conditions that Ready sums up.
const (
	LaunchTemplateReady = "LaunchTemplateReady"
	ASGReady            = "ASGReady"
	InstancesReplaced   = "PostLaunchTemplateUpdateOperationSuccess"
)

// Seen is what AWS has under the pool's name.
type Seen struct {
	Template *resource.Template
	Group    *resource.Group
	// Refreshes are newest first. They need be read only if [NeedsRefreshes].
	Refreshes []resource.Refresh
	// Hooks need be read only if [NeedsHooks], and Objects only from [Buckets].
	Hooks   []resource.Hook
	Objects []resource.Object
	// LaunchFailure is why the last launch failed, if it did. It need be read only if [Short].
	LaunchFailure string
	Now           time.Time
}

// Foreign returns the conflict if something under the pool's name is not the cluster's.
func (s Seen) Foreign(name, cluster string) error {
	kind := ""
	switch {
	case s.Group != nil && !Owned(s.Group.Tags, cluster):
		kind = "Auto Scaling group"
	case s.Template != nil && !Owned(s.Template.Tags, cluster):
		kind = "launch template"
	default:
		return nil
	}
	return condition.Invalid("NameTaken",
		"%s %s exists without the tag %s=owned, so it is left alone; give the pool another name, or add that tag to hand it over", kind, name, OwnedTag(cluster))
}

// Step is what to do now, in the order of its fields. Stopping after any part is safe.
type Step struct {
	// SaveFirst has the conditions stored before all else. Once the roll hash is stored,
	// only a condition remembers what adoption found, or that there is a refresh to follow.
	SaveFirst bool
	// Before are annotations to store before any call.
	Before map[string]string

	// PutObject comes before the version that points to it.
	PutObject bool

	CreateTemplate bool
	// NewVersion names the causes of a new version, if one is due.
	NewVersion []string
	// Description and Token go with the new template or version.
	Description, Token string
	TemplateTags       resource.TagChange

	CreateGroup bool
	// UpdateGroup names the settings that differ.
	UpdateGroup     []string
	Suspend, Resume []string
	GroupTags       resource.TagChange
	// Hooks come before a refresh, so that they hold the instances that it replaces.
	Hooks resource.HookChange

	CancelRefresh, StartRefresh bool
	// After are annotations to store once the calls above have succeeded.
	After map[string]string

	// Prune and DeleteObjects come last, so that their failure holds up nothing.
	Prune         []int64
	DeleteObjects []resource.Object

	// Conditions describe what was seen, not the outcome of the step.
	Conditions []metav1.Condition
	// Problem is for a person to cure. It does not stop the step.
	Problem error
	// Busy says that AWS is at work, so the next look should come soon.
	Busy bool
	// WakeAfter is the time until something must be renewed, if anything must.
	WakeAfter time.Duration
}

// Calls reports whether the step changes anything in AWS.
func (s Step) Calls() bool {
	return s.templateCalls() || s.groupCalls() || s.CancelRefresh || s.StartRefresh ||
		s.PutObject || !s.Hooks.Empty() || len(s.Prune)+len(s.DeleteObjects) > 0
}

// Recorded reports whether a pool with these annotations has all that the step would store.
func (s Step) Recorded(annotations map[string]string) bool {
	for _, records := range []map[string]string{s.Before, s.After} {
		for key, value := range records {
			if annotations[key] != value {
				return false
			}
		}
	}
	return true
}

func (s Step) templateCalls() bool {
	return s.CreateTemplate || len(s.NewVersion) > 0 || !s.TemplateTags.Empty()
}

func (s Step) groupCalls() bool {
	return s.CreateGroup || len(s.UpdateGroup)+len(s.Suspend)+len(s.Resume) > 0 || !s.GroupTags.Empty()
}

// Next returns the step from what was seen, which must be the cluster's, towards what is wanted.
func Next(pool *infrav1.AWSMachinePool, want Wanted, seen Seen) Step {
	step := Step{Before: map[string]string{}, After: map[string]string{}, Problem: want.GroupProblem}
	if seen.Group != nil && seen.Group.Status != "" {
		return Step{Busy: true, Conditions: []metav1.Condition{condition.False(ASGReady, "ASGDeletionInProgress",
			"someone deleted Auto Scaling group %s; it will be made again once it is gone", want.Name)}}
	}
	if seen.Group == nil && want.GroupProblem != nil {
		return Step{Problem: want.GroupProblem, Conditions: []metav1.Condition{condition.AsProblem(want.GroupProblem).Condition(ASGReady)}}
	}

	if hash := unrecordedRoll(pool, want, seen); hash != "" {
		pool = pool.DeepCopy()
		pool.Annotations[RolledAnnotation], step.Before[RolledAnnotation] = hash, hash
	}
	lastApplied := RecordTags(pool.Annotations, want.ExtraTags, step.Before, step.After)
	if seen.Group == nil && seen.Template == nil && len(lastApplied) == 0 {
		// No tag is to be removed, so one write can store the whole record.
		maps.Copy(step.Before, step.After)
	}
	owed := rollOwed(pool, want, seen)
	step.planTemplate(want, seen, lastApplied, owed)
	step.planObjects(pool, want, seen)
	step.planGroup(want, seen, lastApplied)
	step.planHooks(pool, want, seen)
	step.planRoll(pool, want, seen, owed)
	step.Busy = step.Busy || step.Calls()
	return step
}

func (s *Step) planTemplate(want Wanted, seen Seen, lastApplied map[string]string, owed bool) {
	have := seen.Template
	s.Description = Description(want.RollHash)
	if have == nil {
		s.CreateTemplate = true
		s.add(condition.False(LaunchTemplateReady, "LaunchTemplateNotFound", "launch template %s is being made", want.Name))
		return
	}

	latest := have.Latest()
	if want.Stored != nil {
		s.NewVersion = s.stubCauses(want, seen)
	} else {
		s.NewVersion = VersionCauses(have, want.Template, s.Description)
	}
	// The version's time tells a later pass whether the refresh was already started.
	if owed && len(s.NewVersion) == 0 && latest.Description != s.Description {
		s.NewVersion = []string{"a roll is owed"}
	}
	s.TemplateTags = TagChange(have.Tags, want.Tags, lastApplied)

	if len(s.NewVersion) > 0 {
		s.Token = VersionToken(have, s.Description, want.Template)
	} else {
		s.Prune = prunable(have, want.RollHash, owed)
	}
	if s.templateCalls() {
		s.add(condition.False(LaunchTemplateReady, "LaunchTemplateUpdating", "launch template %s is being updated: %s",
			want.Name, cmp.Or(strings.Join(s.NewVersion, ", "), "tags")))
		return
	}
	s.add(condition.True(LaunchTemplateReady, "UpToDate", ""))
}

// prunable keeps the default version, the newest two, and the two that date an owed roll.
// Without the earlier of those, a return to old content would seem to date from its first use.
func prunable(template *resource.Template, hash string, owed bool) []int64 {
	if !owed {
		return Prunable(template)
	}
	from, to := lastMove(template, hash)
	return Prunable(template, from.Number, to.Number)
}

func (s *Step) planGroup(want Wanted, seen Seen, lastApplied map[string]string) {
	have := seen.Group
	if have == nil {
		s.CreateGroup, s.Suspend = true, want.Suspended
		s.add(condition.False(ASGReady, "ASGNotFound", "Auto Scaling group %s is being made", want.Name))
		return
	}

	s.Suspend, s.Resume = processChanges(have.Suspended, want.Suspended)
	s.GroupTags = TagChange(have.Tags, want.Tags, lastApplied)
	if want.GroupProblem != nil {
		s.add(condition.AsProblem(want.GroupProblem).Condition(ASGReady))
		return
	}
	templateID := "(new)"
	if seen.Template != nil {
		templateID = seen.Template.ID
	}
	s.UpdateGroup = groupChanges(have, want.Group, templateID)
	if s.groupCalls() {
		s.add(condition.False(ASGReady, "ASGUpdating", "Auto Scaling group %s is being updated: %s",
			want.Name, cmp.Or(strings.Join(s.UpdateGroup, ", "), "tags or suspended processes")))
		return
	}

	serving := 0
	for _, instance := range have.Instances {
		if instance.InService {
			serving++
		}
	}
	desired := int(*cmp.Or(have.Desired, new(int32)))
	// Auto Scaling goes on trying, at its own slow pace.
	if Short(have) && seen.LaunchFailure != "" {
		s.add(condition.False(ASGReady, "InstanceLaunchFailed", "%d of %d instances are in service, and AWS cannot launch more: %s", serving, desired, seen.LaunchFailure))
		return
	}
	s.Busy = serving != desired || serving != len(have.Instances)
	s.add(condition.True(ASGReady, "UpToDate", "%d of %d instances are in service", serving, desired))
}

// Short reports whether a group has fewer instances than it wants.
func Short(group *resource.Group) bool {
	return group != nil && group.Desired != nil && len(group.Instances) < int(*group.Desired)
}

func (s *Step) planHooks(pool *infrav1.AWSMachinePool, want Wanted, seen Seen) {
	// The wanted hooks are then unknown, which must not read as none.
	if want.GroupProblem != nil {
		return
	}
	change := NextHooks(pool.Annotations, want.Hooks, seen.Hooks, s.Before, s.After)
	// A new group is made with its hooks, or its first instances would pass them by.
	if seen.Group != nil {
		s.Hooks = change
	}
	switch {
	case !change.Empty():
		s.add(condition.False(LifecycleHookReady, "LifecycleHookUpdating", "the lifecycle hooks of Auto Scaling group %s are being updated", want.Name))
	case len(want.Hooks) > 0:
		s.add(condition.True(LifecycleHookReady, "UpToDate", ""))
	}
}

func (s *Step) add(c metav1.Condition) { s.Conditions = append(s.Conditions, c) }

// ProviderIDs returns the ID of every instance, whatever its state: Cluster API
// deletes the Node of one that is left out. If current has the same, it is returned.
func ProviderIDs(current []string, group *resource.Group) []string {
	var ids []string
	for _, instance := range group.Instances {
		ids = append(ids, instance.ProviderID())
	}
	if ids = set(ids); slices.Equal(ids, slices.Sorted(slices.Values(current))) {
		return current
	}
	return ids
}

// SawGroup reports whether the pool's group was ever seen, by us or by Cluster API Provider AWS.
func SawGroup(pool *infrav1.AWSMachinePool) bool { return pool.Spec.ProviderID != "" }
