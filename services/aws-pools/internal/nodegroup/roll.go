package nodegroup

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// A roll is owed from when the inputs' hash differs from the rolled one until EKS shows
// nodes that are as wanted. Progress is stored before each call, and the call's token comes
// from it, so a crash neither loses an update nor repeats one. Progress also outlives a
// return to the old inputs, which the two hashes alone could not tell from no change.

const (
	// RetryPause follows a failed update, since each try drains nodes.
	RetryPause = 30 * time.Minute
	// settleTime is long enough for a bootstrap provider to follow an apply with its new Secret.
	// A shorter poll interval bounds it, as it does every other delay in following a change.
	settleTime = 10 * time.Second
	// readLag is how long a node group may take to show that its update has begun.
	readLag = time.Minute
)

// Roll is a version update to ask for.
type Roll struct {
	Progress
	Token string
}

// Target says in words where the roll takes the nodes.
func (r Roll) Target() string { return describe(r.Attempt.To) }

// owed returns the progress of the roll that is owed, as of the present inputs.
func (p *planner) owed() (Progress, bool) {
	rolled := p.pool.Annotations[plan.RolledAnnotation]
	progress, begun := RecordedProgress(p.pool)
	if p.hash == "" || !comparableHashes(rolled, p.hash) || !begun && rolled == p.hash {
		return Progress{}, false
	}
	if !begun {
		progress.From = p.seen.Group.Runs
	}
	if progress.Hash != p.hash {
		progress.Hash, progress.Since = p.hash, stamp(p.clock.Now)
	}
	return progress, true
}

func (p *planner) planRoll() {
	if p.hash == "" || p.templateMismatch() != nil {
		return
	}
	progress, owed := p.owed()
	if owed && !p.advance(&progress) {
		p.Before[ProgressAnnotation] = encode(progress)
		return
	}
	// On first sight too: the nodes are taken as they are.
	p.Before[plan.RolledAnnotation], p.Before[ProgressAnnotation] = p.hash, ""
	p.planRest()
}

// advance plans the next part of an owed roll, and reports whether none is left.
func (p *planner) advance(progress *Progress) (done bool) {
	group, rolled := p.seen.Group, p.pool.Annotations[plan.RolledAnnotation]
	if group.Status == resource.NodegroupCreateFailed {
		// EKS takes no update of such a node group.
		p.Discard = rolled != p.hash && p.settled(progress)
		return false
	}
	succeeded, wait := p.follow(progress)
	if wait {
		return false
	}
	if !Idle(group) {
		p.pending("the nodes are compared with the spec once node group %s is no longer %s", p.want.Name, group.Status)
		return false
	}
	reverted := rolled == p.hash && progress.From == group.Runs
	asked := rollAsked(rolled, p.hash) && !succeeded
	if reverted || !asked && len(p.behind()) == 0 {
		return true
	}
	if !p.settled(progress) {
		return false
	}

	to, ready := p.target()
	if !ready {
		return false
	}
	// An attempt with no ID may have reached EKS, so it is repeated as it was.
	if a := progress.Attempt; a.ID != "" || a.Hash != p.hash || a.To != to {
		progress.Attempt = Attempt{Hash: p.hash, From: group.Runs, To: to, Started: stamp(p.clock.Now)}
	}
	p.Roll = &Roll{Progress: *progress, Token: digest(group.ARN + encode(progress.Attempt))}
	p.Busy = true
	p.pending("the nodes are to move to %s", describe(to))
	return false
}

func (p *planner) pending(format string, args ...any) {
	p.add(condition.False(NodesUpToDate, "UpdatePending", format, args...))
}

// settled lets one apply that changes several objects cause one roll.
func (p *planner) settled(progress *Progress) bool {
	left := progress.Since.Add(min(settleTime, p.clock.Poll)).Sub(p.clock.Now)
	if left > 0 {
		p.Wake = left
		p.pending("the nodes are to be replaced once the changes have settled")
	}
	return left <= 0
}

// follow looks at the last attempt. It reports whether that took the nodes towards the
// present inputs, and whether the roll must wait for it.
func (p *planner) follow(progress *Progress) (succeeded, wait bool) {
	a, group := &progress.Attempt, p.seen.Group
	if a.Hash == "" {
		return false, false
	}
	current := a.Hash == p.hash
	if a.Failed.IsZero() {
		switch status := p.outcome(*a); status {
		case "":
			return false, false
		case resource.UpdateSuccessful:
			return current, false
		case resource.UpdateInProgress:
			p.Busy, p.updating = true, true
			c := condition.False(NodesUpToDate, "UpdateRunning", "EKS is moving the nodes to %s", describe(a.To))
			if a.ID != "" {
				c.Message += " in update " + a.ID
			}
			if !current {
				c.Message += "; it cannot be cancelled, so the newer change follows once it ends"
			}
			p.add(c)
			return false, true
		default:
			a.Failed, a.Why = stamp(p.clock.Now), "the nodes still run "+describe(group.Runs)
			if update := p.seen.Update; update != nil {
				a.Why = cmp.Or(strings.Join(update.Errors, "; "), status)
			}
		}
	}

	left := a.Failed.Add(RetryPause).Sub(p.clock.Now)
	if !current || left <= 0 {
		return false, false
	}
	p.Wake = left
	p.block(NodesUpToDate, condition.Invalid("UpdateFailed",
		"update %s to %s failed (%s); it is tried again after %d minutes, or at once if you correct the spec or change the annotation %s",
		a.ID, describe(a.To), a.Why, RetryPause/time.Minute, plan.RollAnnotation))
	return false, true
}

