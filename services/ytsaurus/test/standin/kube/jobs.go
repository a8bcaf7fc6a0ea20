package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/test/standin"
)

const (
	// FailAnnotation on a job's pod makes it fail, with the value as its message.
	FailAnnotation = "sandbox.quintet.dev/fail"
	holdAnnotation = "sandbox.quintet.dev/hold"
	// playedReason marks the pods that the stand-in has ended, for its next process.
	playedReason = "PlayedByStandIn"

	mastersJob = "yt-master-init-job-default"
)

// playJobs returns [standin.ErrWaiting] if a job must be looked at again.
func (r *reconciler) playJobs(ctx context.Context, c layout.Cluster, t *tenant, jobs []batchv1.Job, pods []corev1.Pod) error {
	// A cluster that is adopted has had its first run, and may have lost that Job.
	if state := c.Status.State; !slices.Contains([]ytv1.ClusterState{"", ytv1.ClusterStateCreated, ytv1.ClusterStateInitializing}, state) && !t.cluster.Provisioned() {
		if err := t.cluster.Recall(standin.Job{Name: mastersJob, Reason: "ClusterInitialization", Facts: factsOf(c)}); err != nil {
			return err
		}
	}
	var errs []error
	for i := range jobs {
		job := &jobs[i]
		for j := range pods {
			pod := &pods[j]
			if !metav1.IsControlledBy(pod, job) {
				continue
			}
			_, held := pod.Annotations[holdAnnotation]
			if pod.Status.Reason == playedReason {
				t.played[job.UID] = nil
			} else if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && job.DeletionTimestamp == nil && !held {
				errs = append(errs, r.play(ctx, c, t, job, pod))
			}
		}
		if _, played := t.played[job.UID]; !played && job.Status.Succeeded > 0 && job.DeletionTimestamp == nil {
			errs = append(errs, r.recall(ctx, c, t, job))
		}
	}
	return errors.Join(errs...)
}

// recall is for a Job that someone else has finished. It may be a leftover of an earlier Ytsaurus.
func (r *reconciler) recall(ctx context.Context, c layout.Cluster, t *tenant, job *batchv1.Job) error {
	if owner := metav1.GetControllerOf(job); owner == nil || owner.Kind != "Ytsaurus" || owner.UID == c.UID {
		described, err := r.describe(ctx, c, job, &job.Spec.Template.Spec)
		if err != nil && !errors.Is(err, standin.ErrWaiting) {
			return err
		}
		if err == nil {
			err = t.cluster.Recall(described)
		}
		// The objects of a cluster that is restored come in any order.
		if err != nil && time.Since(job.CreationTimestamp.Time) < time.Minute {
			return standin.ErrWaiting
		}
		if err != nil {
			log.FromContext(ctx).Info("A finished job may lack effects", "job", job.Name, "error", err.Error())
		}
	}
	t.played[job.UID] = nil
	return nil
}

func (r *reconciler) play(ctx context.Context, c layout.Cluster, t *tenant, job *batchv1.Job, pod *corev1.Pod) error {
	outcome, played := t.played[pod.UID]
	if !played {
		described, err := r.describe(ctx, c, job, &pod.Spec)
		if err != nil {
			return err
		}
		if message, fails := pod.Annotations[FailAnnotation]; fails {
			outcome = errors.New(message)
		} else if outcome = t.cluster.Play(described); errors.Is(outcome, standin.ErrWaiting) {
			return outcome
		}
		if outcome != nil {
			log.FromContext(ctx).Info("A job fails", "job", job.Name, "error", outcome.Error())
		}
		t.played[pod.UID], t.played[job.UID] = outcome, nil
	}
	return client.IgnoreNotFound(r.end(ctx, pod, outcome))
}

