package plan

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

// This file has what the command line asks, to say who feels a change and when.

// Felt is what a plan means for the FUSE pods that run now.
type Felt struct {
	// Config says how an existing config changes, or is empty.
	Config string
	// Told are to read the config again.
	Told []*corev1.Pod
	// These run an older template. Replaced go at once, Retired go with no successor, and
	// Kept stay while their node uses the dataset.
	Replaced, Retired, Kept []*corev1.Pod
	// SelectorWaits is set while a narrower node selector is held back.
	SelectorWaits bool
}

// MountPath returns where a mount appears in its Dataset.
func MountPath(mount fluid.Mount) string { return path.Join("/", cmp.Or(mount.Path, mount.Name)) }

// describeChange names the mounts that differ between a stored config and the next. It quotes no option.
func describeChange(stored string, next *fuseConfig) string {
	var was fuseConfig
	if json.Unmarshal([]byte(stored), &was) != nil {
		return "writes the config anew"
	}
	before := map[string]fluid.Mount{}
	for _, mount := range was.Mounts {
		before[MountPath(mount)] = mount
	}
	paths := map[string][]string{}
	for _, mount := range next.Mounts {
		at := MountPath(mount)
		if old, ok := before[at]; !ok {
			paths["adds"] = append(paths["adds"], at)
		} else if !equality.Semantic.DeepEqual(old, mount) {
			paths["changes"] = append(paths["changes"], at)
		}
		delete(before, at)
	}
	for at := range before {
		paths["removes"] = append(paths["removes"], at)
	}
	var parts []string
	for _, verb := range []string{"adds", "changes", "removes"} {
		switch names := paths[verb]; {
		case len(names) == 1:
			parts = append(parts, verb+" the mount "+names[0])
		case len(names) > 1:
			parts = append(parts, verb+" the mounts "+condition.Names(names))
		}
	}
	return cmp.Or(strings.Join(parts, "; "), "changes what all mounts share")
}

// Announced takes off a wanted config the mark that it has only until the FUSE pods are told.
func Announced(config client.Object) {
	annotations := config.GetAnnotations()
	delete(annotations, annotationConfigChange)
	config.SetAnnotations(overlay(annotations))
}

// UsersOn names the pods that have the volume on a node, or on any for "".
func (o *Observed) UsersOn(node string) string {
	return o.podNames(slices.DeleteFunc(o.mounters(), func(pod *corev1.Pod) bool { return node != "" && pod.Spec.NodeName != node }))
}

// FinishedUsers names the pods that have ended, and that keep Kubernetes from deleting the claim.
func (o *Observed) FinishedUsers() string {
	var pods []*corev1.Pod
	for i := range o.Pods {
		pod := &o.Pods[i]
		if ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed; ended && slices.Contains(claimsOf(pod), o.Key) {
			pods = append(pods, pod)
		}
	}
	return o.podNames(pods)
}

// SidecarUsers names the pods that mount the Dataset with a sidecar of their own.
func (o *Observed) SidecarUsers() string {
	return o.podNames(o.pods(func(pod *corev1.Pod) bool { return slices.Contains(sidecarsOf(pod), o.Key) }))
}

// Holders returns the pods that a deletion waits for, or else those that an edit does.
func (o *Observed) Holders(deleting bool) []*corev1.Pod {
	if deleting {
		return o.holders()
	}
	return o.mounters()
}

// Parts returns the Dataset's own children that exist, in the order in which they are needed.
func (o *Observed) Parts() (parts []client.Object) {
	if volume := o.ownVolume(); volume != nil {
		parts = append(parts, volume)
	}
	if claim := o.ownClaim(); claim != nil {
		parts = append(parts, claim)
	}
	if o.Runtime == nil {
		return parts
	}
	parts = appendControlled(parts, o.Runtime, o.ConfigMap)
	parts = appendControlled(parts, o.Runtime, o.ConfigSecret)
	if set := o.ownDaemonSet(); set != nil {
		parts = append(parts, set)
	}
	if set := o.ownWorkers(); set != nil {
		parts = append(parts, set)
	}
	return parts
}

// Explains reports whether a plan has the very template that the DaemonSet, if any, was last given or held at.
func (p *Plan) Explains(seen *Observed) bool {
	live := seen.ownDaemonSet()
	hash := renderedHash(p.fuse)
	return live == nil || isHeld(live, &live.Spec.Template, hash) || renderedHash(&live.Spec.Template) == hash
}
