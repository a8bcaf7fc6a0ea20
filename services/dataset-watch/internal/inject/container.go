package inject

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/services/dataset-watch/internal/mount/contract"
	"quintet.dev/services/dataset-watch/internal/plan"
)

const (
	labelWait     = "fuse.sidecar.poststart.fluid.io/inject"
	labelCacheDir = "cachedir.sidecar.fluid.io/inject"

	volumeHostMount = "thin-fuse-mount"
	volumeCache     = "cache-dir"
)

// sidecar is one Dataset's FUSE process in a pod.
type sidecar struct {
	*Claim
	index int
	// template is a copy of the DaemonSet's.
	template *corev1.PodSpec
	// target is where the container mounts, and subPath the folder there that a reference shows.
	target, subPath string
	// hostDir is the target's parent, as the node has it.
	hostDir string
	// foreign is the namespace of a reference's source, if that is another.
	foreign string
}

func (s *sidecar) name() string { return fmt.Sprintf("fluid-fuse-%d", s.index) }

// newSidecar takes the paths from the volume, which no namespace's users can edit.
func newSidecar(claim *Claim, index int) (*sidecar, error) {
	name := claim.DatasetName
	switch {
	case claim.Dataset.DeletionTimestamp != nil:
		return nil, fmt.Errorf("the Dataset %s is being deleted, and takes no new sidecars", name)
	case claim.Volume == nil || claim.Fuse == nil || len(claim.Fuse.Spec.Template.Spec.Containers) == 0:
		return nil, fmt.Errorf("the Dataset %s has no volume and FUSE DaemonSet of a ThinRuntime to make a sidecar from; its Ready condition says why", name)
	case len(claim.MissingSecrets) > 0:
		return nil, fmt.Errorf("the Dataset %s is a reference, and Secrets are not copied for it; create Secret %s in namespace %s, or use the label %s instead",
			name, strings.Join(claim.MissingSecrets, ", "), claim.Dataset.Namespace, labelServerful)
	}
	attributes := claim.Volume.Spec.CSI.VolumeAttributes
	s := &sidecar{
		Claim: claim, index: index, template: claim.Fuse.Spec.Template.Spec.DeepCopy(),
		target: attributes["fluid_path"], subPath: strings.Trim(attributes["fluid_sub_path"], "/"),
	}
	if namespace := attributes["runtime_namespace"]; namespace != claim.Dataset.Namespace {
		s.foreign = namespace
	}
	claims := ClaimNames(s.template.Volumes)
	switch {
	case slices.Contains(strings.Split(s.subPath, "/"), ".."):
		return nil, fmt.Errorf("the Dataset %s refers to %q, which is outside its source; remove the \"..\"", name, s.subPath)
	case len(claims) > 0 && s.foreign != "":
		return nil, fmt.Errorf("the Dataset %s reads PersistentVolumeClaim %s of namespace %s, which a sidecar here cannot mount; use the label %s instead",
			name, claims[0], s.foreign, labelServerful)
	case !slices.ContainsFunc(s.template.Volumes, s.isHostMount):
		return nil, fmt.Errorf("DaemonSet %s does not mount %s, the folder of Dataset %s; try again when the Dataset is Ready", claim.Fuse.Name, path.Dir(s.target), name)
	}
	return s, nil
}

func (s *sidecar) isHostMount(volume corev1.Volume) bool {
	return volume.Name == volumeHostMount && volume.HostPath != nil && path.Clean(volume.HostPath.Path) == path.Dir(s.target)
}

// isBuiltIn reports whether a container runs our supervisor.
func isBuiltIn(container *corev1.Container) bool {
	command := slices.Concat(container.Command, container.Args)
	return len(command) > 1 && command[0] == plan.Binary && command[1] == "mount"
}

