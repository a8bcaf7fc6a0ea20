package nodegroup

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// The conditions that Ready sums up, beside those of the template and the hooks.
const (
	RoleReady      = "IAMNodegroupRolesReady"
	NodegroupReady = "EKSNodegroupReady"
	NodesUpToDate  = "EKSNodegroupUpToDate"
)

// Step is what to do now, in the order of its fields. Stopping after any part is safe.
type Step struct {
	// Before are annotations to store before any call. An empty value removes one.
	Before map[string]string

	CreateTemplate bool
	// NewVersion names the causes of a new template version, if one is due.
	NewVersion []string
	// Description goes with the new template or version, and VersionToken with the latter.
	Description, VersionToken string
	TemplateTags              resource.TagChange

	// EKS takes one change at a time, so only the first of the next four is made. If EKS refuses
	// a Roll, Configure takes its turn: a wrong AMI version must not stop the scaling.
	Create *Creation
	// Discard deletes a node group whose creation failed, so that it can be made anew.
	Discard bool
	Roll    *Roll
	// Configure names the parts of Change.
	Configure []string
	Change    resource.NodegroupChange

	Tags    resource.TagChange
	Members []MembersStep
	// After are annotations to store once the calls above have succeeded.
	After map[string]string

	// Prune comes last, so that its failure holds up nothing.
	Prune []int64

	// Conditions describe what was seen, not the outcome of the step.
	Conditions []metav1.Condition
	// Problem is for a person to cure. It does not stop the step.
	Problem error
	// Busy says that AWS is at work, and Wake, unless zero, when a pause will be over.
	Busy bool
	Wake time.Duration
}

// Creation is what a new node group needs beside [Wanted].
type Creation struct {
	Config  resource.NodegroupConfig
	Version resource.NodegroupVersion
}

// MembersStep is what to do to one of the node group's Auto Scaling groups.
type MembersStep struct {
	Name  string
	Tags  resource.TagChange
	Hooks resource.HookChange
}

// ChangesNodegroup reports whether the step sets EKS to work.
func (s Step) ChangesNodegroup() bool {
	return s.Create != nil || s.Discard || s.Roll != nil || len(s.Configure) > 0
}

// Calls reports whether the step changes anything in AWS.
func (s Step) Calls() bool {
	return s.templateCalls() || s.ChangesNodegroup() || !s.Tags.Empty() || len(s.Members)+len(s.Prune) > 0
}

func (s Step) templateCalls() bool {
	return s.CreateTemplate || len(s.NewVersion) > 0 || !s.TemplateTags.Empty()
}

// Clock is the time of a pass.
type Clock struct {
	Now time.Time
	// Poll is the time between looks at AWS.
	Poll time.Duration
}

// planner builds a step.
type planner struct {
	Step

	pool  *infrav1.AWSManagedMachinePool
	want  Wanted
	seen  Seen
	clock Clock
	// hash is empty while the template's content is unknown.
	hash string
	// updating is set if an update runs, which the node group's state may not show yet.
	updating bool
}

// Next returns the step from what was seen, which must be the cluster's, towards what is wanted.
func Next(pool *infrav1.AWSManagedMachinePool, want Wanted, seen Seen, clock Clock) Step {
	p := &planner{Step: Step{Before: map[string]string{}, After: map[string]string{}}, pool: pool, want: want, seen: seen, clock: clock}
	if group := seen.Group; group != nil && (group.Status == resource.NodegroupDeleting || group.Status == resource.NodegroupDeleteFailed) {
		p.planDeleted()
		return p.Step
	}
	if want.Template == nil || want.Template.Problem == nil {
		p.hash = want.rollHash()
		p.Description = plan.Description(p.hash)
	}

	if seen.Group == nil {
		p.planCreation()
	} else {
		p.planRoll()
		p.planConfig()
	}
	p.planTags()
	p.planMembers()
	p.reportTemplate()
	order := []string{plan.LaunchTemplateReady, NodegroupReady, NodesUpToDate, plan.LifecycleHookReady}
	slices.SortFunc(p.Conditions, func(a, b metav1.Condition) int { return slices.Index(order, a.Type) - slices.Index(order, b.Type) })
	return p.Step
}

