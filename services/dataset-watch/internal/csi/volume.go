package csi

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"quintet.dev/services/dataset-watch/internal/csi/mounts"
)

// volume is what a PersistentVolume's attributes say.
type volume struct {
	// path is where the FUSE pod mounts, and sub the part of it that is published.
	path, sub string
	runtime   types.NamespacedName
	// claim has the name of the volume's Dataset. A request does not tell it.
	claim              types.NamespacedName
	symlink, skipCheck bool
}

func volumeFrom(attributes map[string]string) volume {
	skips := strings.Split(attributes["fluid.io/skip-check-mount-ready-target"], ",")
	return volume{
		path: attributes["fluid_path"], sub: filepath.Clean(strings.TrimLeft(attributes["fluid_sub_path"], "/")),
		runtime: types.NamespacedName{Namespace: attributes["runtime_namespace"], Name: attributes["runtime_name"]},
		symlink: attributes["node_publish_method"] == "symlink",
		skipCheck: slices.ContainsFunc(skips, func(skip string) bool {
			return slices.Contains([]string{"All", "MountPod"}, strings.TrimSpace(skip))
		}),
	}
}

func volumeOf(stored *corev1.PersistentVolume) (volume, bool) {
	source := stored.Spec.CSI
	if source == nil || source.Driver != Driver {
		return volume{}, false
	}
	v := volumeFrom(source.VolumeAttributes)
	if ref := stored.Spec.ClaimRef; ref != nil {
		v.claim = types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	}
	if v.runtime.Name == "" || v.runtime.Namespace == "" {
		v.runtime = v.claim
	}
	return v, true
}

// locate checks that the volume stays under a mount root, and spells its path as the mount table does.
func (v volume) locate(roots []string) (volume, error) {
	if v.path == "" {
		return v, errors.New("the volume has no attribute fluid_path; use the claim that a Dataset makes")
	}
	if !filepath.IsLocal(v.sub) {
		return v, fmt.Errorf("fluid_sub_path %q leaves the dataset; give a path inside it", v.sub)
	}
	for _, root := range roots {
		if inner, err := filepath.Rel(root, v.path); err == nil && inner != "." && filepath.IsLocal(inner) {
			v.path = filepath.Join(resolved(root), inner)
			return v, nil
		}
	}
	return v, fmt.Errorf("fluid_path %q is not under %s; add its root to the node plugin's --mount-root", v.path, strings.Join(roots, " or "))
}

// resolved follows the links in an administrator's path, if it exists.
func resolved(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, filepath.Clean(path))
}

// publication is a volume's place in a pod's folder.
type publication struct {
	pod, volume, point string
	// subPaths are the binds that the kubelet has made of parts of it.
	subPaths []string
}

// publications finds every CSI driver's volumes in the kubelet's folder of pods.
func publications(table mounts.Table, podsDir string) []publication {
	var found []publication
	subPaths := map[[2]string][]string{}
	for _, m := range table.Under(podsDir) {
		switch parts := strings.Split(strings.TrimPrefix(m.Point, podsDir+"/"), "/"); {
		case len(parts) != 5:
		case parts[1] == "volumes" && parts[2] == "kubernetes.io~csi" && parts[4] == "mount":
			found = append(found, publication{pod: parts[0], volume: parts[3], point: m.Point})
		case parts[1] == "volume-subpaths":
			key := [2]string{parts[0], parts[2]}
			subPaths[key] = append(subPaths[key], m.Point)
		}
	}
	for i, p := range found {
		found[i].subPaths = subPaths[[2]string{p.pod, p.volume}]
	}
	return found
}

func (p *plugin) publications(table mounts.Table) []publication {
	return publications(table, filepath.Join(resolved(p.kubeletRoot), "pods"))
}
