package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ThinRuntimeProfile describes a FUSE image for ThinRuntimes to start from.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=thinruntimeprofiles,scope=Cluster
// +kubebuilder:printcolumn:name="File System",type=string,JSONPath=`.spec.fileSystemType`
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.spec.fuse.image`
// +kubebuilder:printcolumn:name="Tag",type=string,JSONPath=`.spec.fuse.imageTag`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ThinRuntimeProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ThinRuntimeProfileSpec   `json:"spec,omitempty,omitzero"`
	Status ThinRuntimeProfileStatus `json:"status,omitempty,omitzero"`
}

// ThinRuntimeProfileList is a list of ThinRuntimeProfile objects.
//
// +kubebuilder:object:root=true
type ThinRuntimeProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ThinRuntimeProfile `json:"items"`
}

// ThinRuntimeProfileSpec holds what the runtimes of one file system have in common.
type ThinRuntimeProfileSpec struct {
	// FileSystemType is the type under which the mount appears in the mount table.
	FileSystemType string `json:"fileSystemType"`

	// ImagePullSecrets serve the components that have none of their own.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Worker describes optional pods that run beside the FUSE pods.
	Worker ThinWorkerSpec `json:"worker,omitempty,omitzero"`

	// Fuse describes the pod that mounts a dataset on each node.
	Fuse ThinFuseSpec `json:"fuse,omitempty,omitzero"`

	// Volumes may be named by the components' volumeMounts.
	Volumes []corev1.Volume `json:"volumes,omitempty"`

	// NodePublishSecretPolicy says whether the FUSE pod gets the publish Secret of a pvc:// source's volume.
	// +kubebuilder:default=MountNodePublishSecretIfExists
	NodePublishSecretPolicy NodePublishSecretPolicy `json:"nodePublishSecretPolicy,omitempty"`
}

// NodePublishSecretPolicy says whether a FUSE pod gets the publish Secret of a CSI volume.
//
// +kubebuilder:validation:Enum=NotMountNodePublishSecret;MountNodePublishSecretIfExists;CopyNodePublishSecretAndMountIfNotExists
type NodePublishSecretPolicy string

const (
	// NotMountNodePublishSecret withholds the Secret.
	NotMountNodePublishSecret NodePublishSecretPolicy = "NotMountNodePublishSecret"
	// MountNodePublishSecretIfExists mounts the Secret of that name in the runtime's namespace.
	MountNodePublishSecretIfExists NodePublishSecretPolicy = "MountNodePublishSecretIfExists"
	// CopyNodePublishSecretAndMountIfNotExists copies the Secret into the runtime's namespace and mounts the copy.
	CopyNodePublishSecretAndMountIfNotExists NodePublishSecretPolicy = "CopyNodePublishSecretAndMountIfNotExists"
)

// ThinRuntimeProfileStatus has no fields.
type ThinRuntimeProfileStatus struct{}
