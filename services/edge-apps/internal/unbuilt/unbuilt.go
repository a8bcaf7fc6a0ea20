// Package unbuilt is the one list of what the CRDs accept and the service does not
// do yet. It drives the warnings of admission and of rendering, and what is held back.
package unbuilt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/shared/fields"
)

// Reason is that of Ready on an app that needs something on this list.
const Reason = "NotSupported"

// HoldAnnotation on a pool asks that its pods are not restarted.
const HoldAnnotation = "quintet.dev/rollout-hold"

// Set is what every YurtAppSet is told.
const Set = "YurtAppSet is not supported yet: it is stored, but no workload is made, changed or deleted for it; " +
	"use a YurtAppDaemon, or leave it to OpenYurt's controller"

// rolloutAnnotations on an app ask for a staged rollout.
var rolloutAnnotations = []string{
	"quintet.dev/rollout-waves",
	"quintet.dev/rollout-max-in-flight",
	"quintet.dev/rollout-max-failed",
	"quintet.dev/rollout-timeout",
	"quintet.dev/rollout-soak",
	"quintet.dev/rollout-hold-after",
	"quintet.dev/rollback-to",
}

// Daemon returns why nothing may be done for a daemon, given the overriders of its
// namespace. Going on without these would send the wrong pods to every site at once.
func Daemon(daemon *v1alpha1.YurtAppDaemon, overriders []v1alpha1.YurtAppOverrider) []string {
	var reasons []string
	for _, key := range slices.Sorted(maps.Keys(daemon.Annotations)) {
		// A misspelt one still shows that the user does not want all pools at once.
		if slices.Contains(rolloutAnnotations, key) || strings.HasPrefix(key, "quintet.dev/rollout-") {
			reasons = append(reasons, fmt.Sprintf("annotation %s: staged rollouts and rollback are not supported yet, "+
				"so no workload is made, changed or deleted; remove it to update all pools at once", key))
		}
	}
	if bound := OverriderOf(daemon, overriders); bound != nil {
		reasons = append(reasons, Overrider(bound))
	}
	return reasons
}

// OverriderOf returns the oldest overrider whose subject is the daemon, or nil.
func OverriderOf(daemon *v1alpha1.YurtAppDaemon, overriders []v1alpha1.YurtAppOverrider) *v1alpha1.YurtAppOverrider {
	var oldest *v1alpha1.YurtAppOverrider
	for i := range overriders {
		o := &overriders[i]
		if o.Namespace != daemon.Namespace || o.Subject.Kind != "YurtAppDaemon" || o.Subject.Name != daemon.Name {
			continue
		}
		if oldest == nil || o.CreationTimestamp.Before(&oldest.CreationTimestamp) ||
			o.CreationTimestamp.Equal(&oldest.CreationTimestamp) && o.Name < oldest.Name {
			oldest = o
		}
	}
	return oldest
}

// Overrider returns what an overrider, and its subject, are told.
func Overrider(o *v1alpha1.YurtAppOverrider) string {
	effect := fmt.Sprintf("so no workload of %s %s is made, changed or deleted; delete the overrider to go on without it", o.Subject.Kind, o.Subject.Name)
	if o.Subject.Kind != "YurtAppDaemon" && o.Subject.Kind != "YurtAppSet" {
		effect = "and this one binds to no app: subject.kind must be YurtAppDaemon or YurtAppSet"
	}
	return fmt.Sprintf("YurtAppOverrider %s: YurtAppOverrider is not supported yet, %s", o.Name, effect)
}

// Held reports whether a pool asks that its pods are not restarted.
func Held(pool metav1.Object) bool { return pool.GetAnnotations()[HoldAnnotation] == "true" }

// Pool returns the warnings for a pool.
func Pool(pool *v1beta1.NodePool) []string {
	var warnings []string
	for _, path := range fields.InUse(pool, "spec.hostNetwork") {
		warnings = append(warnings, path+": the node webhooks are not supported yet, so members get the label "+
			v1beta1.HostNetworkKey+" just after they register, and nothing stops them from changing pool")
	}
	if Held(pool) {
		warnings = append(warnings, "annotation "+HoldAnnotation+": staged rollouts are not supported yet; "+
			"this pool keeps its pod templates, and an app that has a newer one is not Ready until the annotation goes")
	}
	return warnings
}
