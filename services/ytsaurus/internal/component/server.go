package component

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

// The containers of every server's pod.
const (
	ServerContainer      = "ytserver"
	LocationsContainer   = "prepare-locations"
	PostprocessContainer = "postprocess-config"
)

// WorkloadName names a group's StatefulSet or Deployment.
func (c Component) WorkloadName() string {
	if d := c.Server.Deployment; d != nil {
		return d.Name
	}
	return c.StatefulSet()
}

// ShutDown reports whether maintenance stops the group.
func (c Component) ShutDown() bool {
	switch kind := c.Kind.Type; c.Cluster.Shutdown() {
	case ytv1.ShutdownCompute:
		return kind == ytv1.ComponentExecNode || kind == ytv1.ComponentYQLAgent || kind == ytv1.ComponentStrawberryController
	case ytv1.ShutdownTablets:
		return kind == ytv1.ComponentTabletNode || kind == ytv1.ComponentStrawberryController
	case ytv1.ShutdownExceptMasters:
		return kind != ytv1.ComponentMaster
	case ytv1.ShutdownEverything:
		return true
	}
	return false
}

// Instances is how many pods a group is to have, which is none if maintenance shuts it down.
func (c Component) Instances() int32 {
	if c.ShutDown() {
		return 0
	}
	return c.Spec.InstanceCount
}

// NewDeployment returns a group's Deployment, with the size, selector and template of the given spec.
func NewDeployment(g layout.Group, name string, spec appsv1.StatefulSetSpec) *appsv1.Deployment {
	spec = *spec.DeepCopy()
	d := &appsv1.Deployment{ObjectMeta: Meta(g, name), Spec: appsv1.DeploymentSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template}}
	d.Annotations[AnnotationInstanceHash] = Hash(spec.Template)
	return d
}

// StatefulSet returns a group's StatefulSet with the given spec.
func StatefulSet(g layout.Group, spec appsv1.StatefulSetSpec) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: Meta(g, g.StatefulSet()), Spec: *spec.DeepCopy()}
	set.Annotations[AnnotationInstanceHash] = Hash(spec.Template, spec.VolumeClaimTemplates)
	return set
}

// Workload returns the spec of a server's StatefulSet, but for [AnnotationConfigHash].
// For a [Deployment] it has the fields that the two kinds share.
func (c Component) Workload() (appsv1.StatefulSetSpec, error) {
	if d := c.Server.Deployment; d != nil {
		return appsv1.StatefulSetSpec{
			Replicas: new(c.Spec.InstanceCount),
			Selector: &metav1.LabelSelector{MatchLabels: c.Selector()},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Labels:      layout.Merge(c.Spec.PodLabels, c.Labels()),
					Annotations: layout.Merge(c.Cluster.Spec.ExtraPodAnnotations, c.Spec.PodAnnotations),
				},
				Spec: *d.Pod.DeepCopy(),
			},
		}, nil
	}
	pod, err := c.podSpec()
	if err != nil {
		return appsv1.StatefulSetSpec{}, err
	}
	settings := c.Pod()
	spec := appsv1.StatefulSetSpec{
		Replicas:            new(c.Spec.InstanceCount),
		Selector:            &metav1.LabelSelector{MatchLabels: c.Selector()},
		ServiceName:         c.Headless(),
		PodManagementPolicy: appsv1.ParallelPodManagement,
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      layout.Merge(c.LabelsUnder(settings.PodLabels), c.Server.PodLabels),
				Annotations: layout.Merge(c.Cluster.Spec.ExtraPodAnnotations, settings.PodAnnotations),
			},
			Spec: pod,
		},
	}
	for _, claim := range c.Spec.VolumeClaimTemplates {
		spec.VolumeClaimTemplates = append(spec.VolumeClaimTemplates, corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: claim.Metadata.Name, Labels: claim.Metadata.Labels, Annotations: claim.Metadata.Annotations},
			Spec:       claim.Spec,
		})
	}
	return spec, nil
}

