package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/shared/condition"
)

const (
	optionHostVolume = "fluid.fuse.hostvolume"
	prefixHostVolume = "fluid-fuse-hostvolume-"
)

// imageFolders hold what a privileged container runs, which a Dataset's author must not replace.
var imageFolders = []string{"/bin", "/sbin", "/usr", "/lib", "/lib32", "/lib64", "/etc", "/proc", "/sys", "/dev"}

// addHostVolumes adds the host paths that the Dataset's mounts ask for.
func (b *builder) addHostVolumes(pod *corev1.PodSpec) error {
	count := 0
	for i, mount := range b.Dataset.Spec.Mounts {
		value, ok := mount.Options[optionHostVolume]
		if !ok {
			continue
		}
		refuse := func(cure string) error {
			return condition.Invalid(ReasonInvalidMount, "spec.mounts[%d].options[%s]: %q %s", i, optionHostVolume, value, cure)
		}
		host, inside, split := strings.Cut(value, ":")
		if !split {
			inside = host
		}
		host, inside = path.Clean(host), path.Clean(inside)
		taken := slices.ContainsFunc(pod.Containers[0].VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == inside })
		switch {
		case !path.IsAbs(host) || !path.IsAbs(inside) || strings.Contains(inside, ":"):
			return refuse("must be /HOST/PATH or /HOST/PATH:/CONTAINER/PATH")
		case !isUnder(host, b.settings.LocalRoots):
			return refuse(fmt.Sprintf("is not under the service's --local-roots (%s); choose a path that is, or have an administrator add its folder",
				strings.Join(b.settings.LocalRoots, ", ")))
		case taken || inside == "/" || isUnder(inside, imageFolders):
			return refuse("would hide another volume or the image's own files; choose another path in the container")
		}
		addVolume(pod, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: host}},
			corev1.VolumeMount{Name: fmt.Sprint(prefixHostVolume, count), MountPath: inside, ReadOnly: b.readOnly()})
		count++
	}
	return nil
}

// confineHostVolumes turns each of those into a subPath of its root. A hostPath follows any
// link that a writer has left on the way, and a subPath cannot leave its volume.
func (b *builder) confineHostVolumes(pod *corev1.PodSpec) {
	for i, volume := range pod.Volumes {
		if volume.HostPath == nil || !strings.HasPrefix(volume.Name, prefixHostVolume) {
			continue
		}
		host := volume.HostPath.Path
		root := outermostRoot(host, b.settings.LocalRoots)
		pod.Volumes[i].HostPath = &corev1.HostPathVolumeSource{Path: root, Type: volume.HostPath.Type}
		for j := range pod.Containers[0].VolumeMounts {
			if mount := &pod.Containers[0].VolumeMounts[j]; mount.Name == volume.Name {
				mount.SubPath = strings.TrimPrefix(path.Join(strings.TrimPrefix(host, root), mount.SubPath), "/")
			}
		}
	}
}

// isUnder reports whether a clean path is one of roots or lies beneath one.
func isUnder(file string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return strings.HasPrefix(file+"/", strings.TrimSuffix(path.Clean(root), "/")+"/")
	})
}
