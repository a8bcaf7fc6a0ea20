package capa

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AWSCluster is the parent of the pools of a self-managed cluster.
//
// +kubebuilder:object:root=true
type AWSCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ParentSpec   `json:"spec,omitzero"`
	Status ParentStatus `json:"status,omitzero"`
}

// +kubebuilder:object:root=true
type AWSClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSCluster `json:"items"`
}

// AWSManagedControlPlane is the parent of the pools of an EKS cluster.
//
// +kubebuilder:object:root=true
type AWSManagedControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ParentSpec   `json:"spec,omitzero"`
	Status ParentStatus `json:"status,omitzero"`
}

// +kubebuilder:object:root=true
type AWSManagedControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSManagedControlPlane `json:"items"`
}

// ParentSpec is what pools read from the spec of either parent.
type ParentSpec struct {
	// EKSClusterName is on AWSManagedControlPlane only.
	EKSClusterName    string            `json:"eksClusterName,omitempty"`
	Region            string            `json:"region,omitempty"`
	IdentityRef       *IdentityRef      `json:"identityRef,omitempty"`
	AdditionalTags    map[string]string `json:"additionalTags,omitempty"`
	ImageLookupFormat string            `json:"imageLookupFormat,omitempty"`
	ImageLookupOrg    string            `json:"imageLookupOrg,omitempty"`
	ImageLookupBaseOS string            `json:"imageLookupBaseOS,omitempty"`
	Network           Network           `json:"network,omitzero"`
}

type Network struct {
	Subnets []Subnet `json:"subnets,omitempty"`
}

type Subnet struct {
	// ID is AWS's ID only if ResourceID is empty.
	ID               string            `json:"id"`
	ResourceID       string            `json:"resourceID,omitempty"`
	AvailabilityZone string            `json:"availabilityZone,omitempty"`
	IsPublic         bool              `json:"isPublic,omitempty"`
	ZoneType         string            `json:"zoneType,omitempty"`
	Tags             map[string]string `json:"tags,omitempty"`
}

// ParentStatus is what pools read from the status of either parent.
type ParentStatus struct {
	Ready         bool          `json:"ready,omitempty"`
	NetworkStatus NetworkStatus `json:"networkStatus,omitzero"`
}

type NetworkStatus struct {
	// SecurityGroups are keyed by role, such as "node".
	SecurityGroups map[string]SecurityGroup `json:"securityGroups,omitempty"`
}

type SecurityGroup struct {
	ID string `json:"id"`
}
