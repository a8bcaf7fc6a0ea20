package capa

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Parent is the AWSCluster or AWSManagedControlPlane of a pool's cluster.
//
// +kubebuilder:object:generate=false
type Parent struct {
	Kind, Name string
	// Cluster is the name of the Cluster API Cluster.
	Cluster string
	Spec    ParentSpec
	Status  ParentStatus
}

// ParentRef returns the kind and name of the parent of a cluster's pools.
func ParentRef(cluster *clusterv1.Cluster) (kind, name string) {
	if ref := cluster.Spec.ControlPlaneRef; ref.Kind == KindAWSManagedControlPlane {
		return ref.Kind, ref.Name
	}
	return cluster.Spec.InfrastructureRef.Kind, cluster.Spec.InfrastructureRef.Name
}

// EKS reports whether the control plane is EKS's.
func (p Parent) EKS() bool { return p.Kind == KindAWSManagedControlPlane }

// TagName returns the cluster's name in AWS tags. On EKS it is empty until the
// provider has defaulted it.
func (p Parent) TagName() string {
	if p.EKS() {
		return p.Spec.EKSClusterName
	}
	return p.Cluster
}

func (p Parent) String() string { return p.Kind + " " + p.Name }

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
	SSHKeyName        string            `json:"sshKeyName,omitempty"`
	Bastion           Bastion           `json:"bastion,omitzero"`
	// Version is on AWSManagedControlPlane only.
	Version  string    `json:"version,omitempty"`
	S3Bucket *S3Bucket `json:"s3Bucket,omitempty"`
}

type Bastion struct {
	Enabled bool `json:"enabled,omitempty"`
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
	// Version is on AWSManagedControlPlane only.
	Version string `json:"version,omitempty"`
}

type NetworkStatus struct {
	// SecurityGroups are keyed by role, such as "node".
	SecurityGroups map[string]SecurityGroup `json:"securityGroups,omitempty"`
}

type SecurityGroup struct {
	ID string `json:"id"`
}

// S3Bucket is on AWSCluster only.
type S3Bucket struct {
	Name                 string `json:"name"`
	PresignedURLDuration string `json:"presignedURLDuration,omitempty"`
}
