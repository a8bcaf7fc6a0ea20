package kube

import (
	"context"
	"errors"
	"maps"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/ytsaurus/internal/layout"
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
func (r *reconciler) playJobs(ctx context.Context, c layout.Cluster, t *tenant, jobs []*batchv1.Job, pods []*corev1.Pod) error {
	// A cluster that is adopted has had its first run, and may have lost that Job.
	if !standin.InFirstRun(c.Ytsaurus) && !t.cluster.Provisioned() {
		if err := t.cluster.Recall(standin.Job{Name: mastersJob, Reason: "ClusterInitialization", Facts: factsOf(c)}); err != nil {
			return err
		}
	}
	var errs []error
	for _, job := range jobs {
		for _, pod := range pods {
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
		described, err := JobOf(c.Ytsaurus, job, r.secrets(ctx, c.Namespace))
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
		described, err := JobOf(c.Ytsaurus, job, r.secrets(ctx, c.Namespace))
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
	for i := range ended.Status.Conditions {
		if c := &ended.Status.Conditions[i]; c.Type == corev1.PodReady || c.Type == corev1.ContainersReady {
			c.Status, c.LastTransitionTime = corev1.ConditionFalse, exit.FinishedAt
		}
	}
	// With its UID in it, the patch cannot reach a later pod of this name.
	before := pod.DeepCopy()
	before.UID = ""
	return r.client.Status().Patch(ctx, ended, client.MergeFrom(before))
}

func (r *reconciler) secrets(ctx context.Context, namespace string) Secrets {
	return func(name string) (map[string][]byte, error) {
		var secret corev1.Secret
		if err := r.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		data := map[string][]byte{}
		maps.Copy(data, secret.Data)
		return data, nil
	}
}
