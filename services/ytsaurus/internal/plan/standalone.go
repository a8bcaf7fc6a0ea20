package plan

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// Progress is one pass's work on a component that is no part of a cluster's spec.
type Progress struct {
	Step Step
	// Risky and RetryAfter are as in [Plan].
	Risky      bool
	RetryAfter time.Duration
	Done       bool
	// Job is the name of the job that it is at, or "" while it is at its Secrets.
	Job     string
	Message string
}

// Standalone plans a component's Secrets and then its jobs, whose conditions are the owner's.
// A job that names its image runs again when that changes.
func Standalone(owner condition.Object, part component.Component, target component.Target, seen Observed) Progress {
	p := &planner{cluster: part.Cluster, owner: owner, seen: seen}
	var progress Progress
	v := p.secrets(part, &progress.Step)
	for _, job := range part.Jobs() {
		if !v.works() {
			break
		}
		progress.Job, v = job.Name, p.job(part, job, target, &progress.Step)
	}
	progress.Risky, progress.RetryAfter, progress.Done, progress.Message = p.Risky, p.RetryAfter, v.works(), v.message
	return progress
}

// RunningTarget returns how a job reaches a cluster's masters as they run, by its records.
func RunningTarget(c layout.Cluster, revisions map[string]*appsv1.ControllerRevision) (component.Target, error) {
	p, err := newPlanner(c, Observed{Records: revisions})
	if err != nil {
		return component.Target{}, err
	}
	return p.servers[c.Primary().Title()].applied.target(), nil
}

// PodsReady judges those of the pods that are a group's.
func PodsReady(part component.Component, pods []corev1.Pod) (ready bool, message string) {
	s := &server{Component: part, pods: podsOf(part.Group, pods)}
	s.applied.Name, s.applied.Workload.Replicas = part.WorkloadName(), &part.Spec.InstanceCount
	v := s.judgePods()
	return v.works(), v.message
}
