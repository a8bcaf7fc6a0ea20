// Package platform tells how a pod wants its FUSE sidecars to run.
package platform

import (
	"os"

	corev1 "k8s.io/api/core/v1"
)

// The platforms that are served. A pod may name any other.
const (
	None         = ""
	Default      = "default"
	Unprivileged = "unprivileged"
)

const (
	// EnvKey names the variable that holds the key of a label whose value is the platform.
	EnvKey = "KEY_SERVERLESS_PLATFORM"

	LabelServerless = "serverless.fluid.io/inject"
	Annotation      = "serverless.fluid.io/platform"

	labelFuseSidecar  = "fuse.sidecar.fluid.io/inject"
	labelUnprivileged = "unprivileged.sidecar.fluid.io/inject"
)

// Of returns a pod's platform.
func Of(pod *corev1.Pod) string {
	serverless, sidecar := pod.Labels[LabelServerless] == "true", pod.Labels[labelFuseSidecar] == "true"
	labelled, hasLabel := LabelNamedBy(EnvKey, pod)
	annotated, hasAnnotation := pod.Annotations[Annotation]
	switch {
	case hasLabel && serverless:
		// The two ways to ask exclude each other.
		return None
	case hasLabel:
		return labelled
	case !serverless && !sidecar:
		return None
	case pod.Labels[labelUnprivileged] == "true":
		return Unprivileged
	case !sidecar && hasAnnotation:
		return annotated
	}
	return Default
}

// LabelNamedBy returns the pod's label whose key is in an environment variable.
func LabelNamedBy(variable string, pod *corev1.Pod) (string, bool) {
	key := os.Getenv(variable)
	value, ok := pod.Labels[key]
	return value, ok && key != ""
}
