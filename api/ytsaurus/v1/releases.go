package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Chyt installs ClickHouse over YTsaurus into a cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=chyts,categories=ytsaurus-all;yt-all
// +kubebuilder:printcolumn:name="ReleaseStatus",type=string,JSONPath=`.status.releaseStatus`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
type Chyt struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ChytSpec      `json:"spec,omitempty"`
	Status ReleaseStatus `json:"status,omitzero"`
}

// GetConditions returns the status's conditions.
func (o *Chyt) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions replaces the status's conditions.
func (o *Chyt) SetConditions(conditions []metav1.Condition) { o.Status.Conditions = conditions }

// ChytList is a list of Chyt objects.
//
// +kubebuilder:object:root=true
type ChytList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Chyt `json:"items"`
}

// ChytSpec picks a CHYT release.
type ChytSpec struct {
	// Ytsaurus names the cluster, in the same namespace.
	Ytsaurus *corev1.LocalObjectReference `json:"ytsaurus,omitempty"`
	// Image holds the release.
	Image string `json:"image,omitempty"`
	// ImagePullSecrets are used for that image.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	// MakeDefault makes it the version that new cliques use.
	// +required
	// +kubebuilder:default=false
	MakeDefault bool `json:"makeDefault"`
	// CreatePublicClique starts a clique that everyone may use.
	CreatePublicClique *bool `json:"createPublicClique,omitempty"`
}

// Spyt installs Spark over YTsaurus into a cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=spyts,categories=ytsaurus-all;yt-all
// +kubebuilder:printcolumn:name="ReleaseStatus",type=string,JSONPath=`.status.releaseStatus`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
type Spyt struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SpytSpec      `json:"spec,omitempty"`
	Status ReleaseStatus `json:"status,omitzero"`
}

// GetConditions returns the status's conditions.
func (o *Spyt) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions replaces the status's conditions.
func (o *Spyt) SetConditions(conditions []metav1.Condition) { o.Status.Conditions = conditions }

// SpytList is a list of Spyt objects.
//
// +kubebuilder:object:root=true
type SpytList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Spyt `json:"items"`
}

// SpytSpec picks a SPYT release.
type SpytSpec struct {
	// Ytsaurus names the cluster, in the same namespace.
	Ytsaurus *corev1.LocalObjectReference `json:"ytsaurus,omitempty"`
	// Image holds the release.
	Image string `json:"image,omitempty"`
	// ImagePullSecrets are used for that image.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	// SparkVersions are the Spark distributions to upload.
	SparkVersions []string `json:"sparkVersions,omitempty"`
	// SparkDistribOffline takes them from the image instead of downloading them.
	SparkDistribOffline bool `json:"sparkDistribOffline,omitempty"`
}

// ReleasePhase is how far a release or a remote group has come.
type ReleasePhase string

// ReleaseStatus is the progress of a Chyt or a Spyt.
type ReleaseStatus struct {
	// Conditions record the finished jobs.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ReleaseStatus is the current step.
	ReleaseStatus ReleasePhase `json:"releaseStatus,omitempty"`
}
