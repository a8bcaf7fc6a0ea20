package operation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

const (
	conditionComplete = string(batchv1.JobComplete)
	conditionFailed   = string(batchv1.JobFailed)

	// Unfinished is the duration of an operation that has not ended.
	Unfinished = "Unfinished"

	// These are keys of status.infos.
	infoJobs       = "Jobs"
	infoNotes      = "Notes"
	infoBackupPath = "BackupLocationPath"
	infoBackupNode = "BackupLocationNodeName"
)

// outcome returns a Job's finishing condition, or nil. That is not its first: Kubernetes
// sets Suspended, SuccessCriteriaMet or FailureTarget before it.
func outcome(job *batchv1.Job) *fluid.Condition {
	for _, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return &fluid.Condition{
				Type: string(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message,
				LastProbeTime: c.LastProbeTime, LastTransitionTime: c.LastTransitionTime,
			}
		}
	}
	return nil
}

// overall returns the condition of the finished Job that failed, if any, dated when the last one ended.
func overall(jobs []*batchv1.Job) fluid.Condition {
	result := *outcome(jobs[0])
	end := result.LastTransitionTime
	for _, job := range jobs[1:] {
		next := outcome(job)
		if end.Before(&next.LastTransitionTime) {
			end = next.LastTransitionTime
		}
		if result.Type != conditionFailed {
			result = *next
		}
	}
	result.LastTransitionTime = end
	return result
}

func isOutcome(c fluid.Condition) bool {
	return c.Type == conditionComplete || c.Type == conditionFailed
}

func recordedOutcome(status fluid.OperationStatus) *fluid.Condition {
	if i := slices.IndexFunc(status.Conditions, isOutcome); i >= 0 {
		return &status.Conditions[i]
	}
	return nil
}

func unfinished(jobs []*batchv1.Job) []*batchv1.Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(job *batchv1.Job) bool { return outcome(job) != nil })
}

func jobNames(jobs []*batchv1.Job) (names []string) {
	for _, job := range jobs {
		names = append(names, job.Name)
	}
	return names
}

// newestOfEach returns the latest run: the newest Job of each CronJob.
func newestOfEach(jobs []*batchv1.Job) []*batchv1.Job {
	sorted := slices.SortedFunc(slices.Values(jobs), func(a, b *batchv1.Job) int {
		return cmp.Or(strings.Compare(a.Labels[labelCronJob], b.Labels[labelCronJob]), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(b.Name, a.Name))
	})
	return slices.CompactFunc(sorted, func(a, b *batchv1.Job) bool { return a.Labels[labelCronJob] == b.Labels[labelCronJob] })
}

// LatestJobs returns the Jobs of the operation's only run, or of its latest.
func (s *Observed) LatestJobs() []*batchv1.Job {
	if s.IsCron() {
		return newestOfEach(s.Jobs)
	}
	return s.Jobs
}

// JobCount returns how many Jobs the status says were made.
func (o *Operation) JobCount() int {
	return len(strings.FieldsFunc(o.Status.Infos[infoJobs], func(r rune) bool { return r == ',' }))
}

func (p *Plan) setInfo(key, value string) {
	if value == "" {
		delete(p.Status.Infos, key)
		return
	}
	if p.Status.Infos == nil {
		p.Status.Infos = map[string]string{}
	}
	p.Status.Infos[key] = value
}

// enter sets a phase that no Job's end has brought about.
func (p *Plan) enter(phase fluid.OperationPhase) {
	p.Status.Phase, p.Status.Duration = phase, Unfinished
	p.Status.Conditions = slices.DeleteFunc(p.Status.Conditions, isOutcome)
}

// wait fails an operation that cannot run as it is written. What others must do leaves it Pending.
func (p *Plan) wait(blocker error) {
	p.Blocker = blocker
	p.enter(fluid.OperationPending)
	if problem := condition.AsProblem(blocker); problem != nil && problem.Stalled && problem.Reason != ReasonCycle && problem.Reason != ReasonAwaitedFailed {
		p.Status.Phase = fluid.OperationFailed
	}
}

