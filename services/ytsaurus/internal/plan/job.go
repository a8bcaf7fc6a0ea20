package plan

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const (
	// annotationToken tells which token a Job registers. It is no part of the token's own hash, which is its key in Cypress.
	annotationToken = "quintet.dev/token-digest"
	// failedJobPause is how long a failed Job stays before it is made again.
	failedJobPause = time.Minute
)

// target returns how jobs reach the masters that run.
func (r record) target() component.Target {
	containers := r.Workload.Template.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == component.ServerContainer })
	return component.Target{Image: containers[max(i, 0)].Image, ClientConfig: r.Config[layout.ClientConfig]}
}

// job takes a job one move further. Its condition is its record, which users edit too:
// setting it true skips the job, deleting the Job runs it again with its ConfigMap as it
// is, and removing the condition runs it again with a fresh one.
//
// Each move acts on the stored condition only, so none is lost if the pass stops before the status is written.
func (p *planner) job(part component.Component, job component.Job, token []byte, step *Step) verdict {
	target := p.servers[p.cluster.Primary().Title()].applied.target()
	wanted, files := part.Job(job, target), part.JobConfigMap(job, target)
	if token != nil {
		wanted.Annotations[annotationToken] = component.Hash(p.cluster.UID, token)[:16]
	}
	name, conditionType := wanted.Name, job.Name+part.Title()+"InitJobCompleted"
	live, liveFiles := p.seen.Jobs[name], p.seen.ConfigMaps[files.Name]
	stored := condition.Get(p.cluster, conditionType)
	begun := stored != nil && stored.Reason == job.Reason
	report := func(c metav1.Condition) { step.Conditions = append(step.Conditions, c) }
	unfinished := condition.False(conditionType, job.Reason, "Job %s has not finished", name)

	if live != nil && live.DeletionTimestamp != nil {
		return pending("Job %s is being deleted, to run for %s", name, job.Reason)
	}
	if live != nil && (!begun || !sameRun(live, wanted)) {
		step.Delete, p.Risky = append(step.Delete, live), true
		return pending("Job %s is being deleted, to run for %s", name, job.Reason)
	}

	scripts := apply.Object{Object: carry(files, liveFiles), Keep: []string{"data"}}
	if liveFiles != nil && !begun {
		scripts.Overwrite, p.Risky = scripts.Keep, true
	} else if liveFiles != nil {
		files.Annotations[component.AnnotationConfigHash] = component.Hash(liveFiles.Data)
	}
	step.Apply = append(step.Apply, scripts)

	running := pending("Job %s runs for %s", name, job.Reason)
	if live == nil {
		report(unfinished)
		if v, waits := p.awaited(slices.Concat(part.After, job.After)); waits {
			return v
		}
		if !begun || stored.Status == metav1.ConditionTrue {
			return running
		}
		p.Risky = true
	}
	run := apply.Object{Object: carry(wanted, live), Keep: []string{"spec"}}
	if live != nil {
		// If it goes during this pass, its condition must be false before it runs again.
		run.IfVersion = live.ResourceVersion
	}
	step.Apply = append(step.Apply, run)

	switch failed := jobCondition(live, batchv1.JobFailed); {
	case live == nil:
		return running
	case stored.Status == metav1.ConditionTrue:
	case jobCondition(live, batchv1.JobComplete) != nil:
		report(condition.True(conditionType, job.Reason, "Job %s has finished", name))
	case failed != nil:
		if wait := failed.LastTransitionTime.Add(failedJobPause).Sub(p.seen.Now); wait > 0 {
			p.RetryAfter = wait
		} else {
			step.Apply = step.Apply[:len(step.Apply)-1]
			step.Delete, p.Risky = append(step.Delete, live), true
		}
		return pending("Job %s failed (%s) and will run again%s", name, failed.Reason, p.jobTrouble(live))
	default:
		running.message += p.jobTrouble(live)
		return running
	}
	if job.Milestone != "" {
		report(condition.True(job.Milestone, job.Reason, "Job %s has finished", name))
		return pending("Job %s has finished %s", name, job.Reason)
	}
	return verdict{status: statusReady}
}

// sameRun reports whether a Job's success would be the wanted one's.
func sameRun(live, wanted *batchv1.Job) bool {
	return live.Spec.Template.Annotations[component.AnnotationReason] == wanted.Annotations[component.AnnotationReason] &&
		live.Annotations[annotationToken] == wanted.Annotations[annotationToken]
}

func jobCondition(job *batchv1.Job, conditionType batchv1.JobConditionType) *batchv1.JobCondition {
	if job != nil {
		for _, c := range job.Status.Conditions {
			if c.Type == conditionType && c.Status == corev1.ConditionTrue {
				return &c
			}
		}
	}
	return nil
}

func (p *planner) jobTrouble(job *batchv1.Job) string {
	for _, pod := range p.seen.Pods {
		if trouble := podTrouble(pod); trouble != "" && metav1.IsControlledBy(&pod, job) {
			return "; its pod " + trouble
		}
	}
	return ""
}
