package plan

import (
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const (
	// annotationToken tells which tokens a Job registers. It is no part of a token's own hash, which is its key in Cypress.
	annotationToken = "quintet.dev/token-digest"
	// annotationFailures counts failed Jobs: on a Job those before it, on its ConfigMap all so far.
	annotationFailures = "quintet.dev/failures"
	// A failed Job stays for failedJobPause before it is made again, twice as long each time.
	failedJobPause, maxDoublings = time.Minute, 4

	troublePrefix = "; its pod "
)

func (r record) image() string {
	containers := r.Workload.Template.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == component.ServerContainer })
	return containers[max(i, 0)].Image
}

// target returns how jobs reach the masters that run.
func (r record) target() component.Target {
	return component.Target{Image: r.image(), ClientConfig: r.Config[layout.ClientConfig]}
}

func (p *planner) target(part component.Component, job component.Job) component.Target {
	masters := p.servers[p.cluster.Primary().Title()].applied
	target := masters.target()
	if p.cellPass() != "" {
		target.ClientConfig = config.WithRegistered(p.cluster, target.ClientConfig, masters.Config[masterConfig])
	}
	if s := p.servers[part.Title()]; s != nil && job.OwnImage {
		target.Image = s.applied.image()
	}
	return target
}

// JobCondition is the type of the condition that records a job.
func JobCondition(part component.Component, job component.Job) string {
	return job.Name + part.Title() + "InitJobCompleted"
}

// tokenDigest stands for the tokens that a job registers, if there are any.
func (p *planner) tokenDigest(part component.Component, job component.Job) string {
	inputs, sealed := []any{part.Cluster.UID}, true
	for _, secret := range part.TokenSecrets() {
		if slices.ContainsFunc(job.Env, func(v corev1.EnvVar) bool {
			return v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil && v.ValueFrom.SecretKeyRef.Name == secret.Name
		}) {
			inputs, sealed = append(inputs, p.token(secret.Name)), sealed && string(p.token(secret.Name)) == Sealed
		}
	}
	if len(inputs) == 1 {
		return ""
	}
	if live := p.seen.Jobs[part.JobName(job)]; sealed && live != nil && live.Annotations[annotationToken] != "" {
		return live.Annotations[annotationToken]
	}
	return component.Hash(inputs...)[:16]
}

// job takes a job one move further. Its condition is its record, which users edit too:
// setting it true skips the job, deleting the Job runs it again with its ConfigMap as it
// is, and removing the condition runs it again with a fresh one.
//
// Each move acts on the stored condition only, so none is lost if the pass stops before the status is written.
func (p *planner) job(part component.Component, job component.Job, target component.Target, step *Step) verdict {
	wanted, files := part.Job(job, target), part.JobConfigMap(job, target)
	if digest := p.tokenDigest(part, job); digest != "" {
		wanted.Annotations[annotationToken] = digest
	}
	name, conditionType := wanted.Name, JobCondition(part, job)
	live, liveFiles := p.seen.Jobs[name], p.seen.ConfigMaps[files.Name]
	stored := condition.Get(p.owner, conditionType)
	begun := stored != nil && stored.Reason == job.Reason
	report := func(c metav1.Condition) { step.Conditions = append(step.Conditions, c) }
	unfinished := func(trouble string) {
		report(condition.False(conditionType, job.Reason, "Job %s has not finished%s", name, trouble))
	}

	switch {
	case live == nil:
	case live.DeletionTimestamp != nil || !begun || runReason(live) != job.Reason:
		p.discard(step, live)
		return pending("Job %s is being deleted, to run for %s", name, job.Reason).asRoutine()
	case superseded(live, wanted, p.followsImage(part, job)):
		// Afresh, since another operator's script has the old token's hash in it.
		step.Forget, p.Risky = append(step.Forget, conditionType), true
		return pending("Job %s must run again, as its inputs have changed", name)
	}

	scripts := apply.Object{Object: carry(files, liveFiles), Keep: []string{"data"}}
	failures := 0
	if liveFiles != nil && !begun {
		scripts.Overwrite, p.Risky = scripts.Keep, true
	} else if liveFiles != nil {
		files.Annotations[component.AnnotationConfigHash] = component.Hash(liveFiles.Data)
		failures = failuresOf(liveFiles)
	}
	setFailures(files, failures)
	step.Apply = append(step.Apply, scripts)

	running := pending("Job %s runs for %s", name, job.Reason)
	run := apply.Object{Object: carry(wanted, live), Keep: []string{"spec"}}
	if live == nil {
		unfinished("")
		if v, waits := p.unmet(part, job); waits {
			return v
		}
		if begun && stored.Status != metav1.ConditionTrue {
			setFailures(wanted, failures)
			step.Apply, p.Risky = append(step.Apply, run), true
		}
		return running
	}
	// If it goes during this pass, its condition must be false before it runs again.
	run.IfVersion = live.ResourceVersion
	setFailures(wanted, failuresOf(live))

	switch failed := ended(live, batchv1.JobFailed); {
	case stored.Status == metav1.ConditionTrue:
	case ended(live, batchv1.JobComplete) != nil:
		report(condition.True(conditionType, job.Reason, "Job %s has finished", name))
	case failed != nil:
		earlier, trouble := failuresOf(live), p.jobTrouble(live, stored)
		setFailures(files, earlier+1)
		unfinished(trouble)
		if wait := failed.LastTransitionTime.Add(failedJobPause << min(earlier, maxDoublings)).Sub(p.seen.Now); wait > 0 {
			p.retryAfter(wait)
		} else if failures == earlier+1 {
			p.discard(step, live)
		}
		return pending("Job %s failed (%s) and will run again%s", name, failed.Reason, trouble)
	default:
		trouble := p.jobTrouble(live, stored)
		unfinished(trouble)
		step.Apply = append(step.Apply, run)
		running.message += trouble
		return running
	}
	setFailures(files, 0)
	step.Apply = append(step.Apply, run)
	if job.Milestone != "" {
		report(condition.True(job.Milestone, job.Reason, "Job %s has finished", name))
		return pending("Job %s has finished %s", name, job.Reason)
	}
	return done
}

