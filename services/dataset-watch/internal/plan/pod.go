package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// podTemplate returns what the FUSE pods and the workers have in common. Its one
// container is named after its role.
func (b *builder) podTemplate(role string, component fluid.ThinComponentSpec, extra fluid.PodMetadata, labels map[string]string) *corev1.PodTemplateSpec {
	image := component.Image
	if component.ImageTag != "" {
		image += ":" + component.ImageTag
	}
	noMesh := map[string]string{"sidecar.istio.io/inject": "false"}
	template := &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: overlay(noMesh, extra.Labels, labels), Annotations: overlay(noMesh, extra.Annotations)},
		Spec: corev1.PodSpec{
			ImagePullSecrets:   lastOfEach(func(r corev1.LocalObjectReference) string { return r.Name }, component.ImagePullSecrets),
			NodeSelector:       component.NodeSelector,
			HostNetwork:        component.NetworkMode != fluid.ContainerNetwork,
			DNSPolicy:          corev1.DNSClusterFirstWithHostNet,
			EnableServiceLinks: new(false),
			Containers: []corev1.Container{{
				Name: role, Image: image, ImagePullPolicy: component.ImagePullPolicy,
				Env: component.Env, Ports: component.Ports, Resources: component.Resources,
				LivenessProbe: component.LivenessProbe, ReadinessProbe: component.ReadinessProbe,
				SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
			}},
		},
	}
	b.addCache(&template.Spec)
	for _, mount := range component.VolumeMounts {
		i := slices.IndexFunc(b.spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		addVolume(&template.Spec, b.spec.Volumes[i].VolumeSource, mount)
	}
	return template
}

func (b *builder) addCache(pod *corev1.PodSpec) {
	levels := b.spec.TieredStore.Levels
	if len(levels) == 0 || levels[0].Path == "" {
		return
	}
	level := levels[0]
	source := hostFolder(level.Path)
	if level.VolumeType == fluid.VolumeTypeEmptyDir {
		source = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		if level.VolumeSource != nil && level.VolumeSource.EmptyDir != nil {
			source.EmptyDir = level.VolumeSource.EmptyDir
		} else if level.MediumType == fluid.MediumMemory {
			source.EmptyDir.Medium = corev1.StorageMediumMemory
		}
	}
	addVolume(pod, source, corev1.VolumeMount{Name: "cache-dir", MountPath: level.Path})
}

func hostFolder(path string) corev1.VolumeSource {
	return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: new(corev1.HostPathDirectoryOrCreate)}}
}

// addVolume mounts a volume in the pod's container, in place of any with its name or path.
func addVolume(pod *corev1.PodSpec, source corev1.VolumeSource, mount corev1.VolumeMount) {
	container := &pod.Containers[0]
	container.VolumeMounts = lastOfEach(func(m corev1.VolumeMount) string { return m.MountPath }, container.VolumeMounts, []corev1.VolumeMount{mount})
	pod.Volumes = lastOfEach(func(v corev1.Volume) string { return v.Name }, pod.Volumes, []corev1.Volume{{Name: mount.Name, VolumeSource: source}})
}
