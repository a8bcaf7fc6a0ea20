package v1

import (
	corev1 "k8s.io/api/core/v1"
)

// NodeGroup is what data, exec and tablet nodes share.
type NodeGroup struct {
	// Name names the group.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name,omitempty"`
	// Tags go on each node.
	Tags []string `json:"tags,omitempty"`
	// Rack is the nodes' rack.
	Rack string `json:"rack,omitempty"`
}

// DataNodesSpec describes a group of data nodes.
type DataNodesSpec struct {
	InstanceSpec `json:",inline"`

	NodeGroup `json:",inline"`
}

// TabletNodesSpec describes a group of tablet nodes.
type TabletNodesSpec struct {
	InstanceSpec `json:",inline"`

	NodeGroup `json:",inline"`
}

// ExecNodesSpec describes a group of exec nodes.
type ExecNodesSpec struct {
	InstanceSpec `json:",inline"`

	NodeGroup `json:",inline"`

	// InitContainers run first, each as YAML.
	InitContainers []string `json:"initContainers,omitempty"`
	// Sidecars are further containers, each as YAML.
	Sidecars []string `json:"sidecars,omitempty"`
	// Privileged applies to every container that does not say otherwise.
	// +kubebuilder:default=true
	Privileged *bool `json:"privileged,omitempty"`
	// JobResources are set aside for jobs.
	JobResources *corev1.ResourceRequirements `json:"jobResources,omitempty"`
	// JobEnvironment says how jobs are isolated.
	JobEnvironment *JobEnvironment `json:"jobEnvironment,omitempty"`
	// JobProxyLoggers replace the job proxies' default logs.
	JobProxyLoggers []TextLogger `json:"jobProxyLoggers,omitempty"`
	// JobProxyLogManager says where those logs are kept.
	JobProxyLogManager *JobProxyLogManager `json:"jobProxyLogManager,omitempty"`
	// GPUManager says how GPUs are found.
	GPUManager *GPUManager `json:"gpuManager,omitempty"`
}

// JobEnvironment says how jobs are isolated.
type JobEnvironment struct {
	// Isolated runs jobs in a container apart from the node's.
	Isolated *bool `json:"isolated,omitempty"`
	// UserSlots is how many jobs a node runs at once.
	UserSlots *int `json:"userSlots,omitempty"`
	// CRI runs each job in a container of its own.
	CRI *CRIEnvironment `json:"cri,omitempty"`
	// Runtime picks a GPU vendor's runtime.
	Runtime *JobRuntime `json:"runtime,omitempty"`
	// UseArtifactBinds mounts a job's files instead of linking them.
	UseArtifactBinds *bool `json:"useArtifactBinds,omitempty"`
	// DoNotSetUserID runs jobs as the node's own user.
	DoNotSetUserID *bool `json:"doNotSetUserId,omitempty"`
}

// CRIService is the container service beside an exec node.
//
// +kubebuilder:validation:Enum=containerd;crio;none
type CRIService string

// The values of CRIService.
const (
	CRIServiceContainerd CRIService = "containerd"
	CRIServiceCRIO       CRIService = "crio"
	CRIServiceNone       CRIService = "none"
)

// CRIEnvironment configures the container service for jobs.
type CRIEnvironment struct {
	// CRIService picks the service.
	CRIService *CRIService `json:"criService,omitempty"`
	// EntrypointWrapper goes before the service's command.
	EntrypointWrapper []string `json:"entrypointWrapper,omitempty"`
	// MonitoringPort serves the service's metrics.
	MonitoringPort *int32 `json:"monitoringPort,omitempty"`
	// SandboxImage is the pause image.
	SandboxImage *string `json:"sandboxImage,omitempty"`
	// APIRetryTimeoutSeconds is how long calls to the service are retried.
	APIRetryTimeoutSeconds *int32 `json:"apiRetryTimeoutSeconds,omitempty"`
	// CRINamespace holds the jobs' containers.
	CRINamespace *string `json:"criNamespace,omitempty"`
	// BaseCgroup is the parent of the jobs' cgroups.
	BaseCgroup *string `json:"baseCgroup,omitempty"`
	// RegistryConfigPath is a directory of registry settings.
	RegistryConfigPath *string `json:"registryConfigPath,omitempty"`
	// ImagePullSecret is used for jobs' images.
	ImagePullSecret *corev1.LocalObjectReference `json:"imagePullSecret,omitempty"`
	// ImageSizeEstimation is the size assumed before an image is pulled.
	ImageSizeEstimation *int64 `json:"imageSizeEstimation,omitempty"`
	// ImageCompressionRatioEstimation is how much an image is assumed to grow when unpacked.
	ImageCompressionRatioEstimation *int32 `json:"imageCompressionRatioEstimation,omitempty"`
	// AlwaysPullLatestImage pulls the tag latest for every job.
	AlwaysPullLatestImage *bool `json:"alwaysPullLatestImage,omitempty"`
	// ImagePullPeriodSeconds is how often a cached image is pulled again.
	ImagePullPeriodSeconds *int32 `json:"imagePullPeriodSeconds,omitempty"`
}

// JobRuntime picks a GPU vendor's container runtime.
type JobRuntime struct {
	// NVIDIA picks NVIDIA's.
	NVIDIA *NVIDIARuntime `json:"nvidia,omitempty"`
	// MetaX picks MetaX's.
	MetaX *MetaXRuntime `json:"metax,omitempty"`
}

// NVIDIARuntime selects NVIDIA's container runtime.
type NVIDIARuntime struct{}

// MetaXRuntime selects MetaX's container runtime.
type MetaXRuntime struct{}

// JobProxyLogMode is the layout of job proxies' logs.
//
// +kubebuilder:validation:Enum=simple;per_job_directory
type JobProxyLogMode string

// The values of JobProxyLogMode.
const (
	JobProxyLogSimple          JobProxyLogMode = "simple"
	JobProxyLogPerJobDirectory JobProxyLogMode = "per_job_directory"
)

// JobProxyLogManager says where job proxies' logs are kept, and for how long.
type JobProxyLogManager struct {
	// Mode is the layout.
	// +kubebuilder:default=simple
	Mode JobProxyLogMode `json:"mode,omitempty"`
	// LogsStoragePeriodMilliseconds is how long a job's logs are kept.
	LogsStoragePeriodMilliseconds *int64 `json:"logsStoragePeriodMilliseconds,omitempty"`
	// DirectoryTraversalConcurrency is how many directories are cleaned at once.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=8
	DirectoryTraversalConcurrency *int `json:"directoryTraversalConcurrency,omitempty"`
	// JobProxyLogSymlinksPath holds a link to each job's directory.
	JobProxyLogSymlinksPath *string `json:"jobProxyLogSymlinksPath,omitempty"`
}

// GPUManager says how a node finds its GPUs.
type GPUManager struct {
	// GPUInfoProvider is the source to ask.
	GPUInfoProvider *string `json:"gpuInfoProvider,omitempty"`
}
