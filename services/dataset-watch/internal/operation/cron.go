package operation

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// annotationHeldAt, on a CronJob that Fluid made, is the operation's generation at adoption.
const annotationHeldAt = "quintet.dev/held-at"

// schedule plans for a Cron operation. While something holds it back its CronJobs stay as
// they are, and their next Jobs stay suspended.
func (s *Observed) schedule(p *Plan) {
	made, blocker := s.prepare(p)
	if blocker == nil {
		s.keepCronJobs(p, made)
		p.setInfo(infoNotes, strings.Join(made.notes, "; "))
	}
	s.mirrorTimes(p)

	var running, suspended []*batchv1.Job
	for _, job := range unfinished(s.Jobs) {
		switch {
		case job.Spec.Suspend == nil || !*job.Spec.Suspend:
			running = append(running, job)
		case job.Labels[labelDataset] != s.datasetLabel():
			p.remove(job)
		case job.DeletionTimestamp == nil:
			suspended = append(suspended, job)
		}
	}
	if blocker == nil && len(suspended) > 0 {
		if blocker = s.awaitTurn(); blocker == nil {
			s.resume(p, suspended, len(running) == 0)
			running = append(running, suspended...)
		}
	}

	p.Ready = condition.True(condition.Ready, ReasonScheduled, "runs at %s", s.Schedule)
	switch newest := newestOfEach(s.Jobs); {
	case len(running) > 0:
		p.Hold = true
		p.enter(fluid.OperationExecuting)
		p.Ready = condition.True(condition.Ready, ReasonExecuting, "%s", s.progress(jobNames(running)))
	case blocker != nil:
		p.wait(blocker)
	case len(newest) > 0 && len(unfinished(newest)) == 0:
		s.finish(p, newest, overall(newest))
	case recordedOutcome(p.Status) != nil:
		// The Jobs of the last run have gone.
		s.conclude(p)
	default:
		p.enter(fluid.OperationPending)
	}
	if blocker != nil {
		p.Blocker = blocker
	}
}

func (s *Observed) resume(p *Plan, jobs []*batchv1.Job, first bool) {
	if first && s.Refreshes() {
		p.Refresh = jobs[0].UID
	}
	for _, job := range jobs {
		after := job.DeepCopy()
		after.Spec.Suspend = new(false)
		p.Edits = append(p.Edits, plan.Edit{Before: job, After: after})
	}
}

// keepCronJobs leaves one of Fluid's as it is until the spec is edited, and then replaces
// it: applying ours over it would mix the two pods.
func (s *Observed) keepCronJobs(p *Plan, made *rendering) {
	wanted := made.cronJobs
	for _, cron := range s.CronJobs {
		named := func(c *batchv1.CronJob) bool { return c.Name == cron.Name }
		generation := strconv.FormatInt(s.GetGeneration(), 10)
		switch held, marked := cron.Annotations[annotationHeldAt]; {
		case !slices.ContainsFunc(wanted, named):
			p.remove(cron)
		case cron.Annotations[apply.HashAnnotation] != "":
			continue
		case !marked:
			after := cron.DeepCopy()
			metav1.SetMetaDataAnnotation(&after.ObjectMeta, annotationHeldAt, generation)
			p.Edits = append(p.Edits, plan.Edit{Before: cron, After: after})
		case held != generation:
			p.remove(cron)
		}
		wanted = slices.DeleteFunc(wanted, named)
	}
	p.Objects = apply.Objects(wanted...)
}

func (s *Observed) mirrorTimes(p *Plan) {
	later := func(a, b *metav1.Time) *metav1.Time {
		if a == nil || a.Before(b) {
			return b
		}
		return a
	}
	for _, cron := range s.CronJobs {
		p.Status.LastScheduleTime = later(p.Status.LastScheduleTime, cron.Status.LastScheduleTime)
		p.Status.LastSuccessfulTime = later(p.Status.LastSuccessfulTime, cron.Status.LastSuccessfulTime)
	}
}
