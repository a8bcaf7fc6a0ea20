package v1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodOptions are pod settings. A component's win over the cluster's; labels and annotations merge.
type PodOptions struct {
	// PodLabels are added to the pods.
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// PodAnnotations are added to the pods.
	PodAnnotations map[string]string `json:"podAnnotations,omitempty"`
	// NodeSelector limits the pods to matching nodes.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Tolerations let the pods onto tainted nodes.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// RuntimeClassName picks the container runtime.
	RuntimeClassName *string `json:"runtimeClassName,omitempty"`
	// HostNetwork runs the pods in their nodes' network.
	HostNetwork *bool `json:"hostNetwork,omitempty"`
	// SetHostnameAsFQDN makes a pod's host name its full DNS name.
	// +kubebuilder:default=true
	SetHostnameAsFQDN *bool `json:"setHostnameAsFqdn,omitempty"`
	// DNSPolicy is the pods' DNS policy.
	DNSPolicy *corev1.DNSPolicy `json:"dnsPolicy,omitempty"`
	// DNSConfig is added to the pods' resolver settings.
	DNSConfig *corev1.PodDNSConfig `json:"dnsConfig,omitempty"`
	// TerminationGracePeriodSeconds is how long a pod may take to stop.
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`
}

// PodSpec is what a cluster sets for all servers, and a component for its own.
type PodSpec struct {
	PodOptions `json:",inline"`

	// NativeTransport is TLS between servers. A component's replaces the cluster's whole.
	NativeTransport *BusTransport `json:"nativeTransport,omitempty"`
}

// InstanceSpec describes a group of like servers.
type InstanceSpec struct {
	PodSpec `json:",inline"`

	// Image replaces the core image.
	Image *string `json:"image,omitempty"`
	// EntrypointWrapper goes before the server's command.
	EntrypointWrapper []string `json:"entrypointWrapper,omitempty"`
	// InstanceCount is the number of pods.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	InstanceCount int32 `json:"instanceCount,omitempty"`
	// MinReadyInstanceCount is how many ready pods suffice; by default, all.
	// +kubebuilder:validation:Minimum=0
	MinReadyInstanceCount *int32 `json:"minReadyInstanceCount,omitempty"`
	// Resources are the server container's.
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// Affinity places the pods.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// EnableAntiAffinity is refused: use affinity.
	EnableAntiAffinity *bool `json:"enableAntiAffinity,omitempty"`
	// Locations are the directories that the server uses.
	Locations []Location `json:"locations,omitempty"`
	// Volumes are added to the pods.
	Volumes []Volume `json:"volumes,omitempty"`
	// VolumeMounts are added to the server's containers.
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	// VolumeClaimTemplates give each pod its own claims, which are never deleted.
	VolumeClaimTemplates []ClaimTemplate `json:"volumeClaimTemplates,omitempty"`
	// ReadinessProbeParams tune the readiness probe.
	ReadinessProbeParams *ProbeParams `json:"readinessProbeParams,omitempty"`
	// MonitoringPort replaces the port of metrics.
	MonitoringPort *int32 `json:"monitoringPort,omitempty"`
	// MetricExporter tunes the metrics.
	MetricExporter *MetricExporter `json:"metricExporter,omitempty"`
	// Loggers replace the default text logs.
	Loggers []TextLogger `json:"loggers,omitempty"`
	// StructuredLoggers add machine-readable logs.
	StructuredLoggers []StructuredLogger `json:"structuredLoggers,omitempty"`
}

// LocationType is what a directory is for.
type LocationType string

// The values of LocationType.
const (
	LocationChunkStore       LocationType = "ChunkStore"
	LocationChunkCache       LocationType = "ChunkCache"
	LocationSlots            LocationType = "Slots"
	LocationLogs             LocationType = "Logs"
	LocationInitJobLogs      LocationType = "InitJobLogs"
	LocationJobProxyLogs     LocationType = "JobProxyLogs"
	LocationMasterChangelogs LocationType = "MasterChangelogs"
	LocationMasterSnapshots  LocationType = "MasterSnapshots"
	LocationImageCache       LocationType = "ImageCache"
)

// Location is a directory within a mounted volume.
type Location struct {
	// LocationType is what the directory is for.
	LocationType LocationType `json:"locationType,omitempty"`
	// Path is the directory.
	// +kubebuilder:validation:MinLength=1
	Path string `json:"path,omitempty"`
	// Medium is the storage class of a chunk store.
	// +kubebuilder:default=default
	Medium string `json:"medium,omitempty"`
	// Quota caps the space used; by default, the volume's size.
	Quota *resource.Quantity `json:"quota,omitempty"`
	// LowWatermark is the free space below which a chunk store counts as full.
	LowWatermark *resource.Quantity `json:"lowWatermark,omitempty"`
	// MaxTrashMilliseconds is how long removed chunks are kept.
	// +kubebuilder:validation:Minimum=60000
	MaxTrashMilliseconds *int64 `json:"maxTrashMilliseconds,omitempty"`
}

// Volume is a pod volume, of the sources that servers can use.
type Volume struct {
	// Name is what mounts refer to.
	// +required
	Name string `json:"name"`
	// HostPath is a directory of the node.
	HostPath *corev1.HostPathVolumeSource `json:"hostPath,omitempty"`
	// EmptyDir lives as long as the pod.
	EmptyDir *corev1.EmptyDirVolumeSource `json:"emptyDir,omitempty"`
	// Secret mounts a Secret.
	Secret *corev1.SecretVolumeSource `json:"secret,omitempty"`
	// NFS mounts an NFS export.
	NFS *corev1.NFSVolumeSource `json:"nfs,omitempty"`
	// ISCSI mounts an iSCSI disk.
	ISCSI *corev1.ISCSIVolumeSource `json:"iscsi,omitempty"`
	// PersistentVolumeClaim mounts an existing claim.
	PersistentVolumeClaim *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim,omitempty"`
	// DownwardAPI mounts facts about the pod.
	DownwardAPI *corev1.DownwardAPIVolumeSource `json:"downwardAPI,omitempty"`
	// FC mounts a Fibre Channel disk.
	FC *corev1.FCVolumeSource `json:"fc,omitempty"`
	// ConfigMap mounts a ConfigMap.
	ConfigMap *corev1.ConfigMapVolumeSource `json:"configMap,omitempty"`
	// CSI mounts a driver's inline volume.
	CSI *corev1.CSIVolumeSource `json:"csi,omitempty"`
	// Ephemeral is a claim that lives as long as the pod.
	Ephemeral *corev1.EphemeralVolumeSource `json:"ephemeral,omitempty"`
	// Image mounts an OCI image.
	Image *corev1.ImageVolumeSource `json:"image,omitempty"`
}

