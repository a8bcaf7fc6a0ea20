package component

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/override"
	"quintet.dev/services/ytsaurus/internal/yson"
)

// JobsContainer runs the container runtime of an exec node whose jobs are isolated.
const JobsContainer = "jobs"

const criMetrics = "cri-metrics"

// ExecNodes describes a group of exec nodes, local or remote.
func ExecNodes(c layout.Cluster, field string, spec *ytv1.ExecNodesSpec) Component {
	g := c.Group(layout.ExecNode, spec.Name, &spec.InstanceSpec)
	part := node(g, field, yson.Marshal(config.NewExecNode(g, spec)))
	server, cri := part.Server, config.CRIOf(g, spec)
	server.Stateless, server.Sidecars = true, spec.Sidecars
	server.Amend = append(server.Amend, func(pod *corev1.PodSpec) error {
		if err := addInitContainers(pod, field, spec.InitContainers); err != nil {
			return err
		}
		fillPrivileged(pod, config.Privileged(spec))
		if jobs := spec.JobResources; jobs != nil && (cri == nil || !cri.Isolated) {
			own := &pod.Containers[0].Resources
			own.Requests, own.Limits = sum(own.Requests, jobs.Requests), sum(own.Limits, jobs.Limits)
		}
		return nil
	})
	if cri == nil {
		return part
	}
	if port := cri.MetricsPort; port != 0 {
		server.MetricsPorts = []corev1.ServicePort{{Name: criMetrics, Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(port)}}
	}
	if cri.Service != ytv1.CRIServiceNone {
		runtime := newJobRuntime(g, spec, cri)
		server.ConfigMaps = []Files{runtime.files}
		server.Amend = append(server.Amend, runtime.addTo)
	}
	return part
}

// addInitContainers puts users' containers first, so that they can prepare the disks.
func addInitContainers(pod *corev1.PodSpec, field string, texts []string) error {
	for i, text := range texts {
		container, err := ParseContainer(text)
		if err != nil {
			return fmt.Errorf("%s.initContainers[%d]: %w", field, i, err)
		}
		pod.InitContainers = slices.Insert(pod.InitContainers, i, container)
	}
	return nil
}

func fillPrivileged(pod *corev1.PodSpec, privileged bool) {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			context := cmp.Or(containers[i].SecurityContext, &corev1.SecurityContext{})
			context.Privileged = cmp.Or(context.Privileged, new(privileged))
			containers[i].SecurityContext = context
		}
	}
}

// sum adds more to a list, which it may change.
func sum(list, more corev1.ResourceList) corev1.ResourceList {
	for name, amount := range more {
		if list == nil {
			list = corev1.ResourceList{}
		}
		total := list[name]
		total.Add(amount)
		list[name] = total
	}
	return list
}

// jobRuntime is containerd or CRI-O in an exec node's pod.
type jobRuntime struct {
	group layout.Group
	spec  *ytv1.ExecNodesSpec
	cri   *config.CRI

	files     Files
	directory string
	args      []string
	// toolsEnv points ctr and crictl at it.
	toolsEnv []corev1.EnvVar
}

func newJobRuntime(g layout.Group, spec *ytv1.ExecNodesSpec, cri *config.CRI) jobRuntime {
	r := jobRuntime{group: g, spec: spec, cri: cri, files: Files{Name: g.Stem() + "-jobs-config"}}
	if cri.Service == ytv1.CRIServiceCRIO {
		r.directory = config.CRIODir
		r.args = []string{"--config", path.Join(r.directory, config.CRIOFile), "--config-dir", ""}
		r.files.Files = []File{
			{Name: config.CRIOFile, YSON: yson.Marshal(config.NewCRIO(cri)), Convert: override.ToTOML},
			{Name: config.CRIOPolicyFile, YSON: config.CRIOPolicy, Convert: override.ToJSON},
			{Name: config.CRIOSeccompFile, YSON: config.CRIOSeccomp, Convert: override.ToJSON},
		}
	} else {
		r.directory = config.ContainerdDir
		r.args = []string{"--config", path.Join(r.directory, config.ContainerdFile)}
		r.files.Files = []File{{Name: config.ContainerdFile, YSON: yson.Marshal(config.NewContainerd(cri)), Convert: override.ToTOML}}
		r.toolsEnv = []corev1.EnvVar{{Name: "CONTAINERD_ADDRESS", Value: cri.Socket()}, {Name: "CONTAINERD_NAMESPACE", Value: "k8s.io"}}
	}
	r.toolsEnv = append(r.toolsEnv, corev1.EnvVar{Name: "CONTAINER_RUNTIME_ENDPOINT", Value: cri.Endpoint()})
	return r
}

