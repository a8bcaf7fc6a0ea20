package component

import (
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// Task is a [Job] or a [Setup].
type Task interface {
	// Needs returns the titles of the components that must work first, and whether bundle sys must be healthy.
	Needs() (after []string, healthyBundle bool)
}

// Job is one run of a script.
type Job struct {
	// Name names the Job. Runs that share a name share the Job, and differ in Reason.
	Name, Reason  string
	After         []string
	HealthyBundle bool
	// Scripts go into its ConfigMap, and Run is the one to run.
	Scripts map[string]string
	Run     string
	// NoClient leaves the native client's config out of the ConfigMap.
	NoClient bool
	// Env has the tokens that the job registers: it runs again when one of them is replaced.
	Env     []corev1.EnvVar
	EnvFrom []corev1.EnvFromSource
	// A job runs the masters' image, unless it names one, or needs the tools of the OwnImage that its group runs.
	Image    string
	OwnImage bool
	// Like is the group whose placement and log volume it takes, if not its own.
	Like *layout.Group
	// Amend has the last word on the pod.
	Amend func(*corev1.PodSpec)
	// FirstRun jobs are looked at only while the cluster is Initializing.
	FirstRun bool
	// Milestone is a condition that records this run once a later one has taken over its Job.
	Milestone string
}

// Needs implements [Task].
func (j Job) Needs() ([]string, bool) { return j.After, j.HealthyBundle }

// Setup is work that the operator does over HTTP, once its own login works. It is
// done again when its calls or its token change.
type Setup struct {
	// Condition records that it is done, and is unique in the cluster.
	Condition     string
	After         []string
	HealthyBundle bool
	Calls         cypress.Setup
	// Secret names the component's Secret whose token the calls register, if they do.
	Secret string
	// Inherited is for what the masters' first run does too: in a cluster that is past that, only a change needs the calls.
	Inherited bool
}

// Needs implements [Task].
func (s Setup) Needs() ([]string, bool) { return s.After, s.HealthyBundle }

// Jobs returns the jobs among a component's tasks, in order.
func (c Component) Jobs() []Job {
	var jobs []Job
	for _, tasks := range [][]Task{c.Before, c.Then} {
		for _, task := range tasks {
			if job, ok := task.(Job); ok {
				jobs = append(jobs, job)
			}
		}
	}
	return jobs
}

// UpdateJob returns the job that an update runs for this component in a state, if there is one.
// The primary cell has the jobs of all masters.
func (c Component) UpdateJob(state ytv1.UpdateState) (Job, bool) {
	for _, job := range c.Updates {
		if job.Reason == string(state) {
			return job, true
		}
	}
	return Job{}, false
}

// in returns a job as an update runs it: for a state, with another of its scripts.
func (j Job) in(state ytv1.UpdateState, run string) Job {
	j.Reason, j.Run = string(state), run
	return j
}
