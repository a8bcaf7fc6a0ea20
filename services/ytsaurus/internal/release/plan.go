package release

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/shared/condition"
)

// The values of status.releaseStatus, in order.
const (
	CreatingUserSecret     ytv1.ReleasePhase = "CreatingUserSecret"
	CreatingUser           ytv1.ReleasePhase = "CreatingUser"
	UploadingIntoCypress   ytv1.ReleasePhase = "UploadingIntoCypress"
	CreatingChPublicClique ytv1.ReleasePhase = "CreatingChPublicClique"
	Finished               ytv1.ReleasePhase = "Finished"
)

// ConditionRequested has, as its message, what the jobs' conditions are about. It is in
// the status with them, so that one write starts a new release or none does.
const ConditionRequested = "ReleaseRequested"

// Observed is a release's children, and its cluster.
type Observed struct {
	plan.Observed
	// Cluster is nil if there is none of that name.
	Cluster        *ytv1.Ytsaurus
	ClusterRecords map[string]*appsv1.ControllerRevision
}

// Plan is one pass's work on a release.
type Plan struct {
	plan.Step
	// Risky and RetryAfter are as in [plan.Plan].
	Risky      bool
	RetryAfter time.Duration
	// Phase is the release's once the step is done.
	Phase ytv1.ReleasePhase
	// Blocker is a [condition.Problem]. Without one the release is ready, as Summary says.
	Blocker error
	Summary string
}

// Next plans one pass on a Chyt or a Spyt.
func Next(object Object, seen Observed, domain string) Plan {
	r := releaseOf(object)
	next := Plan{Phase: r.status.ReleaseStatus}
	if next.Blocker = r.check(); next.Blocker != nil {
		return next
	}
	if seen.Cluster == nil || seen.Cluster.DeletionTimestamp != nil {
		next.Blocker = r.clusterMissing()
		return next
	}
	c := layout.Cluster{Ytsaurus: seen.Cluster, Domain: domain}
	part := r.describe(c)
	next.Summary = "released into " + r.request()
	if r.wantsClique && c.Spec.Strawberry == nil {
		next.Summary += "; spec.createPublicClique has no effect until the Ytsaurus has spec.strawberry"
	}

	if r.record(part, seen, &next) {
		return next
	}
	// The clique is made once: its job would undo the options that users have set since.
	part.Then = slices.DeleteFunc(part.Then, func(task component.Task) bool {
		job, _ := task.(component.Job)
		return job.Name == component.PublicCliqueJob && r.done(part, job)
	})
	// A finished release has no more use for its Jobs, which users and TTLs clear away.
	if next.Phase == Finished && !slices.ContainsFunc(part.Jobs(), func(job component.Job) bool { return !r.done(part, job) }) {
		return next
	}
	if r.image == "" {
		next.Blocker = condition.Invalid("InvalidSpec", "spec.image is empty; name the image to release")
		return next
	}
	if state := c.Status.State; state != ytv1.ClusterStateRunning && state != ytv1.ClusterStateUpdateBlocked {
		next.Blocker = condition.Waiting("YtsaurusNotRunning", "Ytsaurus %s is %s; the release goes on once it is Running or UpdateBlocked",
			c.Name, cmp.Or(state, ytv1.ClusterStateCreated))
		return next
	}
	target, err := plan.RunningTarget(c, seen.ClusterRecords)
	if err != nil {
		next.Blocker = condition.Waiting("YtsaurusNotRunning", "Ytsaurus %s: %v", c.Name, err)
		return next
	}

	progress := plan.Standalone(object, part, target, seen.Observed)
	progress.Step.Conditions = append(next.Conditions, progress.Step.Conditions...)
	next.Step, next.Risky, next.RetryAfter, next.Phase = progress.Step, progress.Risky, progress.RetryAfter, phaseOf(progress)
	if !progress.Done {
		next.Blocker = condition.Waiting(string(next.Phase), "%s", progress.Message)
	}
	return next
}

// record keeps [ConditionRequested]. It reports whether the pass is to do nothing else,
// as when the jobs' conditions change with it.
func (r release) record(part component.Component, seen Observed, next *Plan) (only bool) {
	next.Conditions = append(next.Conditions, condition.True(ConditionRequested, "Requested", "%s", r.request()))
	stored, jobs := condition.Get(r, ConditionRequested), part.Jobs()
	changed := stored != nil && stored.Message != r.request()
	if stored == nil {
		// All that ytsaurus-k8s-operator leaves to tell what it uploaded is the Job.
		upload := jobs[1]
		live := seen.Jobs[part.JobName(upload)]
		changed = live != nil && upload.Image != "" && live.Spec.Template.Spec.Containers[0].Image != upload.Image
	}

	switch {
	case changed:
		moved := stored != nil && !strings.HasPrefix(stored.Message, r.destination())
		for _, job := range jobs {
			if job.Name != component.PublicCliqueJob || moved {
				next.Forget = append(next.Forget, plan.JobCondition(part, job))
			}
		}
		next.Phase, next.Blocker = CreatingUser, condition.Waiting(string(CreatingUser), "the spec has changed, so the release starts again")
		return true
	case stored == nil && next.Phase == Finished:
		// That operator's word is enough, since it never looked at a finished release again.
		for _, job := range jobs {
			if !r.done(part, job) {
				next.Conditions = append(next.Conditions, condition.True(plan.JobCondition(part, job), job.Reason, "the release had finished when it was adopted"))
			}
		}
		return true
	}
	return false
}

func (r release) done(part component.Component, job component.Job) bool {
	return condition.IsTrue(r, plan.JobCondition(part, job))
}

func phaseOf(progress plan.Progress) ytv1.ReleasePhase {
	switch {
	case progress.Done:
		return Finished
	case progress.Job == "":
		return CreatingUserSecret
	case progress.Job == component.ReleaseUserJob:
		return CreatingUser
	case progress.Job == component.PublicCliqueJob:
		return CreatingChPublicClique
	}
	return UploadingIntoCypress
}