// container returns a sidecar's container, and adds to the pod what that needs.
func (in *injection) container(s *sidecar) corev1.Container {
	container := &s.template.Containers[0]
	container.Name = s.name()
	builtIn := isBuiltIn(container)
	in.moveVolumes(s, container, builtIn)
	in.setRights(container)
	for _, secret := range s.template.ImagePullSecrets {
		in.pod.Spec.ImagePullSecrets = appendNew(in.pod.Spec.ImagePullSecrets, secret)
	}
	if in.Native {
		container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}

	// The node's ports belong to the DaemonSet's pods, and the pod's to its application.
	container.Ports = slices.DeleteFunc(container.Ports, func(port corev1.ContainerPort) bool { return builtIn || strings.HasSuffix(port.Name, "-metrics") })
	for i := range container.Ports {
		container.Ports[i].HostPort, container.Ports[i].HostIP = 0, ""
	}
	if builtIn {
		container.Args = append(container.Args, contract.SidecarFlag)
		container.ReadinessProbe, container.LivenessProbe, container.StartupProbe = nil, nil, nil
		if grace := in.pod.Spec.TerminationGracePeriodSeconds; grace != nil && s.template.TerminationGracePeriodSeconds != nil &&
			*grace < *s.template.TerminationGracePeriodSeconds && !slices.Contains(s.Volume.Spec.AccessModes, corev1.ReadOnlyMany) {
			in.warn("writes to Dataset %s that are not uploaded %d s after the pod is told to stop are lost; raise spec.terminationGracePeriodSeconds for large ones", s.DatasetName, *grace)
		}
	}

	switch {
	case in.pod.Labels[labelWait] == "false":
	case builtIn && s.subPath == "":
		setPostStart(container, plan.Binary, "mount-check", s.target)
	case builtIn:
		setPostStart(container, plan.Binary, "mount-check", s.target, s.subPath)
	default:
		// The hook carries its own copy: whoever may edit a ConfigMap must not thereby run
		// commands in a privileged container.
		check := sidecarScript(MountType(s.Volume))
		check.mount(container, in.addVolume(fmt.Sprintf("default-check-mount-%d", s.index), check.source()))
		setPostStart(container, "sh", "-c", check.text, check.path(), path.Dir(s.target), MountType(s.Volume), s.subPath)
	}
	return *container
}

// moveVolumes adds the volumes that a sidecar keeps to the pod, and renames its mounts.
func (in *injection) moveVolumes(s *sidecar, container *corev1.Container, builtIn bool) {
	renamed := map[string]string{}
	for _, volume := range s.template.Volumes {
		switch {
		case len(mountsOf(container, volume.Name)) == 0, s.isHostMount(volume) && in.unprivileged():
			continue
		case s.isHostMount(volume):
			volume.HostPath = &corev1.HostPathVolumeSource{Path: s.hostDir, Type: new(corev1.HostPathDirectoryOrCreate)}
		case volume.Name == volumeCache && builtIn:
			// Two rclone processes would corrupt a cache that they share.
			volume.VolumeSource = corev1.VolumeSource{EmptyDir: cmp.Or(volume.EmptyDir, &corev1.EmptyDirVolumeSource{})}
		case volume.Name == volumeCache && in.pod.Labels[labelCacheDir] != "true":
			continue
		}
		renamed[volume.Name] = in.addVolume(dnsLabel(volume.Name, fmt.Sprintf("-%d", s.index)), volume.VolumeSource)
	}
	// A mount that kept its name could get a volume of the pod's author.
	container.VolumeDevices = nil
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return renamed[mount.Name] == "" })
	for i, mount := range container.VolumeMounts {
		container.VolumeMounts[i].Name = renamed[mount.Name]
	}
}

// setRights makes a sidecar independent of the user that the pod runs as.
func (in *injection) setRights(container *corev1.Container) {
	security := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
	container.SecurityContext = security
	security.RunAsUser, security.RunAsGroup = cmp.Or(security.RunAsUser, new(int64(0))), cmp.Or(security.RunAsGroup, new(int64(0)))
	security.RunAsNonRoot = new(*security.RunAsUser != 0)
	if !in.unprivileged() {
		return
	}
	security.Privileged = new(false)
	if security.Capabilities != nil {
		security.Capabilities.Add = slices.DeleteFunc(security.Capabilities.Add, grants("SYS_ADMIN"))
	}
	for i, mount := range container.VolumeMounts {
		if mount.MountPropagation != nil && *mount.MountPropagation == corev1.MountPropagationBidirectional {
			container.VolumeMounts[i].MountPropagation = new(corev1.MountPropagationHostToContainer)
		}
	}
}