func (r jobRuntime) mounts() []Mount {
	mounts := secretMount("image-pull-secret", r.cri.ImagePullSecret, config.PullSecretDir)
	for _, m := range mounts {
		m.Source.Secret.Items = []corev1.KeyToPath{{Key: corev1.DockerConfigJsonKey, Path: config.PullSecretFile, Mode: new(int32(0o400))}}
	}
	return append(mounts, Mount{Name: "config-" + string(r.cri.Service), Path: r.directory, Source: configMapSource(r.files.Name)})
}

func (r jobRuntime) addTo(pod *corev1.PodSpec) error {
	pod.Volumes = append(pod.Volumes, volumes(r.mounts())...)
	// Unless it is isolated, the node's entrypointWrapper is expected to start it.
	host := &pod.Containers[0]
	if r.cri.Isolated {
		pod.Containers = append(pod.Containers, r.container(*host))
		host = &pod.Containers[len(pod.Containers)-1]
	} else {
		host.VolumeMounts = append(host.VolumeMounts, volumeMounts(r.mounts())...)
	}
	if r.cri.MetricsPort != 0 {
		host.Ports = append(host.Ports, containerPort(criMetrics, r.cri.MetricsPort))
	}
	for i := range pod.Containers {
		pod.Containers[i].Env = append(pod.Containers[i].Env, r.toolsEnv...)
	}
	return nil
}

func (r jobRuntime) container(server corev1.Container) corev1.Container {
	g, wrapper := r.group, r.cri.EntrypointWrapper
	if len(wrapper) == 0 {
		wrapper = []string{"tini", "--"}
	}
	// Of the mounts that we give the server, it shares those of the config and none of the keys.
	configs := slices.DeleteFunc(slices.Clone(server.VolumeMounts), func(m corev1.VolumeMount) bool {
		return m.MountPath != layout.TemplateDir && m.MountPath != layout.ConfigDir
	})
	jobs := corev1.Container{
		Name: JobsContainer, Image: g.Image(), Command: slices.Concat(wrapper, []string{string(r.cri.Service)}), Args: r.args,
		Env:             commonEnv(g.Cluster),
		VolumeMounts:    slices.Concat(g.Spec.VolumeMounts, configs, volumeMounts(r.mounts()), volumeMounts(caRootMount(g.Cluster))),
		Resources:       r.resources(),
		SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
	}
	if vendor := config.GPUVendor(r.spec); vendor != "" {
		// The image's entrypoint starts the agent. The variable follows those that name the pod.
		afterFields := len(slices.DeleteFunc(slices.Clone(jobs.Env), func(v corev1.EnvVar) bool { return v.ValueFrom == nil }))
		jobs.Env = slices.Insert(jobs.Env, afterFields, corev1.EnvVar{Name: "YT_GPU_PROVIDER", Value: vendor})
	}
	// Mounts travel one way: from the node through the host to the jobs.
	for i, mount := range jobs.VolumeMounts {
		if ptr.Deref(mount.MountPropagation, "") == corev1.MountPropagationBidirectional {
			jobs.VolumeMounts[i].MountPropagation = new(corev1.MountPropagationHostToContainer)
		}
	}
	return *jobs.DeepCopy()
}

// resources are the jobs' own or else the node's limits, with requests of zero so that the pod does not ask twice.
func (r jobRuntime) resources() corev1.ResourceRequirements {
	if r.spec.JobResources != nil {
		return *r.spec.JobResources
	}
	shared := corev1.ResourceRequirements{Limits: r.spec.Resources.Limits, Requests: corev1.ResourceList{}}
	for name := range shared.Limits {
		shared.Requests[name] = resource.Quantity{}
	}
	return shared
}
