package plan

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// This file has what the service's other parts ask about a Dataset and its runtime.

// BuiltInProfileName is that of the profile which the service keeps.
const BuiltInProfileName = "quintet-rclone"

// ProfileName returns the profile that a runtime starts from, unless it is a reference's.
func ProfileName(runtime *fluid.ThinRuntime) string {
	if runtime.Spec.ProfileName == "" {
		return BuiltInProfileName
	}
	return runtime.Spec.ProfileName
}

// IsBuiltIn reports whether a runtime, which may be nil, has the built-in profile, unless it is a reference's.
func IsBuiltIn(runtime *fluid.ThinRuntime) bool {
	return runtime != nil && ProfileName(runtime) == BuiltInProfileName
}

// IsBound reports whether a Dataset's status says that its claim can be used.
func IsBound(dataset *fluid.Dataset) bool {
	return dataset.Status.Phase == fluid.DatasetBound || dataset.Status.Phase == fluid.DatasetDataMigrating
}

// Merged returns a runtime's spec over that of its profile, which may be nil.
func Merged(runtime *fluid.ThinRuntime, profile *fluid.ThinRuntimeProfile) fluid.ThinRuntimeSpec {
	if profile == nil {
		profile = &fluid.ThinRuntimeProfile{}
	}
	return merge(profile.Spec, runtime.Spec)
}

// IsStale reports whether a FUSE pod runs an older template than its DaemonSet has.
func IsStale(pod *corev1.Pod, set *appsv1.DaemonSet) bool {
	return pod.Annotations[annotationRendered] != renderedHash(&set.Spec.Template)
}
