package plan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// merge returns the runtime's spec with its profile's beneath it. It shares memory with neither.
func merge(profile fluid.ThinRuntimeProfileSpec, runtime fluid.ThinRuntimeSpec) fluid.ThinRuntimeSpec {
	base, spec := profile.DeepCopy(), *runtime.DeepCopy()
	spec.Volumes = lastOfEach(func(v corev1.Volume) string { return v.Name }, base.Volumes, spec.Volumes)
	spec.ImagePullSecrets = firstList(spec.ImagePullSecrets, base.ImagePullSecrets)

	fuse := &spec.Fuse
	mergeComponent(&fuse.ThinComponentSpec, base.Fuse.ThinComponentSpec, spec.ImagePullSecrets)
	fuse.Command = firstList(fuse.Command, base.Fuse.Command)
	fuse.Args = firstList(fuse.Args, base.Fuse.Args)
	fuse.Options = overlay(base.Fuse.Options, fuse.Options)
	fuse.CleanPolicy = cmp.Or(fuse.CleanPolicy, base.Fuse.CleanPolicy)
	fuse.PodMetadata.Labels = overlay(base.Fuse.PodMetadata.Labels, fuse.PodMetadata.Labels)
	fuse.PodMetadata.Annotations = overlay(base.Fuse.PodMetadata.Annotations, fuse.PodMetadata.Annotations)
	above, beneath := cmp.Or(fuse.Lifecycle, &corev1.Lifecycle{}), cmp.Or(base.Fuse.Lifecycle, &corev1.Lifecycle{})
	fuse.Lifecycle = &corev1.Lifecycle{
		PreStop:    cmp.Or(above.PreStop, beneath.PreStop),
		PostStart:  cmp.Or(above.PostStart, beneath.PostStart),
		StopSignal: cmp.Or(above.StopSignal, beneath.StopSignal),
	}

	mergeComponent(&spec.Worker.ThinComponentSpec, base.Worker.ThinComponentSpec, spec.ImagePullSecrets)
	spec.Worker.Enabled = spec.Worker.Enabled || base.Worker.Enabled
	spec.Replicas = cmp.Or(spec.Replicas, spec.Worker.Replicas, base.Worker.Replicas)
	return spec
}

func mergeComponent(c *fluid.ThinComponentSpec, base fluid.ThinComponentSpec, pullSecrets []corev1.LocalObjectReference) {
	c.Image = cmp.Or(c.Image, base.Image)
	c.ImageTag = cmp.Or(c.ImageTag, base.ImageTag)
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, base.ImagePullPolicy)
	c.ImagePullSecrets = firstList(c.ImagePullSecrets, base.ImagePullSecrets, pullSecrets)
	c.NetworkMode = cmp.Or(c.NetworkMode, base.NetworkMode)
	c.LivenessProbe = cmp.Or(c.LivenessProbe, base.LivenessProbe)
	c.ReadinessProbe = cmp.Or(c.ReadinessProbe, base.ReadinessProbe)
	c.NodeSelector = overlay(base.NodeSelector, c.NodeSelector)
	c.Env = joinEnv(base.Env, c.Env)
	c.VolumeMounts = lastOfEach(func(m corev1.VolumeMount) string { return m.MountPath }, base.VolumeMounts, c.VolumeMounts)
	c.Ports = lastOfEach(func(p corev1.ContainerPort) string {
		return fmt.Sprint(p.ContainerPort, cmp.Or(p.Protocol, corev1.ProtocolTCP))
	}, base.Ports, c.Ports)
	c.Resources.Requests = overlay(base.Resources.Requests, c.Resources.Requests)
	c.Resources.Limits = overlay(base.Resources.Limits, c.Resources.Limits)
}

func joinEnv(lists ...[]corev1.EnvVar) []corev1.EnvVar {
	return lastOfEach(func(e corev1.EnvVar) string { return e.Name }, lists...)
}

// lastOfEach joins lists. A server-side apply refuses two items with one key, so a
// repeat takes the place of the first.
func lastOfEach[T any](key func(T) string, lists ...[]T) []T {
	var joined []T
	place := map[string]int{}
	for _, item := range slices.Concat(lists...) {
		if i, repeat := place[key(item)]; repeat {
			joined[i] = item
			continue
		}
		place[key(item)] = len(joined)
		joined = append(joined, item)
	}
	return joined
}

func firstList[T any](lists ...[]T) []T {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}
