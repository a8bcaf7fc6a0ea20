package capa

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KindAWSMachine is the kind that stands for one instance of a pool.
const KindAWSMachine = "AWSMachine"

// AWSMachine is only made and deleted here. The provider's own controller does the rest.
//
// +kubebuilder:object:root=true
type AWSMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AWSMachineSpec `json:"spec,omitzero"`
}

// +kubebuilder:object:root=true
type AWSMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSMachine `json:"items"`
}

type AWSMachineSpec struct {
	ProviderID               string                 `json:"providerID,omitempty"`
	InstanceID               string                 `json:"instanceID,omitempty"`
	AMI                      ByID                   `json:"ami,omitzero"`
	InstanceType             string                 `json:"instanceType"`
	PublicIP                 bool                   `json:"publicIP"`
	SSHKeyName               string                 `json:"sshKeyName,omitempty"`
	IAMInstanceProfile       string                 `json:"iamInstanceProfile,omitempty"`
	InstanceMetadataOptions  MachineMetadataOptions `json:"instanceMetadataOptions,omitzero"`
	Subnet                   ByID                   `json:"subnet,omitzero"`
	AdditionalSecurityGroups []ByID                 `json:"additionalSecurityGroups,omitempty"`
}

// ByID refers to something in AWS.
type ByID struct {
	ID string `json:"id,omitempty"`
}

type MachineMetadataOptions struct {
	Endpoint string `json:"httpEndpoint,omitempty"`
	IPv6     string `json:"httpProtocolIpv6,omitempty"`
	HopLimit int32  `json:"httpPutResponseHopLimit,omitempty"`
	Tokens   string `json:"httpTokens,omitempty"`
	Tags     string `json:"instanceMetadataTags,omitempty"`
}
