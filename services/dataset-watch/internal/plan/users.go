package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/shared/condition"
)

const (
	// AnnotationDatasetsInUse lists the Datasets of a pod that injection has changed.
	AnnotationDatasetsInUse = "fluid.io/datasets-in-use"

	labelInjected        = "done.sidecar.fluid.io/inject"
	prefixSidecarDataset = "container-dataset-mapping.sidecar.fluid.io/"
)

// Concerns returns the names under which a pod matters to some plan: its claims, the
// Datasets that its sidecars mount, and the runtime whose pod it is.
func Concerns(pod *corev1.Pod) []types.NamespacedName {
	return lastOfEach(types.NamespacedName.String, claimsOf(pod), sidecarsOf(pod), RuntimeOf(pod))
}

// RuntimeOf returns the runtime, if any, for which a pod mounts or reads a backup.
func RuntimeOf(pod *corev1.Pod) []types.NamespacedName {
	if role := pod.Labels["role"]; role == roleFuse || role == roleRestore {
		return []types.NamespacedName{{Namespace: pod.Namespace, Name: pod.Labels["release"]}}
	}
	return nil
}

// IsFluidPod reports whether a pod is a runtime's, or has a sidecar of one.
func IsFluidPod(pod *corev1.Pod) bool {
	return pod.Labels[LabelManagedBy] == ManagedByFluid || pod.Labels["role"] == roleFuse
}

func claimsOf(pod *corev1.Pod) []types.NamespacedName {
	var keys []types.NamespacedName
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			keys = append(keys, types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName})
		}
	}
	return keys
}

// sidecarsOf finds the Datasets of a pod whose claims injection has replaced.
func sidecarsOf(pod *corev1.Pod) []types.NamespacedName {
	if pod.Labels[labelInjected] != "true" {
		return nil
	}
	names := strings.FieldsFunc(pod.Annotations[AnnotationDatasetsInUse], func(r rune) bool { return r == ',' })
	for key, value := range pod.Labels {
		if name, ok := strings.CutPrefix(value, pod.Namespace+"_"); ok && strings.HasPrefix(key, prefixSidecarDataset) {
			names = append(names, name)
		}
	}
	var keys []types.NamespacedName
	for _, name := range names {
		keys = append(keys, types.NamespacedName{Namespace: pod.Namespace, Name: name})
	}
	return keys
}

// pods returns the unfinished pods that pass a test. A terminating pod still has its files open.
func (o *Observed) pods(test func(*corev1.Pod) bool) []*corev1.Pod {
	var pods []*corev1.Pod
	for i := range o.Pods {
		if pod := &o.Pods[i]; pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && test(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// namesClaim reports whether a pod names the Dataset's claim, or a referrer's, which the same FUSE pods serve.
func (o *Observed) namesClaim(pod *corev1.Pod) bool {
	foreign := o.Claim != nil && o.ownClaim() == nil
	return slices.ContainsFunc(claimsOf(pod), func(key types.NamespacedName) bool {
		return key == o.Key && !foreign || slices.Contains(o.Referrers, key)
	})
}

// mounters returns the pods that have the volume on a node. One that is not scheduled
// does not count: it may be waiting for the very claim that is to be made again.
func (o *Observed) mounters() []*corev1.Pod {
	return o.pods(func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && o.namesClaim(pod) })
}

// holders returns the pods that keep the Dataset from being deleted.
func (o *Observed) holders() []*corev1.Pod {
	claim := o.ownClaim()
	usable := claim != nil && claim.DeletionTimestamp == nil
	return o.pods(func(pod *corev1.Pod) bool {
		return o.namesClaim(pod) && (usable || pod.Spec.NodeName != "") || slices.Contains(sidecarsOf(pod), o.Key)
	})
}

func (o *Observed) busyNodes() map[string]bool {
	nodes := map[string]bool{}
	for _, pod := range o.mounters() {
		nodes[pod.Spec.NodeName] = true
	}
	return nodes
}

// FusePods returns the live pods of the runtime's DaemonSet, by name.
func (o *Observed) FusePods() []*corev1.Pod {
	set := o.ownDaemonSet()
	pods := o.pods(func(pod *corev1.Pod) bool {
		return set != nil && metav1.IsControlledBy(pod, set) && pod.DeletionTimestamp == nil
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (o *Observed) podNames(pods []*corev1.Pod) string {
	var names []string
	for _, pod := range pods {
		names = append(names, strings.TrimPrefix(pod.Namespace+"/"+pod.Name, o.Key.Namespace+"/"))
	}
	return condition.Names(names)
}
