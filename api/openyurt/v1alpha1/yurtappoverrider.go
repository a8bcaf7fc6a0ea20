package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1beta1"
)

// YurtAppOverrider changes an app's workload in some pools.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=yao
// +kubebuilder:printcolumn:name="Subject",type=string,JSONPath=".subject.kind"
// +kubebuilder:printcolumn:name="App",type=string,JSONPath=".subject.name"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
type YurtAppOverrider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Subject is the app, in the overrider's namespace.
	Subject OverriderSubject `json:"subject"`
	// Entries apply in order, each whole: its items, then its patches.
	Entries []OverriderEntry `json:"entries"`
}

// OverriderSubject names an app.
type OverriderSubject struct {
	// APIVersion may be absent or any version of apps.openyurt.io.
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is YurtAppDaemon or YurtAppSet.
	Kind string `json:"kind,omitempty"`
	// Name is the app's.
	Name string `json:"name"`
}

// OverriderEntry is a group of changes for some pools.
type OverriderEntry struct {
	// Pools are names; "*" is every pool, and "-name" leaves one out.
	Pools []string `json:"pools"`
	// Items change images and replicas.
	Items []OverriderItem `json:"items,omitempty"`
	// Patches change anything else. In values, {{nodepool}} is the pool's name.
	Patches []v1beta1.Patch `json:"patches,omitempty"`
}

// OverriderItem replaces an image, the replicas, or both.
type OverriderItem struct {
	// Image replaces one container's image.
	Image *ImageOverride `json:"image,omitempty"`
	// Replicas replaces the template's.
	Replicas *int32 `json:"replicas,omitempty"`
}

// ImageOverride replaces one container's image.
type ImageOverride struct {
	// ContainerName names a container or an init container.
	ContainerName string `json:"containerName"`
	// ImageClaim is the image to run.
	ImageClaim string `json:"imageClaim"`
}

// YurtAppOverriderList is a list of YurtAppOverriders.
//
// +kubebuilder:object:root=true
type YurtAppOverriderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []YurtAppOverrider `json:"items"`
}
