package plan

import (
	"cmp"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

const notAvailable = "N/A"

// RuntimeStatus returns the runtime's status, and apart from it the conditions to set,
// which end with Ready as far as the workloads decide it. next is the plan if that was
// carried out, and otherwise nil.
func RuntimeStatus(seen *Observed, next *Plan, now time.Time) (fluid.RuntimeStatus, []metav1.Condition) {
	status := *seen.Runtime.Status.DeepCopy()
	status.ValueFile = cmp.Or(status.ValueFile, notAvailable)
	status.CacheStates = seen.cacheStates()
	parts := append(fuseStatus(&status, seen), workerStatus(&status, seen.ownWorkers(), next != nil && next.workers != nil)...)
	ready := condition.Summarize(ReasonRuntimeReady, parts...)
	if next == nil {
		return status, append(parts, ready)
	}

	status.Mounts = nil
	for _, mount := range seen.Dataset.Spec.Mounts {
		mount.Options, mount.EncryptOptions = nil, nil
		status.Mounts = append(status.Mounts, mount)
	}
	if status.SetupDuration == "" && next.Blocker == nil && ready.Status == metav1.ConditionTrue {
		status.SetupDuration = now.Sub(seen.Runtime.CreationTimestamp.Time).Round(time.Second).String()
	}
	return status, append(parts, next.UpToDate, ready)
}

func phase(ready, desired int32) fluid.RuntimePhase {
	switch {
	case ready >= desired:
		return fluid.RuntimeReady
	case ready > 0:
		return fluid.RuntimePartialReady
	}
	return fluid.RuntimeNotReady
}

// component returns the conditions PREFIXInitialized and PREFIXReady. trouble is empty if all is well.
func component(prefix string, exists bool, reason, trouble string) []metav1.Condition {
	initialized, ready := prefix+"Initialized", prefix+"Ready"
	conditions := []metav1.Condition{condition.True(initialized, initialized, ""), condition.True(ready, ready, "")}
	if !exists {
		conditions[0] = condition.False(initialized, reason, "%s", trouble)
	}
	if trouble != "" {
		conditions[1] = condition.False(ready, reason, "%s", trouble)
	}
	return conditions
}

func fuseStatus(status *fluid.RuntimeStatus, seen *Observed) []metav1.Condition {
	set := seen.ownDaemonSet()
	counts := cmp.Or(set, &appsv1.DaemonSet{}).Status
	status.DesiredFuseNumberScheduled, status.CurrentFuseNumberScheduled = counts.DesiredNumberScheduled, counts.CurrentNumberScheduled
	status.FuseNumberReady, status.FuseNumberAvailable, status.FuseNumberUnavailable = counts.NumberReady, counts.NumberAvailable, counts.NumberUnavailable
	status.FusePhase, status.FuseReason = phase(counts.NumberReady, counts.DesiredNumberScheduled), ""
	switch {
	case set == nil:
		status.FusePhase, status.FuseReason = fluid.RuntimeNotReady, fmt.Sprintf("DaemonSet %s has not been made", DaemonSetName(seen.Key.Name))
	case status.FusePhase != fluid.RuntimeReady:
		status.FuseReason = fmt.Sprintf("%d of %d FUSE pods are ready; %s", counts.NumberReady, counts.DesiredNumberScheduled, firstFailure(seen.FusePods(), set))
	}
	return component("Fuses", set != nil, ReasonFusesNotReady, status.FuseReason)
}

// firstFailure gives reasons and no messages, which hold times and would change with every restart.
func firstFailure(pods []*corev1.Pod, set *appsv1.DaemonSet) string {
	for _, pod := range pods {
		if isReady(pod) {
			continue
		}
		cause := cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
		if pod.Status.Phase == corev1.PodRunning {
			cause = "not ready"
		}
		for _, container := range pod.Status.ContainerStatuses {
			if ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated); ended != nil {
				cause = fmt.Sprintf("%s, exit code %d", ended.Reason, ended.ExitCode)
			} else if waiting := container.State.Waiting; waiting != nil {
				cause = waiting.Reason
			}
		}
		if pod.Spec.NodeName == "" {
			return fmt.Sprintf("see the events of pod %s, which has not been scheduled", pod.Name)
		}
		return fmt.Sprintf("see the events and log of pod %s on node %s (%s)", pod.Name, pod.Spec.NodeName, cause)
	}
	return "see the events of DaemonSet " + set.Name
}

func workerStatus(status *fluid.RuntimeStatus, set *appsv1.StatefulSet, wanted bool) []metav1.Condition {
	found := cmp.Or(set, &appsv1.StatefulSet{})
	desired, counts := *cmp.Or(found.Spec.Replicas, new(int32)), found.Status
	status.DesiredWorkerNumberScheduled, status.CurrentWorkerNumberScheduled = desired, counts.Replicas
	status.WorkerNumberReady, status.WorkerNumberAvailable = counts.ReadyReplicas, counts.AvailableReplicas
	status.WorkerNumberUnavailable = max(desired-counts.AvailableReplicas, 0)
	status.WorkerPhase, status.WorkerReason = phase(counts.ReadyReplicas, desired), ""
	status.Selector, status.CacheAffinity = "", cacheAffinity(found.Spec.Template.Spec)
	if set != nil {
		status.Selector = metav1.FormatLabelSelector(set.Spec.Selector)
	}
	missing := wanted && set == nil
	switch {
	case missing:
		status.WorkerPhase, status.WorkerReason = fluid.RuntimeNotReady, "the workers' StatefulSet has not been made"
	case status.WorkerPhase != fluid.RuntimeReady:
		status.WorkerReason = fmt.Sprintf("%d of %d workers are ready; see the pods of StatefulSet %s", counts.ReadyReplicas, desired, found.Name)
	}
	return component("Workers", !missing, ReasonWorkersNotReady, status.WorkerReason)
}

// cacheAffinity folds the workers' node selector into each term of their node affinity.
func cacheAffinity(pod corev1.PodSpec) *corev1.NodeAffinity {
	var affinity *corev1.NodeAffinity
	if pod.Affinity != nil {
		affinity = pod.Affinity.NodeAffinity.DeepCopy()
	}
	required := nodeRequirements(pod.NodeSelector)
	if len(required) == 0 {
		return affinity
	}
	affinity = cmp.Or(affinity, &corev1.NodeAffinity{})
	selector := cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i := range selector.NodeSelectorTerms {
		selector.NodeSelectorTerms[i].MatchExpressions = append(selector.NodeSelectorTerms[i].MatchExpressions, required...)
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = selector
	return affinity
}
