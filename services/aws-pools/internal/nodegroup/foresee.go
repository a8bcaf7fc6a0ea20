package nodegroup

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// Outlook is all that follows from a change, until the node group is at rest again.
type Outlook struct {
	// NewVersion names the causes of a new template version, if there is one.
	NewVersion   []string
	TemplateTags bool
	// Parts names what changes in place.
	Parts []string
	// Updates is how many times the nodes are replaced.
	Updates int
	// Before and After are the node group.
	Before, After resource.Nodegroup
	// Held says what is left undone.
	Held []string
}

// mostPasses bounds a forecast. A minor takes two passes.
const mostPasses = 100

// Foresee plays [Next] against a node group that is as was asks, and an EKS that does as it is
// told. Both come from [Preview]. The control plane's versions, now and to come, may be unknown.
func Foresee(pool *infrav1.AWSManagedMachinePool, was, want Wanted, controlPlane, nextControlPlane string) (o Outlook) {
	pool = pool.DeepCopy()
	if pool.Annotations == nil {
		pool.Annotations = map[string]string{}
	}
	seen := settled(pool, was, controlPlane)
	if seen.ControlPlane = nextControlPlane; nextControlPlane == "" && want.Minor != nil {
		seen.ControlPlane = minorText(want.Minor)
	}
	group, clock := seen.Group, Clock{Now: time.Unix(1, 0)}
	o.Before = *group

	var step Step
	for range mostPasses {
		if step = Next(pool, want, seen, clock); !step.Calls() {
			break
		}
		maps.Copy(pool.Annotations, step.Before)
		maps.Copy(pool.Annotations, step.After)
		if t := seen.Template; len(step.NewVersion) > 0 {
			o.NewVersion = step.NewVersion
			t.Versions = append(t.Versions, resource.Version{Number: t.Latest().Number + 1, Description: step.Description, Data: want.Template.Data})
		}
		if !step.TemplateTags.Empty() {
			o.TemplateTags, seen.Template.Tags = true, want.Template.Tags
		}
		if roll := step.Roll; roll != nil {
			o.Updates++
			runs := roll.Attempt.To
			runs.Kubernetes = cmp.Or(runs.Kubernetes, group.Runs.Kubernetes)
			group.Runs, seen.Update = runs, &resource.NodegroupUpdate{Status: resource.UpdateSuccessful}
			pool.Annotations[ProgressAnnotation] = roll.Started("foreseen", clock.Now)
		} else if len(step.Configure) > 0 {
			scaling := *cmp.Or(step.Change.Scaling, &group.Scaling)
			o.Parts, group.NodegroupConfig = append(o.Parts, step.Configure...), want.Config
			group.Scaling = scaling
		}
		if !step.Tags.Empty() {
			o.Parts, group.Tags = append(o.Parts, "tags"), want.Tags
		}
		if slices.ContainsFunc(step.Members, func(m MembersStep) bool { return !m.Hooks.Empty() }) {
			o.Parts = append(o.Parts, "lifecycle hooks")
		}
		seen.Members = members(want)
	}
	o.After = *group
	for _, c := range step.Conditions {
		if c.Status == metav1.ConditionFalse || c.Reason == "ImagePinned" || c.Reason == "NoDowngrade" {
			o.Held = append(o.Held, c.Message)
		}
	}
	return o
}

// settled returns what AWS has for a pool that is as was asks, and fits the pool's records to that.
func settled(pool *infrav1.AWSManagedMachinePool, was Wanted, controlPlane string) Seen {
	group := &resource.Nodegroup{
		NodegroupBase: was.Base, NodegroupConfig: was.Config, Status: resource.NodegroupActive, RoleARN: pool.Spec.RoleName,
		Runs: resource.NodegroupVersion{Release: was.Release}, Tags: was.Tags, Groups: []string{was.Name},
	}
	var refused error
	if group.Scaling, refused = was.Sizes.Scaling(nil); refused != nil {
		group.Scaling.Desired = pool.Status.Replicas
	}

	// Nodes start at the control plane's minor, and never pass it.
	minor, ceiling := was.Minor, minorOf(controlPlane)
	if c := condition.Get(pool, NodesUpToDate); minor == nil || above(minor, ceiling) || c != nil && c.Reason == "NoDowngrade" {
		minor = ceiling
	}
	if minor != nil {
		group.Runs.Kubernetes = minorText(minor)
	}

	seen := Seen{Group: group, Members: members(was)}
	progress, owed := RecordedProgress(pool)
	delete(pool.Annotations, ProgressAnnotation)
	switch t, hash := was.Template, was.rollHash(); {
	case t != nil:
		seen.Template = plan.SettledTemplate(t.Tags, t.Data, hash)
		group.Runs.TemplateID, group.Runs.TemplateVersion = seen.Template.ID, 1
		// The recorded hash covers the bootstrap data, so it matches no preview's.
		if comparableHashes(pool.Annotations[plan.RolledAnnotation], hash) {
			pool.Annotations[plan.RolledAnnotation] = hash
		}
	case owed:
		if progress.From.Kubernetes != "" {
			group.Runs = cmp.Or(progress.Attempt.From, progress.From)
		}
		pool.Annotations[ProgressAnnotation] = encode(Progress{Hash: progress.Hash, From: progress.From})
	}
	return seen
}

func members(w Wanted) []Members {
	return []Members{{Name: w.Name, Hooks: w.Hooks, Group: &resource.Group{Tags: w.ExtraTags, Propagated: slices.Collect(maps.Keys(w.ExtraTags))}}}
}
