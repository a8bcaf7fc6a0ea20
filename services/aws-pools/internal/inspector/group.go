package inspector

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/inspect"
)

func (s *setting) wantedGroup() (plan.Wanted, error) {
	want, _, err := plan.Preview(plan.Inputs{
		Pool: s.pool.(*infrav1.AWSMachinePool), MachinePool: s.machinePool, Parent: s.parent, Bootstrap: plan.Bootstrap{SecretName: s.secret},
	})
	return want, err
}

// group plans for an AWSMachinePool.
func (f *forecast) group(pool *infrav1.AWSMachinePool) {
	want, err := f.now.wantedGroup()
	if f.hold(err) {
		return
	}
	if f.was == nil || !made(f.was.pool) {
		if !f.hold(want.GroupProblem) {
			f.newGroup(pool, want)
		}
		return
	}
	was, err := f.was.wantedGroup()
	if err != nil {
		f.warn(unknownStart)
		was = want
	}
	size := pool.Status.Replicas
	if was.GroupProblem != nil {
		// The group kept what it had, of which only the size is recorded.
		was.Group.Subnets, was.Hooks = want.Group.Subnets, want.Hooks
	}
	if want.Group.Desired != nil && (was.Group.Desired == nil || f.was.paused() != nil) {
		was.Group.Desired = &size
	}
	step, outdated := plan.Foresee(pool, was, want)
	next := size
	if f.hold(want.GroupProblem) {
		want.Group, want.Hooks = was.Group, was.Hooks
	} else {
		size = ptr.Deref(was.Group.Desired, size)
		next = min(max(ptr.Deref(want.Group.Desired, size), want.Group.MinSize), want.Group.MaxSize)
	}

	region := f.now.parent.Spec.Region
	if want.Stored != nil && (was.Stored == nil || was.Stored.Bucket != want.Stored.Bucket || f.was.secret != f.now.secret) {
		f.newObject(want.Stored)
	}
	f.template(want.Name, was.ShownTemplate(region), want.ShownTemplate(region), step.NewVersion, !step.TemplateTags.Empty())

	parts := step.UpdateGroup
	for _, part := range []struct {
		name    string
		changes bool
	}{{"suspended processes", len(step.Suspend)+len(step.Resume) > 0}, {"tags", !step.GroupTags.Empty()}, {"lifecycle hooks", !step.Hooks.Empty()}} {
		if part.changes {
			parts = append(parts, part.name)
		}
	}
	action, replacing, kept := inspect.Update, "", min(pool.Status.Replicas, next)
	switch {
	case !outdated || kept == 0:
	case want.Refresh == nil:
		f.warn("leaves %s on the old template, since spec.refreshPreferences.disable is set", instances(kept))
	default:
		action, replacing = inspect.Restart, "replaces "+instances(kept)+" in an instance refresh"
	}
	if len(parts) == 0 && replacing == "" {
		return
	}
	machines := ""
	if pool.Status.InfrastructureMachineKind != "" && (replacing != "" || size != next) {
		machines = "their Machines come and go with them"
	}
	change(f, action, inAWS("AutoScalingGroup", want.Name), new(was.ShownGroup(region)), new(want.ShownGroup(region)), replacing, resizing(size, next), machines, changing(parts))
}

func (f *forecast) newGroup(pool *infrav1.AWSMachinePool, want plan.Wanted) {
	region := f.now.parent.Spec.Region
	if want.Stored != nil {
		f.newObject(want.Stored)
	}
	if f.was == nil || pool.Status.LaunchTemplateID == "" {
		change(f, inspect.Create, inAWS("LaunchTemplate", want.Name), nil, new(want.ShownTemplate(region)))
	}
	change(f, inspect.Create, inAWS("AutoScalingGroup", want.Name), nil, new(want.ShownGroup(region)), resizing(0, ptr.Deref(want.Group.Desired, want.Group.MinSize)))
	f.warn(notAsked, "AWS")
}

const (
	notAsked     = "%s was not asked; what it already has under these names is adopted, or refused if it is not the cluster's"
	unknownStart = "the stored spec was refused, so it does not say what exists, and changes may be missing here"
)

func (f *forecast) newObject(stored *plan.Stored) {
	change(f, inspect.Create, inAWS("S3Object", stored.Key), nil, new(stored.Shown(f.now.parent.Spec.Region)), "if the bootstrap Secret's format is ignition")
}

// template adds the change to a launch template, if it gets a version for these causes, or other tags.
func (f *forecast) template(name string, before, after plan.ShownTemplate, causes []string, retagged bool) {
	if len(causes) == 0 && !retagged {
		return
	}
	note := "changes tags"
	if len(causes) > 0 {
		note = "adds a version"
		if !reflect.DeepEqual(before, after) {
			note += ", for its " + strings.Join(causes, ", ")
		}
	}
	change(f, inspect.Update, inAWS("LaunchTemplate", name), &before, &after, note)
	if slices.Contains(causes, "image") && strings.HasPrefix(after.Data.ImageID, "<") {
		f.warn("AWS was not asked for the image; the plan takes the lookup to find another one")
	}
}