// ClaimTemplate is a claim that each pod of a group gets.
type ClaimTemplate struct {
	metav1.TypeMeta `json:",inline"`

	// Metadata names the claim.
	Metadata ClaimMetadata `json:"metadata,omitzero"`
	// Spec is the claim's spec.
	Spec corev1.PersistentVolumeClaimSpec `json:"spec,omitzero"`
}

// ClaimMetadata is the metadata that a claim template may set.
type ClaimMetadata struct {
	// Name is what mounts refer to.
	Name string `json:"name,omitempty"`
	// Labels go on the claims.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations go on the claims.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ProbeParams tune a probe; zero keeps Kubernetes's default.
type ProbeParams struct {
	// InitialDelaySeconds is the wait before the first try.
	InitialDelaySeconds int32 `json:"initialDelaySeconds,omitempty"`
	// TimeoutSeconds limits one try.
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
	// PeriodSeconds is the time between tries.
	PeriodSeconds int32 `json:"periodSeconds,omitempty"`
	// SuccessThreshold is how many passes in a row make a pod ready.
	SuccessThreshold int32 `json:"successThreshold,omitempty"`
	// FailureThreshold is how many failures in a row make it unready.
	FailureThreshold int32 `json:"failureThreshold,omitempty"`
}

// MetricExporter tunes a server's metrics.
type MetricExporter struct {
	// Host is the value of the host tag.
	Host *string `json:"host,omitempty"`
	// InstanceTags go on every metric.
	InstanceTags map[string]string `json:"instanceTags,omitempty"`
	// Shards split the metrics into named sets.
	Shards map[string]MetricShard `json:"shards,omitempty"`
	// GridStep is the sampling period in milliseconds.
	GridStep int32 `json:"gridStep,omitempty"`
}

// MetricShard is a set of metrics.
type MetricShard struct {
	// Filter lists the name prefixes in the set.
	Filter []string `json:"filter,omitempty"`
	// GridStep is the sampling period in milliseconds.
	GridStep int32 `json:"gridStep,omitempty"`
}