func (p *planner) add(c metav1.Condition) { p.Conditions = append(p.Conditions, c) }

// block reports a problem in a condition. The first that needs a person is the step's.
func (p *planner) block(conditionType string, err error) {
	problem := condition.AsProblem(err)
	if problem == nil {
		problem = &condition.Problem{Reason: "LaunchTemplateReconcileFailed", Message: err.Error()}
	}
	p.add(problem.Condition(conditionType))
	if problem.Stalled && p.Problem == nil {
		p.Problem = err
	}
}

func (p *planner) planDeleted() {
	if p.seen.Group.Status == resource.NodegroupDeleteFailed {
		p.block(NodegroupReady, condition.Invalid("DeleteFailed",
			"EKS failed to delete node group %s (%s); cure that and delete it again, and it will be made anew", p.want.Name, Issues(p.seen.Group)))
		return
	}
	p.Busy = true
	p.add(condition.False(NodegroupReady, "Deleting", "EKS is deleting node group %s; it will be made again once it is gone", p.want.Name))
}

func (p *planner) planCreation() {
	creation := &Creation{Config: p.want.Config, Version: resource.NodegroupVersion{Release: p.want.Release}}
	var sizeProblem error
	creation.Config.Scaling, sizeProblem = p.want.Sizes.Scaling(nil)
	if problem := cmp.Or(p.want.BaseProblem, sizeProblem); problem != nil {
		p.block(NodegroupReady, problem)
		return
	}
	if p.hash == "" {
		p.add(condition.False(NodegroupReady, "WaitingForLaunchTemplate", "node group %s needs its launch template first", p.want.Name))
		return
	}

	// A roll counts as owed until EKS shows what the node group runs: it starts at the
	// control plane's version, which may be below the MachinePool's.
	if progress, _ := RecordedProgress(p.pool); progress != (Progress{Hash: p.hash, Since: progress.Since}) {
		p.Before[ProgressAnnotation] = encode(Progress{Hash: p.hash, Since: stamp(p.clock.Now)})
	}
	p.Before[plan.RolledAnnotation] = p.hash
	p.Busy = true
	p.add(condition.False(NodegroupReady, "Creating", "EKS is making node group %s", p.want.Name))
	switch {
	case p.want.Template == nil:
		p.Create = creation
	case p.seen.Template == nil:
		p.CreateTemplate = true
	default:
		var ready bool
		if creation.Version, ready = p.wantedVersion(); ready {
			p.Create = creation
		}
	}
}

// planConfig comes after planRoll, which finds out whether an update runs.
func (p *planner) planConfig() {
	group, want := p.seen.Group, p.want.Config
	var sizeProblem error
	if want.Scaling, sizeProblem = p.want.Sizes.Scaling(&group.Scaling); sizeProblem != nil {
		want.Scaling = group.Scaling
	}
	change, parts := configChange(group.NodegroupConfig, want, p.want.Sizes.External)
	if Idle(group) && !p.updating {
		p.Change, p.Configure = change, parts
	}

	serving, all := p.seen.count()
	p.Busy = p.Busy || group.Status == resource.NodegroupCreating || group.Status == resource.NodegroupUpdating ||
		Idle(group) && (!p.seen.Complete() || serving != group.Scaling.Desired || serving != all)
	switch {
	case group.Status == resource.NodegroupCreating:
		p.add(condition.False(NodegroupReady, "Creating", "EKS is making node group %s", p.want.Name))
	case group.Status == resource.NodegroupCreateFailed:
		p.reportFailedCreation()
	case sizeProblem != nil:
		p.block(NodegroupReady, sizeProblem)
	case group.Status == resource.NodegroupDegraded || len(group.Issues) > 0:
		p.add(condition.False(NodegroupReady, "Degraded", "EKS finds node group %s unhealthy: %s", p.want.Name, Issues(group)))
	case len(p.Configure) > 0:
		p.add(condition.False(NodegroupReady, "Updating", "node group %s is being updated: %s", p.want.Name, strings.Join(parts, ", ")))
	case len(parts) > 0:
		p.add(condition.False(NodegroupReady, "Updating", "node group %s gets its new %s once EKS has finished the present update%s",
			p.want.Name, strings.Join(parts, ", "), p.updateName()))
	case !Idle(group) && !p.updating:
		p.add(condition.False(NodegroupReady, "Updating", "EKS is updating node group %s", p.want.Name))
	case !p.seen.Complete():
		p.add(condition.False(NodegroupReady, "WaitingForAWS", "AWS does not yet show the Auto Scaling group of node group %s", p.want.Name))
	default:
		p.reportHealthy(serving)
	}
}

