package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ThinRuntime mounts the Dataset of the same name with a FUSE image.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=thinruntimes
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.spec.profileName`
// +kubebuilder:printcolumn:name="Ready Fuses",type=integer,JSONPath=`.status.fuseNumberReady`
// +kubebuilder:printcolumn:name="Desired Fuses",type=integer,JSONPath=`.status.desiredFuseNumberScheduled`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ThinRuntime struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ThinRuntimeSpec `json:"spec,omitempty,omitzero"`
	Status RuntimeStatus   `json:"status,omitempty,omitzero"`
}

// ThinRuntimeList is a list of ThinRuntime objects.
//
// +kubebuilder:object:root=true
type ThinRuntimeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ThinRuntime `json:"items"`
}

// Replicas returns spec.replicas.
func (r *ThinRuntime) Replicas() int32 { return r.Spec.Replicas }

// GetStatus returns the status, which has the same form in every engine's runtime.
func (r *ThinRuntime) GetStatus() *RuntimeStatus { return &r.Status }

// ThinRuntimeSpec picks a profile and adjusts it for one dataset.
type ThinRuntimeSpec struct {
	// ProfileName names the ThinRuntimeProfile to start from. The default is the built-in quintet-rclone.
	ProfileName string `json:"profileName,omitempty"`

	// ImagePullSecrets serve the components that have none of their own.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Worker describes optional pods that run beside the FUSE pods.
	Worker ThinWorkerSpec `json:"worker,omitempty,omitzero"`

	// Fuse describes the pod that mounts the dataset on each node.
	Fuse ThinFuseSpec `json:"fuse,omitempty,omitzero"`

	// TieredStore says where the cache is kept.
	TieredStore TieredStore `json:"tieredstore,omitempty,omitzero"`

	// Replicas counts the workers.
	Replicas int32 `json:"replicas,omitempty"`

	// RunAs is the user to whom the files appear to belong, if the dataset names no owner.
	RunAs *User `json:"runAs,omitempty"`

	// DisablePrometheus turns off /metrics on the built-in profile's FUSE pods.
	DisablePrometheus bool `json:"disablePrometheus,omitempty"`

	// Volumes may be named by the components' volumeMounts.
	Volumes []corev1.Volume `json:"volumes,omitempty"`

	// Management holds policies for the cache's upkeep.
	Management RuntimeManagement `json:"management,omitempty,omitzero"`
}

// TieredStore lists the places where a cache is kept.
type TieredStore struct {
	// Levels are those places. A thin runtime uses the first.
	Levels []Level `json:"levels,omitempty"`
}

// VolumeType is the kind of volume behind a cache level.
//
// +kubebuilder:validation:Enum=hostPath;emptyDir
type VolumeType string

// The volume types.
const (
	VolumeTypeHostPath VolumeType = "hostPath"
	VolumeTypeEmptyDir VolumeType = "emptyDir"
)

// MediumType is the kind of storage behind a cache level.
//
// +kubebuilder:validation:Enum=MEM;SSD;HDD
type MediumType string

// The medium types.
const (
	MediumMemory MediumType = "MEM"
	MediumSSD    MediumType = "SSD"
	MediumHDD    MediumType = "HDD"
)

// Level is one place where a cache is kept.
type Level struct {
	// MediumType is the kind of storage. MEM puts an emptyDir in memory.
	MediumType MediumType `json:"mediumtype"`

	// VolumeType is the kind of volume.
	// +kubebuilder:default=hostPath
	VolumeType VolumeType `json:"volumeType,omitempty"`

	// VolumeSource holds the settings of an emptyDir.
	VolumeSource *corev1.VolumeSource `json:"volumeSource,omitempty"`

	// Path is the cache's folder in the container and, for a hostPath, on the node. The built-in
	// profile uses NAMESPACE/NAME within it, and defaults it to /var/lib/quintet/cache.
	// +kubebuilder:validation:MinLength=1
	Path string `json:"path,omitempty"`

	// Quota is the built-in cache's size on each node. The default is 10Gi.
	Quota *resource.Quantity `json:"quota,omitempty"`

	// QuotaList has no effect.
	// +kubebuilder:validation:Pattern=`^((\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+)))),)+((\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?)$`
	QuotaList string `json:"quotaList,omitempty"`

	// High is the fraction of the quota at which eviction starts.
	High string `json:"high,omitempty"`

	// Low has no effect.
	Low string `json:"low,omitempty"`
}

// RuntimeManagement holds policies for a cache's upkeep.
type RuntimeManagement struct {
	// CleanCachePolicy bounds how long the built-in cache may take to upload what was written, when it is stopped.
	CleanCachePolicy *CleanCachePolicy `json:"cleanCachePolicy,omitempty"`

	// MetadataSyncPolicy says when the sources are listed.
	MetadataSyncPolicy MetadataSyncPolicy `json:"metadataSyncPolicy,omitempty,omitzero"`
}

// CleanCachePolicy allows gracePeriodSeconds times maxRetryAttempts for emptying a cache.
type CleanCachePolicy struct {
	// GracePeriodSeconds is how long one attempt may take.
	// +kubebuilder:default=60
	GracePeriodSeconds *int32 `json:"gracePeriodSeconds,omitempty"`

	// MaxRetryAttempts is how often it is tried.
	// +kubebuilder:default=3
	MaxRetryAttempts *int32 `json:"maxRetryAttempts,omitempty"`
}

// MetadataSyncPolicy says when a dataset's sources are listed.
type MetadataSyncPolicy struct {
	// AutoSync has each FUSE pod of the built-in profile list them as it starts, for the dataset's totals.
	AutoSync *bool `json:"autoSync,omitempty"`
}
