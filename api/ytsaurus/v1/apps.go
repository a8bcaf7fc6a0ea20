package v1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// YQLAgentsSpec describes the YQL agents.
type YQLAgentsSpec struct {
	InstanceSpec `json:",inline"`

	// DQEngine turns on the distributed query engine.
	DQEngine *DQEngine `json:"dqEngine,omitempty"`
}

// DQEngine sizes the distributed query engine's workers.
type DQEngine struct {
	// JobsPerOperation is how many workers share an operation.
	JobsPerOperation *int `json:"jobsPerOperation,omitempty"`
	// MaxJobs caps the workers.
	MaxJobs *int `json:"maxJobs,omitempty"`
	// CPULimit is one worker's CPU.
	CPULimit *resource.Quantity `json:"cpuLimit,omitempty"`
	// MemoryLimit is one worker's memory.
	MemoryLimit *resource.Quantity `json:"memoryLimit,omitempty"`
	// CacheSize is one worker's file cache.
	CacheSize *resource.Quantity `json:"cacheSize,omitempty"`
	// WorkerCapacity is how many tasks a worker takes.
	WorkerCapacity *int `json:"workerCapacity,omitempty"`
	// UseTmpfs keeps workers' files in memory.
	UseTmpfs *bool `json:"useTmpfs,omitempty"`
	// UploadReplicationFactor is how many copies uploaded files get.
	UploadReplicationFactor *int `json:"uploadReplicationFactor,omitempty"`
	// Pool runs the workers.
	Pool string `json:"pool,omitempty"`
	// PoolTrees are the trees that they may run in.
	PoolTrees []string `json:"poolTrees,omitempty"`
	// SchedulingTagFilter picks their nodes.
	SchedulingTagFilter string `json:"schedulingTagFilter,omitempty"`
	// GatewayDefaultSettings apply to every query.
	GatewayDefaultSettings []DQSetting `json:"gatewayDefaultSettings,omitempty"`
}

// DQSetting is a default setting of queries.
type DQSetting struct {
	// Name is the setting.
	// +required
	Name string `json:"name"`
	// Value is its value.
	// +required
	Value string `json:"value"`
}

// StrawberrySpec describes the Strawberry controller.
type StrawberrySpec struct {
	PodOptions `json:",inline"`

	// Image is the controller's image.
	Image *string `json:"image,omitempty"`
	// Resources are its container's.
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// ExternalProxy is the cluster's address as users know it.
	ExternalProxy *string `json:"externalProxy,omitempty"`
	// ControllerFamilies are the kinds of application to run; by default, chyt and jupyt.
	ControllerFamilies []string `json:"controllerFamilies,omitempty"`
	// DefaultRouteFamily answers requests that name no family.
	DefaultRouteFamily *string `json:"defaultRouteFamily,omitempty"`
	// LogToStderr logs to standard error instead of a file.
	LogToStderr bool `json:"logToStderr,omitempty"`
}

// UISpec describes the web interface.
type UISpec struct {
	PodOptions `json:",inline"`

	// Image replaces uiImage.
	Image *string `json:"image,omitempty"`
	// InstanceCount is the number of pods.
	InstanceCount int32 `json:"instanceCount,omitempty"`
	// Resources are its container's.
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// ServiceType is its Service's type.
	// +kubebuilder:default=NodePort
	ServiceType corev1.ServiceType `json:"serviceType,omitempty"`
	// HTTPNodePort fixes the node port.
	HTTPNodePort *int32 `json:"httpNodePort,omitempty"`
	// UseInsecureCookies allows logging in over plain HTTP.
	// +kubebuilder:default=true
	UseInsecureCookies *bool `json:"useInsecureCookies,omitempty"`
	// Secure reaches the proxies over HTTPS.
	// +kubebuilder:default=false
	Secure bool `json:"secure,omitempty"`
	// ExternalProxy is the proxies' address as browsers know it.
	ExternalProxy *string `json:"externalProxy,omitempty"`
	// OdinBaseURL is the address of the Odin monitoring service.
	OdinBaseURL *string `json:"odinBaseUrl,omitempty"`
	// ExtraEnvVariables are added to its container.
	ExtraEnvVariables []EnvVar `json:"extraEnvVariables,omitempty"`
	// Environment is shown beside the cluster's name.
	// +kubebuilder:default=testing
	Environment string `json:"environment,omitempty"`
	// Theme is the colour scheme.
	// +kubebuilder:default=lavander
	Theme string `json:"theme,omitempty"`
	// Description is shown on the cluster's card.
	Description *string `json:"description,omitempty"`
	// Group is the heading that the cluster is listed under.
	Group *string `json:"group,omitempty"`
	// DirectDownload has browsers fetch files from the proxies.
	DirectDownload *bool `json:"directDownload,omitempty"`
	// URLs are the cluster's icons.
	URLs *UIIcons `json:"urls,omitempty"`
}

// EnvVar is a container's variable.
type EnvVar struct {
	// Name is the variable's name.
	// +required
	Name string `json:"name"`
	// Value is its value.
	Value string `json:"value,omitempty"`
	// ValueFrom reads the value from elsewhere.
	ValueFrom *EnvVarSource `json:"valueFrom,omitempty"`
}

// EnvVarSource is where a variable's value is read.
type EnvVarSource struct {
	// FieldRef reads a field of the pod.
	FieldRef *corev1.ObjectFieldSelector `json:"fieldRef,omitempty"`
	// ResourceFieldRef reads a request or limit.
	ResourceFieldRef *corev1.ResourceFieldSelector `json:"resourceFieldRef,omitempty"`
	// ConfigMapKeyRef reads a ConfigMap's key.
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`
	// SecretKeyRef reads a Secret's key.
	SecretKeyRef *corev1.SecretKeySelector `json:"secretKeyRef,omitempty"`
}

// UIIcons are the addresses of a cluster's icons.
type UIIcons struct {
	// Icon is the small icon.
	// +required
	Icon string `json:"icon"`
	// Icon2x is the same at twice the resolution.
	// +required
	Icon2x string `json:"icon2x"`
	// IconBig is the large icon.
	IconBig string `json:"iconbig,omitempty"`
}
