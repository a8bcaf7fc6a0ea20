package tidy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// Ledger is what the plugin must remember of a runtime in order to clear up after it has gone.
type Ledger struct {
	// Caches has each cache folder's runtime.
	Caches map[string]types.NamespacedName `json:"caches,omitempty"`
	// Labels are the cache labels that the plugin has set.
	Labels []string `json:"labels,omitempty"`
}

// Node is what was observed.
type Node struct {
	Labels map[string]string
	// Pods are those on the node.
	Pods     []corev1.Pod
	Runtimes []Runtime
	// Exists has every ThinRuntime, also those that are not in Runtimes.
	Exists map[types.NamespacedName]bool
	// Claims gives the runtime behind a claim, which for a reference is its source's.
	Claims map[types.NamespacedName]types.NamespacedName
	// Bound has the runtimes of which a volume is published.
	Bound map[types.NamespacedName]bool
	// Unsent has the cache folders that hold files not yet uploaded, or that could not be read.
	Unsent map[string]bool
	Ledger Ledger
}

// Plan is what to change.
type Plan struct {
	// Labels is a merge patch: nil removes a label.
	Labels       map[string]*string
	RemoveCaches []string
	// Ledger is to be stored first. It forgets a cache only once that has been removed.
	Ledger Ledger
}

// Removes reports whether the plan takes anything away, and so must not rest on a lagging cache.
func (p Plan) Removes() bool {
	return len(p.RemoveCaches) > 0 || slices.Contains(slices.Collect(maps.Values(p.Labels)), nil)
}

// Plan leaves alone the labels of runtimes that it does not know, such as other engines'.
func (n Node) Plan() Plan {
	plan := Plan{Labels: map[string]*string{}, Ledger: Ledger{Caches: map[string]types.NamespacedName{}}}
	maps.Copy(plan.Ledger.Caches, n.Ledger.Caches)
	labels := map[string]string{}
	maps.Copy(labels, n.Labels)
	for _, label := range n.Ledger.Labels {
		delete(labels, label)
	}

	superseded := map[string]bool{}
	for _, r := range n.Runtimes {
		fuses := n.unfinished(r.isFusePod)
		for _, pod := range fuses {
			dir := r.cacheOf(pod)
			if !r.BuiltIn || dir == "" {
				continue
			}
			plan.Ledger.Caches[dir] = r.Key
			for old, owner := range n.Ledger.Caches {
				if owner == r.Key && old != dir {
					superseded[old] = true
				}
			}
		}

		cached, unsent := r.BuiltIn && len(fuses) > 0, false
		for dir, owner := range plan.Ledger.Caches {
			if owner == r.Key {
				cached, unsent = cached || r.BuiltIn, unsent || n.Unsent[dir]
			}
		}
		delete(labels, r.storageLabel())
		if !r.Deleting && (cached || len(n.unfinished(r.isWorker)) > 0) {
			labels[r.storageLabel()] = "true"
			plan.Ledger.Labels = append(plan.Ledger.Labels, r.storageLabel())
		}

		switch {
		case n.uses(r.Key):
			labels[r.FuseLabel] = "true"
		case unsent:
			// Only a FUSE pod can upload them.
		case r.Policy == fluid.CleanOnDemand, r.Policy == fluid.CleanOnFuseChanged && slices.ContainsFunc(fuses, r.isStale):
			delete(labels, r.FuseLabel)
		}
	}

	for _, dir := range slices.Sorted(maps.Keys(plan.Ledger.Caches)) {
		owner := plan.Ledger.Caches[dir]
		if (superseded[dir] || !n.Exists[owner]) && !n.Unsent[dir] && !n.caching(owner, dir) {
			plan.RemoveCaches = append(plan.RemoveCaches, dir)
		}
	}
	for _, label := range n.Ledger.Labels {
		// One that is still on the node is remembered until its removal has worked.
		if _, set := n.Labels[label]; set {
			plan.Ledger.Labels = append(plan.Ledger.Labels, label)
		}
	}
	slices.Sort(plan.Ledger.Labels)
	plan.Ledger.Labels = slices.Compact(plan.Ledger.Labels)

	recount(labels)
	for key, value := range labels {
		if was, ok := n.Labels[key]; !ok || was != value {
			plan.Labels[key] = &value
		}
	}
	for key := range n.Labels {
		if _, ok := labels[key]; !ok {
			plan.Labels[key] = nil
		}
	}
	return plan
}

// recount counts other engines' caches too. Their labels with a capacity have the same
// prefix, but are not "true".
func recount(labels map[string]string) {
	count := 0
	for key, value := range labels {
		if strings.HasPrefix(key, prefixStorage) && value == "true" {
			count++
		}
	}
	delete(labels, labelCount)
	if count > 0 {
		labels[labelCount] = strconv.Itoa(count)
	}
}

func (n Node) unfinished(test func(*corev1.Pod) bool) []*corev1.Pod {
	var pods []*corev1.Pod
	for i := range n.Pods {
		if pod := &n.Pods[i]; pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && test(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// uses counts pods as well as binds: a pod may still wait for its volume, or have it by a
// symbolic link, and one that was deleted by force may still run.
func (n Node) uses(runtime types.NamespacedName) bool {
	return n.Bound[runtime] || len(n.unfinished(func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			claim := volume.PersistentVolumeClaim
			return claim != nil && n.Claims[types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}] == runtime
		})
	})) > 0
}

// caching reports whether a FUSE pod, which may outlive its runtime, still caches in dir.
func (n Node) caching(runtime types.NamespacedName, dir string) bool {
	return len(n.unfinished(func(pod *corev1.Pod) bool { return Runtime{Key: runtime}.cacheOf(pod) == dir })) > 0
}

// Named reports whether a pod has a host path at or under dir. A finished pod counts,
// since the kubelet may not be done with it.
func Named(pods []corev1.Pod, dir string) bool {
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.HostPath != nil && within(volume.HostPath.Path, dir)
		})
	})
}
