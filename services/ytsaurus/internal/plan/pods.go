package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// podsOf returns a group's pods in the order of their names, so that messages are stable.
func podsOf(g layout.Group, all []corev1.Pod) []corev1.Pod {
	var pods []corev1.Pod
	selector := g.Selector()[layout.LabelSelector]
	for _, pod := range all {
		if pod.Labels[layout.LabelSelector] == selector {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// health goes by the server's own container, so that a sick sidecar does not stop a cluster.
func (s *server) health(pod corev1.Pod) (running, ready bool) {
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == component.ServerContainer {
			running = container.State.Running != nil && container.Started != nil && *container.Started
			return running, running && container.Ready
		}
	}
	return false, false
}

func (s *server) judgePods() verdict {
	var present, running, ready int32
	trouble := ""
	for _, pod := range s.pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		present++
		isRunning, isReady := s.health(pod)
		if isRunning {
			running++
		}
		if isReady {
			ready++
		} else if trouble == "" {
			trouble = fmt.Sprintf("; pod %s %s", pod.Name, cmp.Or(podTrouble(pod), "is not ready"))
		}
	}
	wanted := s.replicas()
	need := layout.MinReady(s.Spec, wanted)
	counts := fmt.Sprintf("%d of %d pods are ready, and it needs %d", ready, wanted, need)
	switch {
	case present > wanted:
		return verdict{status: statusBlocked, message: fmt.Sprintf("it has %d pods, and is being scaled down to %d", present, wanted)}
	case running < need:
		return verdict{status: statusBlocked, message: counts + cmp.Or(trouble, "; see the events of StatefulSet "+s.applied.StatefulSet)}
	case ready < need:
		return verdict{status: statusStarted, message: counts + trouble}
	}
	return verdict{status: statusReady, message: counts}
}

// podTrouble says why a pod does not run, if its status tells.
func podTrouble(pod corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "cannot be scheduled; see its events"
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		// Only the end of a failed container's message: it may be a whole log.
		if ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated); ended != nil && ended.ExitCode != 0 && !container.Ready {
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			return fmt.Sprintf("failed in container %s with code %d: %.200s", container.Name, ended.ExitCode, cmp.Or(lines[len(lines)-1], "see its log"))
		}
		if waiting := container.State.Waiting; waiting != nil && !slices.Contains([]string{"", "PodInitializing", "ContainerCreating"}, waiting.Reason) {
			return fmt.Sprintf("is held by %s; see its events", waiting.Reason)
		}
	}
	return ""
}

// edited reports whether the live pod template has lost or changed something that we wrote.
// What was added to it may be the API server's defaults, so that does not count.
func (s *server) edited() bool {
	return s.live != nil && !contains(asJSON(s.live.Spec.Template), asJSON(s.applied.Workload.Template))
}

func asJSON(template corev1.PodTemplateSpec) any {
	var values any
	encoded, _ := json.Marshal(template) // API types always encode, and decode
	_ = json.Unmarshal(encoded, &values)
	return values
}

func contains(whole, part any) bool {
	switch part := part.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := whole.(map[string]any)
		for name, value := range part {
			if !contains(have[name], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := whole.([]any)
		return slices.EqualFunc(have, part, contains)
	}
	return whole == part
}