func (p *planner) updateName() string {
	if progress, _ := RecordedProgress(p.pool); p.updating && progress.Attempt.ID != "" {
		return " " + progress.Attempt.ID
	}
	return ""
}

func (p *planner) reportFailedCreation() {
	if _, owed := p.owed(); owed && p.hash != p.pool.Annotations[plan.RolledAnnotation] {
		p.add(condition.False(NodegroupReady, "Creating", "EKS failed to make node group %s; it will be made again with the changed inputs", p.want.Name))
		return
	}
	p.block(NodegroupReady, condition.Invalid("CreateFailed",
		"EKS failed to make node group %s (%s); correct the launch template or bootstrap data, or cure the cause and change the annotation %s, and it will be made again",
		p.want.Name, Issues(p.seen.Group), plan.RollAnnotation))
}

func (p *planner) reportHealthy(serving int32) {
	c := condition.True(NodegroupReady, "UpToDate", "%d of %d instances are in service", serving, p.seen.Group.Scaling.Desired)
	if fields := fixedDifferences(p.pool.Spec, p.want.Base, p.seen.Group); len(fields) > 0 {
		c.Reason = "FixedSettingsDiffer"
		c.Message += "; the node group differs in " + strings.Join(fields, ", ") + ", which only a new pool can change"
	}
	p.add(c)
}

func (p *planner) planTags() {
	lastApplied := plan.RecordTags(p.pool.Annotations, p.want.ExtraTags, p.Before, p.After)
	if p.want.Template != nil && p.seen.Template != nil {
		p.TemplateTags = plan.TagChange(p.seen.Template.Tags, p.want.Template.Tags, lastApplied)
	}
	if p.seen.Group != nil {
		p.Tags = plan.TagChange(p.seen.Group.Tags, p.want.Tags, lastApplied)
	}
	// A group that the read missed may still have a tag that is to go.
	if p.seen.Group != nil && len(p.seen.Members) < len(p.seen.Group.Groups) {
		delete(p.After, plan.LastAppliedTagsAnnotation)
	}
	for _, members := range p.seen.Members {
		have := maps.Clone(members.Tags)
		for key := range p.want.ExtraTags {
			// A tag that does not reach the instances is set again.
			if !slices.Contains(members.Propagated, key) {
				delete(have, key)
			}
		}
		p.Members = append(p.Members, MembersStep{Name: members.Name, Tags: plan.TagChange(have, p.want.ExtraTags, lastApplied)})
	}
}

// planMembers adds the hooks to what planTags began.
func (p *planner) planMembers() {
	switch {
	case p.want.HookProblem != nil:
		p.block(plan.LifecycleHookReady, p.want.HookProblem)
	case !plan.NeedsHooks(p.pool.Annotations, p.want.Hooks):
	case !p.seen.Complete():
		p.add(condition.False(plan.LifecycleHookReady, "WaitingForAWS", "the hooks need the node group's Auto Scaling group"))
	default:
		c := condition.True(plan.LifecycleHookReady, "UpToDate", "")
		for i := range p.Members {
			m := &p.Members[i]
			if m.Hooks = plan.NextHooks(p.pool.Annotations, p.want.Hooks, p.seen.Members[i].Hooks, p.Before, p.After); !m.Hooks.Empty() {
				c = condition.False(plan.LifecycleHookReady, "Updating", "the hooks of Auto Scaling group %s are being updated", m.Name)
			}
		}
		p.add(c)
	}
	p.Members = slices.DeleteFunc(p.Members, func(m MembersStep) bool { return m.Tags.Empty() && m.Hooks.Empty() })
}
