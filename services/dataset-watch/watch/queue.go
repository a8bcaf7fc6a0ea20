package watch

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/dataset-watch/internal/platform"
)

const (
	// envDisableKey names the variable that holds the key of a pod label.
	envDisableKey = "KEY_DISABLE_APP_CONTROLLER"

	labelInjected = "done.sidecar.fluid.io/inject"
	sidecarName   = "fluid-fuse"
)

// JobShouldInQueue reports whether a Job runs once, as a single pod. It is false for
// nil, for a Job with a cronjob label, and for one whose parallelism label is no
// integer or is above 1.
func JobShouldInQueue(job *batchv1.Job) bool {
	if job == nil {
		return false
	}
	if _, scheduled := job.Labels["cronjob"]; scheduled {
		return false
	}
	value, ok := job.Labels["parallelism"]
	if !ok {
		return true
	}
	parallelism, err := strconv.Atoi(value)
	return err == nil && parallelism <= 1
}

// ShouldInQueue reports whether only its FUSE sidecars keep a pod from finishing: it
// is running, is not restarted always, and has had sidecars injected for the default
// platform; every container with "fluid-fuse" in its name runs, and every other has
// ended. Init containers do not count.
//
// A pod opts out with a label whose key is in the environment variable
// KEY_DISABLE_APP_CONTROLLER. A label whose key is in KEY_SERVERLESS_PLATFORM names
// its platform.
func ShouldInQueue(pod *corev1.Pod) bool {
	if pod == nil || platform.Of(pod) != platform.Default || pod.Labels[labelInjected] != "true" {
		return false
	}
	if _, disabled := platform.LabelNamedBy(envDisableKey, pod); disabled {
		return false
	}
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways || pod.Status.Phase != corev1.PodRunning {
		return false
	}
	hasSidecar := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return isSidecar(c.Name) })
	if !hasSidecar || len(pod.Status.ContainerStatuses) < 2 {
		return false
	}
	for _, status := range pod.Status.ContainerStatuses {
		if isSidecar(status.Name) && status.State.Running == nil || !isSidecar(status.Name) && status.State.Terminated == nil {
			return false
		}
	}
	return true
}

func isSidecar(container string) bool { return strings.Contains(container, sidecarName) }
