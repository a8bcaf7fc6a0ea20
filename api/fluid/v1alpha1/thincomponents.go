package v1alpha1

import corev1 "k8s.io/api/core/v1"

// NetworkMode says which network a pod uses. The default is HostNetwork.
//
// +kubebuilder:validation:Enum=HostNetwork;"";ContainerNetwork
type NetworkMode string

// The network modes.
const (
	HostNetwork      NetworkMode = "HostNetwork"
	ContainerNetwork NetworkMode = "ContainerNetwork"
)

// FuseCleanPolicy says when a node's FUSE pod is removed.
type FuseCleanPolicy string

// The clean policies.
const (
	CleanOnRuntimeDeleted FuseCleanPolicy = "OnRuntimeDeleted"
	CleanOnDemand         FuseCleanPolicy = "OnDemand"
	CleanOnFuseChanged    FuseCleanPolicy = "OnFuseChanged"
)

// ThinComponentSpec is what the FUSE pods and the workers have in common.
type ThinComponentSpec struct {
	// Image is the container's image.
	Image string `json:"image,omitempty"`

	// ImageTag is appended to the image, after a colon.
	ImageTag string `json:"imageTag,omitempty"`

	// ImagePullPolicy is Always, IfNotPresent or Never.
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`

	// ImagePullSecrets are used to pull the image.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Ports are the container's. A runtime's are added to its profile's.
	Ports []corev1.ContainerPort `json:"ports,omitempty"`

	// Env is the container's environment. A runtime's is added to its profile's.
	Env []corev1.EnvVar `json:"env,omitempty"`

	// Resources are the container's. A runtime's override its profile's, by resource.
	Resources corev1.ResourceRequirements `json:"resources,omitempty,omitzero"`

	// NodeSelector limits the nodes on which the pods run.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// NetworkMode says which network the pods use. The default is HostNetwork.
	NetworkMode NetworkMode `json:"networkMode,omitempty"`

	// LivenessProbe is the container's.
	LivenessProbe *corev1.Probe `json:"livenessProbe,omitempty"`

	// ReadinessProbe is the container's.
	ReadinessProbe *corev1.Probe `json:"readinessProbe,omitempty"`

	// VolumeMounts name entries of spec.volumes. A runtime's are added to its profile's.
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
}

// ThinFuseSpec describes the pod that mounts a dataset on a node.
type ThinFuseSpec struct {
	ThinComponentSpec `json:",inline"`

	// Command replaces the image's entry point.
	Command []string `json:"command,omitempty"`

	// Args are the command's arguments.
	Args []string `json:"args,omitempty"`

	// Options reach the container as MOUNT_OPTIONS. A runtime's override its profile's, by key.
	Options map[string]string `json:"options,omitempty"`

	// CleanPolicy says when a node's pod is removed: OnRuntimeDeleted (the default), OnDemand or OnFuseChanged.
	CleanPolicy FuseCleanPolicy `json:"cleanPolicy,omitempty"`

	// Lifecycle may hold a preStop hook, which replaces the default unmount. It may not hold a postStart hook.
	Lifecycle *corev1.Lifecycle `json:"lifecycle,omitempty"`

	// PodMetadata is added to the pods. A runtime's overrides its profile's, by key.
	PodMetadata PodMetadata `json:"podMetadata,omitempty,omitzero"`
}

// ThinWorkerSpec describes pods that run beside the FUSE pods, such as the servers of a distributed cache.
type ThinWorkerSpec struct {
	ThinComponentSpec `json:",inline"`

	// Enabled turns the workers on.
	Enabled bool `json:"enabled,omitempty"`

	// Replicas counts the workers, if the runtime's spec.replicas is not set.
	// +kubebuilder:validation:Minimum=1
	Replicas int32 `json:"replicas,omitempty"`
}