func (c Component) podSpec() (corev1.PodSpec, error) {
	settings := c.Pod()
	transport := ptr.Deref(settings.NativeTransport, ytv1.BusTransport{})
	shared := append([]Mount{
		{Name: "config-template", Path: layout.TemplateDir, Source: configMapSource(ConfigMapName(c.Group))},
		{Name: "config", Path: layout.ConfigDir, Source: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}, Writable: true},
	}, caRootMount(c.Cluster)...)
	all := slices.Concat(shared, caBundleMount(c.Cluster),
		secretMount("bus-secret", transport.TLSSecret, layout.BusSecretDir), busClientMount(&transport), c.Server.Mounts)

	container := func(name string, mounts []Mount, command ...string) corev1.Container {
		return corev1.Container{
			Name: name, Image: c.Image(), Command: command, Env: commonEnv(c.Cluster), Resources: c.Spec.Resources,
			VolumeMounts: slices.Concat(c.Spec.VolumeMounts, volumeMounts(mounts)),
		}
	}
	finished := path.Join(layout.ConfigDir, c.configFile())
	binary := "/usr/bin/" + cmp.Or(c.Server.Binary, "ytserver-"+c.Kind.Name)
	server := container(ServerContainer, all, slices.Concat(c.Spec.EntrypointWrapper, []string{binary, "--config", finished})...)
	server.Env = append(server.Env, c.Server.Env...)
	server.Ports = []corev1.ContainerPort{containerPort("metrics", c.MonitoringPort())}
	if c.Kind.RPCPort != 0 {
		server.Ports = append(server.Ports, containerPort("rpc", c.Kind.RPCPort))
	}
	server.Ports = append(server.Ports, c.Server.Ports...)
	server.ReadinessProbe = c.probe()

	var directories []string
	for _, location := range c.Spec.Locations {
		directories = append(directories, location.Path)
	}
	pod := placement(c.Group)
	pod.InitContainers = []corev1.Container{
		container(LocationsContainer, shared, "bash", "-xc", script.PrepareLocations(directories)),
		container(PostprocessContainer, shared, "bash", "-xc", script.Postprocess(path.Join(layout.TemplateDir, c.configFile()), finished)),
	}
	pod.Containers = []corev1.Container{server}
	for i, text := range c.Server.Sidecars {
		sidecar, err := ParseContainer(text)
		if err != nil {
			return pod, fmt.Errorf("%s.sidecars[%d]: %w", c.Field, i, err)
		}
		pod.Containers = append(pod.Containers, sidecar)
	}
	for _, volume := range c.Spec.Volumes {
		pod.Volumes = append(pod.Volumes, userVolume(volume))
	}
	pod.Volumes = append(pod.Volumes, volumes(all)...)
	pod.Affinity = c.affinity()
	pod.RuntimeClassName = settings.RuntimeClassName
	pod.TerminationGracePeriodSeconds = settings.TerminationGracePeriodSeconds
	pod.EnableServiceLinks = new(false)
	// A copy, since the pod shares maps and pointers with the spec.
	pod = *pod.DeepCopy()
	for _, amend := range c.Server.Amend {
		if err := amend(&pod); err != nil {
			return pod, err
		}
	}
	return pod, nil
}

// ParseContainer reads a container that a user wrote as YAML. An unknown field is an error.
func ParseContainer(text string) (corev1.Container, error) {
	var container corev1.Container
	err := yaml.UnmarshalStrict([]byte(text), &container)
	return container, err
}

func (c Component) probe() *corev1.Probe {
	params := ptr.Deref(c.Spec.ReadinessProbeParams, ytv1.ProbeParams{})
	return &corev1.Probe{
		ProbeHandler:        corev1.ProbeHandler{HTTPGet: cmp.Or(c.Server.Probe, &corev1.HTTPGetAction{Path: "/orchid/service", Port: intstr.FromString("metrics")})},
		InitialDelaySeconds: params.InitialDelaySeconds,
		TimeoutSeconds:      params.TimeoutSeconds,
		PeriodSeconds:       params.PeriodSeconds,
		SuccessThreshold:    params.SuccessThreshold,
		FailureThreshold:    params.FailureThreshold,
	}
}

func (c Component) affinity() *corev1.Affinity {
	if c.Server.Hosts == nil {
		return c.Spec.Affinity
	}
	affinity := cmp.Or(c.Spec.Affinity.DeepCopy(), &corev1.Affinity{})
	affinity.NodeAffinity = cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := cmp.Or(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
	required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{*c.Server.Hosts}})
	affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = required
	return affinity
}