// end reports a pod's exit, as a kubelet would.
func (r *reconciler) end(ctx context.Context, pod *corev1.Pod, outcome error) error {
	exit := corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: ptr.Deref(pod.Status.StartTime, metav1.Now()), FinishedAt: metav1.Now()}
	ended := pod.DeepCopy()
	ended.Status.Phase, ended.Status.Reason = corev1.PodSucceeded, playedReason
	if outcome != nil {
		ended.Status.Phase = corev1.PodFailed
		exit.Reason, exit.ExitCode, exit.Message = "Error", 1, outcome.Error()
	}
	for i := range ended.Status.ContainerStatuses {
		status := &ended.Status.ContainerStatuses[i]
		status.Ready, status.Started, status.State = false, new(false), corev1.ContainerState{Terminated: &exit}
	}
	// With its UID in it, the patch cannot reach a later pod of this name.
	before := pod.DeepCopy()
	before.UID = ""
	return r.client.Status().Patch(ctx, ended, client.MergeFrom(before))
}

// describe returns what a job's script would know.
func (r *reconciler) describe(ctx context.Context, c layout.Cluster, job *batchv1.Job, pod *corev1.PodSpec) (standin.Job, error) {
	env, err := r.environment(ctx, c.Namespace, &pod.Containers[0])
	described := standin.Job{
		Name: job.Name, Reason: job.Annotations[component.AnnotationReason], Facts: factsOf(c),
		Token: cmp.Or(env[script.EnvToken], env[component.TokenKey]), SecondToken: env[script.EnvSecondToken],
		Login: env[script.EnvLogin], Password: env[script.EnvPassword],
	}
	// The original operator's jobs have the hash of their component's token in their script.
	if stem, _, _ := strings.Cut(job.Name, "-init-job-"); err == nil && described.Token == "" && job.Name != mastersJob {
		var data map[string][]byte
		data, err = r.secret(ctx, c.Namespace, stem+"-secret", new(true))
		described.Token = string(data[component.TokenKey])
	}
	return described, err
}

func (r *reconciler) environment(ctx context.Context, namespace string, container *corev1.Container) (map[string]string, error) {
	env := map[string]string{}
	for _, source := range container.EnvFrom {
		if ref := source.SecretRef; ref != nil {
			data, err := r.secret(ctx, namespace, ref.Name, ref.Optional)
			if err != nil {
				return nil, err
			}
			for key, value := range data {
				env[source.Prefix+key] = string(value)
			}
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil {
			env[variable.Name] = variable.Value
			continue
		}
		ref := variable.ValueFrom.SecretKeyRef
		data, err := r.secret(ctx, namespace, ref.Name, ref.Optional)
		if err != nil {
			return nil, err
		}
		value, ok := data[ref.Key]
		if !ok && !ptr.Deref(ref.Optional, false) {
			return nil, fmt.Errorf("%w for key %s of Secret %s", standin.ErrWaiting, ref.Key, ref.Name)
		}
		env[variable.Name] = string(value)
	}
	return env, nil
}

// secret waits for a Secret that is required, as a kubelet does.
func (r *reconciler) secret(ctx context.Context, namespace, name string, optional *bool) (map[string][]byte, error) {
	var secret corev1.Secret
	err := r.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
	if apierrors.IsNotFound(err) && !ptr.Deref(optional, false) {
		return nil, fmt.Errorf("%w for Secret %s", standin.ErrWaiting, name)
	}
	return secret.Data, client.IgnoreNotFound(err)
}

func factsOf(c layout.Cluster) standin.Facts {
	facts := standin.Facts{
		Name:            c.Name,
		Connection:      yson.ValueOf(config.PublishedConnection(c)),
		CellDescriptors: yson.ValueOf(config.CellDescriptors(c)),
		Uploader:        c.Spec.PrimaryMasters.HydraPersistenceUploader != nil,
		Strawberry:      fmt.Sprintf("http://strawberry.%s.svc.%s:80", c.Namespace, c.Domain),
	}
	for _, group := range c.Spec.DataNodes {
		for _, location := range group.Locations {
			if location.Medium != "" {
				facts.Media = append(facts.Media, location.Medium)
			}
		}
	}
	if agents := c.Spec.YQLAgents; agents != nil {
		facts.DQ = agents.DQEngine != nil
		facts.YQLAgents = c.Group(layout.Kind{Short: "yqla", Service: "yql-agents", RPCPort: 9019}, "", &agents.InstanceSpec).Addresses()
	}
	return facts
}
