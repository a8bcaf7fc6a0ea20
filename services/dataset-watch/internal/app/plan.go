package app

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/dataset-watch/watch"
)

// stop ends one sidecar. It has no command if the container gives no hint of one.
type stop struct {
	container string
	command   []string
}

func isSidecar(container string) bool { return strings.Contains(container, "fluid-fuse") }

// stops returns how to end the sidecars that alone keep a pod running. The last comes
// first, since it may read through an earlier one.
func stops(pod *corev1.Pod) []stop {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	// ShouldInQueue wants every sidecar running, but one may have been stopped already.
	rest, running := *pod, map[string]bool{}
	rest.Status.ContainerStatuses = nil
	for _, status := range pod.Status.ContainerStatuses {
		ended := status.State.Terminated
		switch {
		case isSidecar(status.Name) && status.State.Running == nil:
			continue
		case isSidecar(status.Name):
			running[status.Name] = true
		case ended != nil && ended.ExitCode != 0 && pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure:
			// It is about to be restarted, and needs its files then.
			return nil
		}
		rest.Status.ContainerStatuses = append(rest.Status.ContainerStatuses, status)
	}
	if !watch.ShouldInQueue(&rest) {
		return nil
	}
	var all []stop
	for _, container := range slices.Backward(pod.Spec.Containers) {
		if running[container.Name] {
			all = append(all, stop{container.Name, stopCommand(container)})
		}
	}
	return all
}

func stopCommand(container corev1.Container) []string {
	if hooks := container.Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Exec != nil && len(hooks.PreStop.Exec.Command) > 0 {
		return hooks.PreStop.Exec.Command
	}
	for _, name := range []string{"FLUID_FUSE_MOUNTPOINT", "MOUNT_POINT"} {
		for _, variable := range slices.Backward(container.Env) {
			if variable.Name == name && strings.HasPrefix(variable.Value, "/") {
				return []string{"umount", variable.Value}
			}
		}
	}
	return nil
}
