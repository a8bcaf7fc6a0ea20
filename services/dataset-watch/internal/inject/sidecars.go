package inject

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/platform"
)

const (
	labelAppWait       = "app.poststart.fluid.io/inject"
	prefixMapping      = "container-dataset-mapping.sidecar.fluid.io/"
	annotationPathMode = "default.fuse-sidecar.fluid.io/host-mount-path-mode"
)

// addSidecars changes a pod that brings its own FUSE processes.
func (in *injection) addSidecars() error {
	if err := in.checkPlatform(); err != nil || len(in.used) == 0 {
		return err
	}
	if err := in.checkInitContainers(); err != nil {
		return err
	}
	in.addAppScript()
	if err := in.addPrefetcher(); err != nil {
		return err
	}

	mounted := slices.DeleteFunc(slices.Clone(in.pod.Spec.Volumes), func(volume corev1.Volume) bool {
		return !slices.ContainsFunc(in.containers(), func(c *corev1.Container) bool { return len(mountsOf(c, volume.Name)) > 0 })
	})
	sidecars, err := in.planSidecars(in.datasetsOf(mounted))
	if err != nil || len(sidecars) == 0 {
		return err
	}
	if err := in.checkIsolation(); err != nil {
		return err
	}
	var containers []corev1.Container
	for _, s := range sidecars {
		if err := in.checkContainerName(s.name()); err != nil {
			return err
		}
		containers = append(containers, in.container(s))
		metav1.SetMetaDataLabel(&in.pod.ObjectMeta, prefixMapping+s.name(), mapping(s))
	}
	if in.Native {
		in.pod.Spec.InitContainers = append(containers, in.pod.Spec.InitContainers...)
	} else {
		in.pod.Spec.Containers = append(containers, in.pod.Spec.Containers...)
	}
	for _, s := range sidecars {
		in.replaceClaims(s)
	}
	in.pod.Labels[labelDone], in.pod.Labels[plan.LabelManagedBy] = "true", plan.ManagedByFluid
	return nil
}

func (in *injection) checkPlatform() error {
	switch name := platform.Of(in.pod); name {
	case platform.Default, platform.Unprivileged:
	case platform.None:
		return fmt.Errorf("the pod has the label %s and names no single platform; remove the empty annotation %s, or the label that $%s names",
			platform.LabelServerless, platform.Annotation, platform.EnvKey)
	default:
		return fmt.Errorf("the sidecar platform %q is unknown; set %s to %s or %s", name, platform.Annotation, platform.Default, platform.Unprivileged)
	}
	if mode := in.pod.Annotations[annotationPathMode]; mode != "" && mode != "fixed" && mode != "random-suffix" {
		return fmt.Errorf("annotation %s: %q is unknown; choose random-suffix or fixed", annotationPathMode, mode)
	}
	return nil
}

func (in *injection) unprivileged() bool { return platform.Of(in.pod) == platform.Unprivileged }

func (in *injection) checkInitContainers() error {
	if in.Native {
		return nil
	}
	for i := range in.pod.Spec.InitContainers {
		container := &in.pod.Spec.InitContainers[i]
		for _, volume := range in.pod.Spec.Volumes {
			if claim := in.datasetBehind(volume); claim != nil && len(mountsOf(container, volume.Name)) > 0 {
				return fmt.Errorf("init container %s mounts Dataset %s, and would run before its sidecar; use the label %s instead, or run the service with --sidecar-mode=native",
					container.Name, claim.DatasetName, labelServerful)
			}
		}
	}
	return nil
}

// checkIsolation refuses a pod whose containers could take over a privileged sidecar's process.
func (in *injection) checkIsolation() error {
	if shared := in.pod.Spec.ShareProcessNamespace; in.unprivileged() || shared == nil || !*shared {
		return nil
	}
	for _, container := range in.containers() {
		if security := container.SecurityContext; security != nil && security.Capabilities != nil && slices.ContainsFunc(security.Capabilities.Add, grants("SYS_PTRACE")) {
			return fmt.Errorf("container %s could trace the privileged sidecar; remove its capability SYS_PTRACE, or spec.shareProcessNamespace", container.Name)
		}
	}
	return nil
}

// grants matches the spellings under which a runtime adds a capability.
func grants(name string) func(corev1.Capability) bool {
	return func(added corev1.Capability) bool {
		plain := strings.TrimPrefix(strings.ToUpper(string(added)), "CAP_")
		return plain == name || plain == "ALL"
	}
}