// outcome returns the state of an attempt, or "" if only asking again can tell.
func (p *planner) outcome(a Attempt) string {
	group, update := p.seen.Group, p.seen.Update
	arrived := reached(group.Runs, a.To)
	switch {
	case update != nil && update.Status != resource.UpdateSuccessful:
		return update.Status
	case update != nil && a.Hash != p.hash && p.clock.Now.Sub(a.Started) > readLag && Idle(group):
		return update.Status
	case group.Status == resource.NodegroupUpdating, update != nil && !arrived:
		return resource.UpdateInProgress
	case arrived && (a.ID != "" || group.Runs != a.From):
		return resource.UpdateSuccessful
	case a.ID == "":
		return ""
	}
	if left := a.Started.Add(readLag).Sub(p.clock.Now); left > 0 {
		p.Wake = left
		return resource.UpdateInProgress
	}
	return "Failed"
}

func reached(runs, to resource.NodegroupVersion) bool {
	if to.TemplateID != "" {
		return runs.TemplateID == to.TemplateID && runs.TemplateVersion == to.TemplateVersion
	}
	return runs.Kubernetes == to.Kubernetes && (to.Release == "" || runs.Release == to.Release)
}

// behind names what a roll would change about the nodes.
func (p *planner) behind() (differences []string) {
	if p.want.Template != nil {
		return p.templateDifferences()
	}
	runs := p.seen.Group.Runs
	if above(p.want.Minor, minorOf(runs.Kubernetes)) {
		differences = append(differences, "Kubernetes version")
	}
	if p.want.Release != "" && p.want.Release != runs.Release {
		differences = append(differences, "AMI version")
	}
	return differences
}

// target returns where the next update takes the nodes, or reports what it waits for.
func (p *planner) target() (to resource.NodegroupVersion, ready bool) {
	runs := p.seen.Group.Runs
	minor := minorOf(runs.Kubernetes)
	if above(p.want.Minor, minor) {
		// EKS's own images go up one minor at a time. Ours is whatever the template has.
		if minor = minor.WithMinor(minor.Minor() + 1); p.want.Template != nil {
			minor = p.want.Minor
		}
		if controlPlane := minorOf(p.seen.ControlPlane); controlPlane == nil || above(minor, controlPlane) {
			p.add(condition.False(NodesUpToDate, "WaitingForEKSControlPlane", "the nodes move to Kubernetes %s once the control plane runs it", minorText(minor)))
			return to, false
		}
		runs.Kubernetes = minorText(minor)
	}
	if p.want.Template != nil {
		if to, ready = p.wantedVersion(); !ready {
			p.pending("the nodes are to be replaced once the launch template has its new version")
		}
		return to, ready
	}

	// Without a version, EKS would take the control plane's.
	to.Kubernetes = runs.Kubernetes
	switch {
	case above(p.want.Minor, minor):
		// The release is for the last step.
	case p.releaseFits(to.Kubernetes):
		to.Release = p.want.Release
	case to.Kubernetes == p.seen.Group.Runs.Kubernetes:
		p.block(NodesUpToDate, condition.Invalid("BadAMIVersion",
			"spec.amiVersion is %s, and the nodes run Kubernetes %s; give a release of that version, or remove the field", p.want.Release, to.Kubernetes))
		return to, false
	}
	return to, true
}

// releaseFits relies on a release starting with its minor, as all but Bottlerocket's do.
func (p *planner) releaseFits(kubernetes string) bool {
	of := minorOf(p.want.Release)
	return of == nil || strings.HasPrefix(p.seen.Group.AMIType, "BOTTLEROCKET") || minorText(of) == kubernetes
}

// planRest is for a node group that is owed no roll.
func (p *planner) planRest() {
	runs, differences := p.seen.Group.Runs, p.behind()
	minor, lt := minorOf(runs.Kubernetes), p.pool.Spec.AWSLaunchTemplate
	var c metav1.Condition
	switch {
	case len(differences) > 0:
		c = condition.True(NodesUpToDate, "KeptWithDifferences",
			"the nodes were kept as they were found, though they differ in %s; change the annotation %s to replace them", strings.Join(differences, ", "), plan.RollAnnotation)
	case lt != nil && lt.AMI.ID != "" && above(p.want.Minor, minor):
		c = condition.True(NodesUpToDate, "ImagePinned",
			"EKS has the nodes at Kubernetes %s and the MachinePool asks for %s, but spec.awsLaunchTemplate.ami.id pins %s; change it to an image of that version",
			runs.Kubernetes, minorText(p.want.Minor), lt.AMI.ID)
	case lt == nil && above(minor, p.want.Minor):
		c = condition.True(NodesUpToDate, "NoDowngrade",
			"the nodes run Kubernetes %s, and EKS cannot take them down to the MachinePool's %s", runs.Kubernetes, minorText(p.want.Minor))
	default:
		c = condition.True(NodesUpToDate, "UpToDate", "")
	}
	p.add(c)
	if lt != nil && len(differences) == 0 {
		p.tendTemplate()
	}
}
