package inject

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

const (
	labelDatasetCount = "fluid.io/dataset-num"
	nodeWeight        = 100
)

var localityWeights = map[string]int32{corev1.LabelTopologyZone: 50, corev1.LabelTopologyRegion: 20}

// steer changes a pod that mounts its claims through the node plugin.
func (in *injection) steer() error {
	if len(in.used) == 0 {
		in.prefer(nodeWeight, corev1.NodeSelectorRequirement{Key: labelDatasetCount, Operator: corev1.NodeSelectorOpDoesNotExist})
		return nil
	}
	ownLocality := selectsLocality(&in.pod.Spec)
	for _, name := range slices.Sorted(maps.Keys(in.used)) {
		cache := in.used[name].Cache
		for _, key := range slices.Sorted(maps.Keys(cache.NodeSelector)) {
			in.require(labelIs(key, cache.NodeSelector[key]))
		}
		switch {
		case ownLocality || cache.Label == "":
		case in.pod.Labels["fluid.io/dataset."+name+".sched"] == "required":
			in.require(labelIs(cache.Label, "true"))
		default:
			in.prefer(nodeWeight, labelIs(cache.Label, "true"))
			for _, need := range requirements(cache.Affinity) {
				if weight, ok := localityWeights[need.Key]; ok {
					in.prefer(weight, need)
				}
			}
		}
	}
	if err := in.addPrefetcher(); err != nil {
		return err
	}
	// Only such a mount sees the fresh bind that follows a restart of the FUSE pod.
	for _, volume := range in.pod.Spec.Volumes {
		if in.datasetBehind(volume) == nil {
			continue
		}
		for _, container := range in.containers() {
			for _, mount := range mountsOf(container, volume.Name) {
				if mount.MountPropagation == nil && !isRecursivelyReadOnly(mount) {
					mount.MountPropagation = new(corev1.MountPropagationHostToContainer)
				}
			}
		}
	}
	return nil
}

// isRecursivelyReadOnly reports whether a mount has the option that rules out propagation.
func isRecursivelyReadOnly(mount *corev1.VolumeMount) bool {
	return mount.RecursiveReadOnly != nil && *mount.RecursiveReadOnly != corev1.RecursiveReadOnlyDisabled
}

func mountsOf(container *corev1.Container, volume string) []*corev1.VolumeMount {
	var mounts []*corev1.VolumeMount
	for i := range container.VolumeMounts {
		if container.VolumeMounts[i].Name == volume {
			mounts = append(mounts, &container.VolumeMounts[i])
		}
	}
	return mounts
}

func labelIs(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

func requirements(affinity *corev1.NodeAffinity) []corev1.NodeSelectorRequirement {
	if affinity == nil || affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	var all []corev1.NodeSelectorRequirement
	for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		all = append(all, term.MatchExpressions...)
	}
	return all
}

func selectsLocality(pod *corev1.PodSpec) bool {
	keys := slices.Collect(maps.Keys(pod.NodeSelector))
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		needs := requirements(pod.Affinity.NodeAffinity)
		for _, term := range pod.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			needs = append(needs, term.Preference.MatchExpressions...)
		}
		for _, need := range needs {
			keys = append(keys, need.Key)
		}
	}
	return slices.ContainsFunc(keys, func(key string) bool { return localityWeights[key] > 0 })
}

func (in *injection) nodeAffinity() *corev1.NodeAffinity {
	spec := &in.pod.Spec
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	return spec.Affinity.NodeAffinity
}

// require adds a need to every term, since terms are alternatives.
func (in *injection) require(need corev1.NodeSelectorRequirement) {
	affinity := in.nodeAffinity()
	selector := affinity.RequiredDuringSchedulingIgnoredDuringExecution
	if selector == nil || len(selector.NodeSelectorTerms) == 0 {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{need}}},
		}
		return
	}
	for i := range selector.NodeSelectorTerms {
		// An empty term matches no node, and would start to.
		if term := &selector.NodeSelectorTerms[i]; len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchExpressions = appendNew(term.MatchExpressions, need)
		}
	}
}

func (in *injection) prefer(weight int32, need corev1.NodeSelectorRequirement) {
	terms := &in.nodeAffinity().PreferredDuringSchedulingIgnoredDuringExecution
	*terms = appendNew(*terms, corev1.PreferredSchedulingTerm{
		Weight: weight, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{need}},
	})
}

func appendNew[T any](list []T, item T) []T {
	if slices.ContainsFunc(list, func(other T) bool { return equality.Semantic.DeepEqual(other, item) }) {
		return list
	}
	return append(list, item)
}
