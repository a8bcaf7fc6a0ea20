package service

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/inject"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/render"
)

// renderScripts returns the ConfigMaps for injected pods, which a namespace's runtimes share.
func renderScripts(objects, made []client.Object) (scripts []client.Object) {
	byNamespace := map[string][]inject.Served{}
	all := slices.Concat(objects, made)
	for _, volume := range render.OfType[*corev1.PersistentVolume](made) {
		key := types.NamespacedName{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}
		runtime := find[*fluid.ThinRuntime](all, key)
		fuse := find[*appsv1.DaemonSet](made, types.NamespacedName{Namespace: key.Namespace, Name: plan.DaemonSetName(key.Name)})
		if runtime != nil && fuse != nil {
			byNamespace[key.Namespace] = append(byNamespace[key.Namespace], inject.Served{Runtime: runtime, Volume: volume, Fuse: &fuse.Spec.Template.Spec})
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		for _, configMap := range inject.Scripts(byNamespace[namespace]) {
			scripts = append(scripts, configMap)
		}
	}
	return scripts
}
