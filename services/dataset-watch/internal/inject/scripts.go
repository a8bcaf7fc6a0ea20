package inject

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
)

// LabelScripts marks the ConfigMaps that [Scripts] returns.
const LabelScripts = "quintet.dev/mount-scripts"

// maxOwners keeps a script from being rewritten for each new runtime of a large namespace.
const maxOwners = 5

var (
	//go:embed check-mount.sh
	sidecarText string
	//go:embed check-fluid-mount-ready.sh
	appText string

	appScript = script{configMap: "check-fluid-mount-ready", file: "check-fluid-mount-ready.sh", text: appText}
)

type script struct{ configMap, file, text string }

func sidecarScript(mountType string) script {
	const suffix = "-default-check-mount"
	name := strings.ToLower(mountType) + suffix
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		name = dnsLabel(mountType, suffix)
	}
	return script{configMap: name, file: "check-mount.sh", text: sidecarText}
}

func (s script) path() string { return "/" + s.file }

func (s script) source() corev1.VolumeSource {
	return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: s.configMap}, DefaultMode: new(int32(0o755)),
		// Ours is removed when no runtime has its type any more, and a pod may outlive that.
		Optional: new(s != appScript),
	}}
}

// mount leaves a container that has something else at the script's path as it is.
func (s script) mount(container *corev1.Container, volume string) {
	if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == s.path() }) {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: s.path(), SubPath: s.file, ReadOnly: true})
	}
}

// MountType returns the type of a Dataset's file system, as its profile gives it.
func MountType(volume *corev1.PersistentVolume) string {
	if volume == nil || volume.Spec.CSI == nil {
		return ""
	}
	return volume.Spec.CSI.VolumeAttributes["mount_type"]
}

// Served is a runtime with its Dataset's volume and its FUSE pods' template.
type Served struct {
	Runtime *fluid.ThinRuntime
	Volume  *corev1.PersistentVolume
	Fuse    *corev1.PodSpec
}

// Scripts returns the ConfigMaps that injected pods mount, given the runtimes of one
// namespace. Each is owned by the oldest few that need it, and so goes with the last of them.
func Scripts(served []Served) []*corev1.ConfigMap {
	served = slices.SortedFunc(slices.Values(served), func(a, b Served) int {
		return cmp.Or(a.Runtime.CreationTimestamp.Compare(b.Runtime.CreationTimestamp.Time), strings.Compare(a.Runtime.Name, b.Runtime.Name))
	})
	byName := map[string]*corev1.ConfigMap{}
	for _, one := range served {
		needs := []script{appScript}
		if len(one.Fuse.Containers) == 0 || !isBuiltIn(&one.Fuse.Containers[0]) {
			needs = append(needs, sidecarScript(MountType(one.Volume)))
		}
		for _, s := range needs {
			if byName[s.configMap] == nil {
				byName[s.configMap] = &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{
						Namespace: one.Runtime.Namespace, Name: s.configMap,
						Labels: map[string]string{plan.LabelManagedBy: plan.ManagedByFluid, LabelScripts: "true"},
					},
					Data: map[string]string{s.file: s.text},
				}
			}
			if owners := &byName[s.configMap].OwnerReferences; len(*owners) < maxOwners {
				*owners = append(*owners, metav1.OwnerReference{APIVersion: fluid.GroupVersion.String(), Kind: "ThinRuntime", Name: one.Runtime.Name, UID: one.Runtime.UID})
				slices.SortFunc(*owners, func(a, b metav1.OwnerReference) int { return strings.Compare(a.Name, b.Name) })
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *corev1.ConfigMap) int { return strings.Compare(a.Name, b.Name) })
}

// IsScript reports whether a ConfigMap with a script's name is ours, or Fluid's, which has no mark.
func IsScript(configMap *corev1.ConfigMap) bool {
	return configMap.Labels[LabelScripts] == "true" ||
		len(configMap.Data) == 1 && configMap.Data[appScript.file]+configMap.Data[sidecarScript("").file] != ""
}
