package capa

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ROSASecretName is the Secret in the provider's namespace that a ROSAControlPlane
// with no credentials of its own uses.
const ROSASecretName = "rosa-creds-secret"

// ROSAControlPlane is the parent of the pools of a ROSA cluster.
//
// +kubebuilder:object:root=true
type ROSAControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ROSASpec   `json:"spec,omitzero"`
	Status ROSAStatus `json:"status,omitzero"`
}

// +kubebuilder:object:root=true
type ROSAControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ROSAControlPlane `json:"items"`
}

// ROSASpec is what pools read from the spec of a ROSAControlPlane.
type ROSASpec struct {
	RosaClusterName      string       `json:"rosaClusterName,omitempty"`
	Region               string       `json:"region,omitempty"`
	IdentityRef          *IdentityRef `json:"identityRef,omitempty"`
	Version              string       `json:"version,omitempty"`
	Channel              string       `json:"channel,omitempty"`
	ChannelGroup         string       `json:"channelGroup,omitempty"`
	CredentialsSecretRef SecretRef    `json:"credentialsSecretRef,omitzero"`
}

// SecretRef names a Secret in the same namespace.
type SecretRef struct {
	Name string `json:"name,omitempty"`
}

// ROSAStatus is what pools read from the status of a ROSAControlPlane.
type ROSAStatus struct {
	Ready bool `json:"ready,omitempty"`
	// ID is the cluster's in OCM.
	ID string `json:"id,omitempty"`
}

// Parent returns what leads from the control plane of the named Cluster to its AWS account.
func (c *ROSAControlPlane) Parent(cluster string) Parent {
	return Parent{
		Kind: KindROSAControlPlane, Name: c.Name, Cluster: cluster,
		Spec: ParentSpec{Region: c.Spec.Region, IdentityRef: c.Spec.IdentityRef}, Status: ParentStatus{Ready: c.Status.Ready},
	}
}
