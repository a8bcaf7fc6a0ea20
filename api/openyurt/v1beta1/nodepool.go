package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodePoolType says where a pool's nodes stand.
type NodePoolType string

// The types of pool.
const (
	Edge  NodePoolType = "Edge"
	Cloud NodePoolType = "Cloud"
)

// NodePool is a site: the nodes whose label apps.openyurt.io/nodepool names it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=np,categories=all
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=".spec.type"
// +kubebuilder:printcolumn:name="ReadyNodes",type=integer,JSONPath=".status.readyNodeNum"
// +kubebuilder:printcolumn:name="NotReadyNodes",type=integer,JSONPath=".status.unreadyNodeNum"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:storageversion
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec NodePoolSpec `json:"spec"`
	// +optional
	Status NodePoolStatus `json:"status"`
}

// NodePoolSpec is a pool's type and what it puts on its members.
type NodePoolSpec struct {
	// Type is Edge, the default, or Cloud. It cannot change.
	Type NodePoolType `json:"type,omitempty"`
	// HostNetwork labels the members as having no pod network. It is for Edge
	// pools only, and cannot change.
	HostNetwork bool `json:"hostNetwork,omitempty"`
	// Labels go onto every member. Apps select on metadata.labels, not on these.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations go onto every member.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Taints go onto every member. A YurtAppDaemon's pods tolerate them.
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// NodePoolStatus counts a pool's members.
type NodePoolStatus struct {
	// ReadyNodeNum counts the members whose Ready condition is True.
	// +optional
	ReadyNodeNum int32 `json:"readyNodeNum"`
	// UnreadyNodeNum counts the other members.
	// +optional
	UnreadyNodeNum int32 `json:"unreadyNodeNum"`
	// Nodes names the members, in order.
	Nodes []string `json:"nodes,omitempty"`
}

// NodePoolList is a list of NodePools.
//
// +kubebuilder:object:root=true
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodePool `json:"items"`
}