// datasetsOf returns the names of the Datasets behind some volumes, sorted.
func (in *injection) datasetsOf(volumes []corev1.Volume) []string {
	names := map[string]bool{}
	for _, volume := range volumes {
		if claim := in.datasetBehind(volume); claim != nil {
			names[claim.DatasetName] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// planSidecars returns a sidecar for each of some Datasets and for each that those read
// from, in the order in which they must start.
func (in *injection) planSidecars(wanted []string) ([]*sidecar, error) {
	byName, byHost := map[string]*sidecar{}, map[string]*sidecar{}
	for queue := slices.Clone(wanted); len(queue) > 0; queue = queue[1:] {
		if byName[queue[0]] != nil {
			continue
		}
		s, err := newSidecar(in.used[queue[0]], len(byName))
		if err != nil {
			return nil, err
		}
		if err := in.use(s.template.Volumes); err != nil {
			return nil, fmt.Errorf("the sidecar of Dataset %s: %w", s.DatasetName, err)
		}
		if err := in.place(s, byHost); err != nil {
			return nil, err
		}
		byName[s.DatasetName], byHost[s.hostDir] = s, s
		queue = append(queue, in.datasetsOf(s.template.Volumes)...)
	}

	var order []*sidecar
	var visit func(names, trail []string) error
	visit = func(names, trail []string) error {
		for _, name := range slices.Backward(names) {
			s, trail := byName[name], append(slices.Clip(trail), name)
			if slices.Index(trail, name) < len(trail)-1 {
				return fmt.Errorf("these Datasets read from each other: %s; change a pvc:// mount", strings.Join(trail, " -> "))
			}
			if slices.Contains(order, s) {
				continue
			}
			if err := visit(in.datasetsOf(s.template.Volumes), trail); err != nil {
				return err
			}
			order = append(order, s)
		}
		return nil
	}
	err := visit(wanted, nil)
	return order, err
}

// place chooses the folder on the node in which a sidecar mounts. A reference has its
// source's path, so two sidecars of one pod can start from the same.
func (in *injection) place(s *sidecar, taken map[string]*sidecar) error {
	s.hostDir = path.Dir(s.target)
	if in.unprivileged() || in.pod.Annotations[annotationPathMode] == "fixed" {
		if s.foreign != "" && !in.unprivileged() {
			return fmt.Errorf("with a fixed host path the sidecar of Dataset %s would mount over what the pods of namespace %s read; remove the annotation %s",
				s.DatasetName, s.foreign, annotationPathMode)
		}
		if other := taken[s.hostDir]; other != nil {
			return fmt.Errorf("the Datasets %s and %s have one source, and with a fixed host path their sidecars would mount over each other; mount one of them, with a subPath for each use",
				other.DatasetName, s.DatasetName)
		}
		return nil
	}
	// The name has not been validated yet, and must not lead out of the folder or into the node's own mount.
	pod := in.pod.Name
	if pod == "" {
		pod = in.pod.GenerateName
	}
	if pod = dnsLabel(pod, ""); pod == path.Base(s.target) {
		pod += "-pod"
	}
	s.hostDir = path.Join(s.hostDir, pod, dnsLabel(in.UID, ""))
	if taken[s.hostDir] != nil {
		s.hostDir += fmt.Sprintf("-%d", s.index)
	}
	return nil
}

// mapping names a sidecar's Dataset in a label's value.
func mapping(s *sidecar) string {
	if value := s.Dataset.Namespace + "_" + s.DatasetName; len(value) <= validation.LabelValueMaxLength {
		return value
	}
	return string(s.Dataset.UID)
}

// replaceClaims points the volumes of a sidecar's Dataset at its mount.
func (in *injection) replaceClaims(s *sidecar) {
	for i, volume := range in.pod.Spec.Volumes {
		if claim := in.datasetBehind(volume); claim == nil || claim.DatasetName != s.DatasetName {
			continue
		}
		readOnly := volume.PersistentVolumeClaim.ReadOnly || slices.Contains(s.Volume.Spec.AccessModes, corev1.ReadOnlyMany)
		in.pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path.Join(s.hostDir, path.Base(s.target))}}
		for _, container := range in.containers() {
			for _, mount := range mountsOf(container, volume.Name) {
				mount.ReadOnly = mount.ReadOnly || readOnly
				if !isRecursivelyReadOnly(mount) {
					mount.MountPropagation = new(corev1.MountPropagationHostToContainer)
				}
				narrow(mount, s.subPath)
			}
		}
	}
}

// narrow puts a reference's folder before a mount's own sub-path. As part of the host
// path, a symbolic link in the data would lead anywhere on the node; the kubelet keeps a
// sub-path inside its volume. Nothing is cleaned, so that ".." is still refused.
func narrow(mount *corev1.VolumeMount, folder string) {
	switch {
	case folder == "":
	case mount.SubPathExpr != "":
		mount.SubPathExpr = literal(folder) + "/" + mount.SubPathExpr
	case mount.SubPath != "":
		mount.SubPath = folder + "/" + mount.SubPath
	default:
		mount.SubPath = folder
	}
}

// literal keeps the kubelet from expanding $(NAME) in text.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// addAppScript gives each container that mounts a Dataset the script that waits for it.
func (in *injection) addAppScript() {
	volume := ""
	for i, container := range in.containers() {
		var paths, types []string
		for _, v := range in.pod.Spec.Volumes {
			if claim := in.datasetBehind(v); claim != nil {
				for _, mount := range mountsOf(container, v.Name) {
					paths, types = append(paths, path.Join("/", mount.MountPath)), append(types, MountType(claim.Volume))
				}
			}
		}
		if len(paths) == 0 {
			continue
		}
		if volume == "" {
			volume = in.addVolume(appScript.configMap, appScript.source())
		}
		appScript.mount(container, volume)
		// Kubernetes allows no hooks on an init container that runs to its end.
		mayHook := i >= len(in.pod.Spec.InitContainers) || container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
		if in.pod.Labels[labelAppWait] == "true" && mayHook && (container.Lifecycle == nil || container.Lifecycle.PostStart == nil) {
			setPostStart(container, appScript.path(), strings.Join(paths, ":"), strings.Join(types, ":"))
		}
	}
}

func setPostStart(container *corev1.Container, command ...string) {
	if container.Lifecycle == nil {
		container.Lifecycle = &corev1.Lifecycle{}
	}
	container.Lifecycle.PostStart = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
}
