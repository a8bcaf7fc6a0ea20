// Package tidy decides which labels and caches a node keeps. It is pure.
package tidy

import (
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
)

const (
	prefixFuse    = "fluid.io/f-"
	prefixStorage = "fluid.io/s-"
	labelCount    = "fluid.io/dataset-num"
	// labelBalloon is in the selector of a reference's DaemonSet, which never runs.
	labelBalloon = "fluid.io/fuse-balloon"
)

// Runtime is a ThinRuntime as a node sees it.
type Runtime struct {
	Key       types.NamespacedName
	FuseLabel string
	Policy    fluid.FuseCleanPolicy
	BuiltIn   bool
	Deleting  bool

	set *appsv1.DaemonSet
}

// NewRuntime returns false for a runtime that can have no FUSE pod. A missing profile may be empty.
func NewRuntime(runtime *fluid.ThinRuntime, profile *fluid.ThinRuntimeProfile, set *appsv1.DaemonSet) (Runtime, bool) {
	r := Runtime{
		Key:       types.NamespacedName{Namespace: runtime.Namespace, Name: runtime.Name},
		FuseLabel: FuseLabel(set),
		Policy:    plan.Merged(runtime, profile).Fuse.CleanPolicy,
		BuiltIn:   plan.IsBuiltIn(runtime),
		Deleting:  runtime.DeletionTimestamp != nil,
		set:       set,
	}
	return r, r.FuseLabel != "" && metav1.IsControlledBy(set, runtime)
}

// FuseLabel returns the node label that starts a DaemonSet's pod, or "" if none does.
func FuseLabel(set *appsv1.DaemonSet) string {
	selector := set.Spec.Template.Spec.NodeSelector
	if selector[labelBalloon] != "" {
		return ""
	}
	// A user's own selector may name another dataset's label, so the set's own forms go first.
	own := []string{prefixFuse + set.Labels[plan.LabelDatasetID], prefixFuse + set.Namespace + "-" + set.Labels["release"]}
	for _, key := range append(own, slices.Sorted(maps.Keys(selector))...) {
		if strings.HasPrefix(key, prefixFuse) && selector[key] == "true" {
			return key
		}
	}
	return ""
}

// storageLabel has the same suffix as the FUSE label: the prefixes are equally long, so
// both switch to the UID together.
func (r Runtime) storageLabel() string {
	return prefixStorage + strings.TrimPrefix(r.FuseLabel, prefixFuse)
}

func (r Runtime) isFusePod(pod *corev1.Pod) bool {
	return pod.Namespace == r.Key.Namespace && metav1.IsControlledBy(pod, r.set)
}

func (r Runtime) isStale(pod *corev1.Pod) bool { return plan.IsStale(pod, r.set) }

func (r Runtime) isWorker(pod *corev1.Pod) bool {
	return pod.Namespace == r.Key.Namespace && pod.Labels["role"] == "thin-worker" && pod.Labels["release"] == r.Key.Name
}

// cacheOf returns the folder of the node in which a built-in FUSE pod caches, or "". It is
// one that the pod may write, so removing it gives the pod's author no new power.
func (r Runtime) cacheOf(pod *corev1.Pod) string {
	for _, container := range pod.Spec.Containers {
		for _, arg := range slices.Concat(container.Command, container.Args) {
			if dir, ok := strings.CutPrefix(arg, "--cache-dir="); ok {
				if host := onHost(pod, container, path.Clean(dir)); strings.HasSuffix(host, "/"+r.Key.String()) {
					return host
				}
			}
		}
	}
	return ""
}

// onHost returns the host path that a container has, whole and writable, at dir. A folder
// within a volume does not count: an injected pod has its Dataset as a host path, and a link
// among those files could lead anywhere on the node.
func onHost(pod *corev1.Pod, container corev1.Container, dir string) string {
	for _, mount := range container.VolumeMounts {
		if path.Clean(mount.MountPath) != dir || mount.ReadOnly || mount.SubPath != "" || mount.SubPathExpr != "" {
			continue
		}
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				return path.Clean(volume.HostPath.Path)
			}
		}
	}
	return ""
}

func within(inner, dir string) bool {
	return strings.HasPrefix(path.Clean(inner)+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
}