// followsImage reports whether a job runs again when its image changes.
func (p *planner) followsImage(part component.Component, job component.Job) bool {
	if s := p.servers[part.Title()]; s != nil {
		migrates := job.HealthyBundle || len(part.Updates) > 0
		return job.OwnImage && migrates && s.applied.Updated
	}
	return part.Cluster.Owner != nil && job.Image != ""
}

func (p *planner) retryAfter(wait time.Duration) {
	if p.RetryAfter == 0 || wait < p.RetryAfter {
		p.RetryAfter = wait
	}
}

func runReason(job *batchv1.Job) string {
	return job.Spec.Template.Annotations[component.AnnotationReason]
}

// superseded reports whether a Job's success would not be the wanted one's. Another
// operator's Job does not tell its tokens, and is trusted.
func superseded(live, wanted *batchv1.Job, byImage bool) bool {
	if byImage && live.Spec.Template.Spec.Containers[0].Image != wanted.Spec.Template.Spec.Containers[0].Image {
		return true
	}
	was := live.Annotations[annotationToken]
	return was != "" && was != wanted.Annotations[annotationToken]
}

func failuresOf(object metav1.Object) int {
	count, _ := strconv.Atoi(object.GetAnnotations()[annotationFailures])
	return max(count, 0)
}

func setFailures(object metav1.Object, count int) {
	delete(object.GetAnnotations(), annotationFailures)
	if count > 0 {
		object.GetAnnotations()[annotationFailures] = strconv.Itoa(count)
	}
}

// ended returns the condition with which a Job ended in that way, or nil.
func ended(job *batchv1.Job, conditionType batchv1.JobConditionType) *batchv1.JobCondition {
	for _, c := range job.Status.Conditions {
		if c.Type == conditionType && c.Status == corev1.ConditionTrue {
			return &c
		}
	}
	return nil
}

// jobTrouble says what went wrong in a Job's pod. Kubernetes deletes the pod of a Job that
// it gives up on, so the job's condition remembers.
func (p *planner) jobTrouble(job *batchv1.Job, stored *metav1.Condition) string {
	var troubles []string
	for _, pod := range p.seen.Pods {
		if trouble := podTrouble(pod); trouble != "" && metav1.IsControlledBy(&pod, job) {
			troubles = append(troubles, trouble)
		}
	}
	if len(troubles) > 0 {
		return troublePrefix + slices.Min(troubles)
	}
	if _, earlier, ok := strings.Cut(stored.Message, troublePrefix); ok && strings.HasPrefix(earlier, "failed") {
		return troublePrefix + earlier
	}
	return ""
}
