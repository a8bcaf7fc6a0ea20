package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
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

// health goes by every container but, for masters, by the server's alone: a sick sidecar must not stop a cluster.
func (s *server) health(pod corev1.Pod) (running, ready bool) {
	for _, container := range pod.Status.ContainerStatuses {
		if s.Kind.Type == ytv1.ComponentMaster && container.Name != component.ServerContainer {
			continue
		}
		if container.State.Running == nil || container.Started == nil || !*container.Started {
			return false, false
		}
		running, ready = true, container.Ready && (ready || !running)
	}
	return running, ready
}

func (s *server) judgePods() verdict {
	if d := s.Server.Deployment; d != nil && d.Unwatched {
		return verdict{status: statusReady, message: s.workloadTitle() + " is made"}
	}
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
		return verdict{status: statusBlocked, message: counts + cmp.Or(trouble, "; see the events of "+s.workloadTitle())}
	case ready < need:
		return verdict{status: statusStarted, message: counts + trouble}
	}
	return verdict{status: statusReady, message: counts}
}

// saidNothing stands for the last line of a container that left none.
const saidNothing = "see its log"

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
			return fmt.Sprintf("failed in container %s with code %d: %.200s", container.Name, ended.ExitCode, cmp.Or(lines[len(lines)-1], saidNothing))
		}
		if waiting := container.State.Waiting; waiting != nil && !slices.Contains([]string{"", "PodInitializing", "ContainerCreating"}, waiting.Reason) {
			return fmt.Sprintf("is held by %s; see its events", waiting.Reason)
		}
	}
	return ""
}

// holds reports whether a live pod template has all that another has, unchanged.
// What was added to it may be the API server's defaults, so that does not count.
func holds(live, template corev1.PodTemplateSpec) bool {
	return contains(asJSON(live), asJSON(template))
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