// Postponed returns the status to write in place of the plan's if it could not be carried out.
func (p *Plan) Postponed(s *Observed) fluid.OperationStatus {
	was := &Plan{Status: *s.Status.DeepCopy()}
	was.Status.WaitingFor = p.Status.WaitingFor
	if !s.started() {
		was.enter(fluid.OperationPending)
	}
	return was.Status
}

// progress says which Jobs run, and what keeps a pod of theirs from starting. It gives
// reasons and no messages, which would change with every attempt.
func (s *Observed) progress(names []string) error {
	for _, job := range unfinished(s.Jobs) {
		pod := LastPod(job, s.Pods)
		if pod == nil || pod.Status.Phase != corev1.PodPending {
			continue
		}
		var cause string
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
				cause = c.Reason
			}
		}
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := container.State.Waiting; waiting != nil {
				cause = cmp.Or(cause, waiting.Reason)
			}
		}
		if cause != "" {
			return condition.Waiting(ReasonExecuting, "the pod of Job %s has not started (%s); see its events", job.Name, cause)
		}
	}
	if len(names) > 1 {
		return condition.Waiting(ReasonExecuting, "the Jobs %s have not finished", condition.Names(names))
	}
	return condition.Waiting(ReasonExecuting, "Job %s has not finished", condition.Names(names))
}

// finish records the end of a run. Its condition goes first, where Fluid's time to live reads it.
func (s *Observed) finish(p *Plan, jobs []*batchv1.Job, end fluid.Condition) {
	if was := recordedOutcome(p.Status); was != nil && was.Type == end.Type && was.LastTransitionTime.Equal(&end.LastTransitionTime) {
		s.conclude(p)
		return
	}
	start := end.LastTransitionTime
	for _, job := range jobs {
		if began := cmp.Or(job.Status.StartTime, &job.CreationTimestamp); began.Before(&start) {
			start = *began
		}
	}
	end.Message += s.cause(jobs)
	p.Outcome = &end
	p.Status.Phase = fluid.OperationPhase(end.Type)
	p.Status.Duration = end.LastTransitionTime.Sub(start.Time).Round(time.Second).String()
	p.Status.Conditions = slices.Insert(slices.DeleteFunc(p.Status.Conditions, isOutcome), 0, end)
	p.Status.NodeAffinity = nodeAffinity(jobs)
	if backup, ok := s.Object.(*fluid.DataBackup); ok && end.Type == conditionComplete {
		p.setInfo(infoBackupPath, backup.Spec.BackupPath)
		p.setInfo(infoBackupNode, "NA")
		if strings.HasPrefix(backup.Spec.BackupPath, schemeLocal) {
			p.setInfo(infoBackupNode, jobs[0].Annotations[annotationNode])
		}
	}
	s.conclude(p)
}

// cause points to the Job that failed. What a DataProcess's own program says as it ends
// may be secret, so only our programs are quoted.
func (s *Observed) cause(jobs []*batchv1.Job) string {
	i := slices.IndexFunc(jobs, func(job *batchv1.Job) bool { return outcome(job).Type == conditionFailed })
	if i < 0 {
		return ""
	}
	if pod := LastPod(jobs[i], s.Pods); pod != nil && s.Kind != fluid.DataProcessKind {
		for _, container := range pod.Status.ContainerStatuses {
			if ended := container.State.Terminated; ended != nil && ended.Message != "" && container.Name == s.lowerKind() {
				return fmt.Sprintf("; Job %s says: %s", jobs[i].Name, strings.TrimSpace(ended.Message))
			}
		}
	}
	return "; see the logs of Job " + jobs[i].Name
}

// conclude derives Ready from a finished run's status alone, as its Jobs may have gone.
func (s *Observed) conclude(p *Plan) {
	if p.Status.Phase == fluid.OperationComplete {
		p.Ready = condition.True(condition.Ready, ReasonComplete, "%s", p.Status.Infos[infoNotes])
		return
	}
	end := recordedOutcome(p.Status)
	reason := ReasonJobFailed
	if end.Reason == ReasonJobDeleted {
		reason = ReasonJobDeleted
	}
	p.Blocker = condition.Invalid(reason, "%s; to run the operation again, delete it and make it again", end.Message)
	if s.IsCron() {
		p.Blocker = condition.Waiting(reason, "%s; it runs again at %s", end.Message, s.Schedule)
	}
}
