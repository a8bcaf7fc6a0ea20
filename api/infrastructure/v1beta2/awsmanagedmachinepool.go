package v1beta2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AWSManagedMachinePool is the EKS node group of a Cluster API MachinePool.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=awsmanagedmachinepools,scope=Namespaced,categories=cluster-api,shortName=awsmmp
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1=v1beta2"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=Nodegroup,type=string,priority=1,JSONPath=`.spec.eksNodegroupName`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AWSManagedMachinePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AWSManagedMachinePoolSpec   `json:"spec,omitempty"`
	Status AWSManagedMachinePoolStatus `json:"status,omitempty,omitzero"`
}

// AWSManagedMachinePoolList is a list of AWSManagedMachinePools.
//
// +kubebuilder:object:root=true
type AWSManagedMachinePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSManagedMachinePool `json:"items"`
}

// AWSManagedMachinePoolSpec is the wanted node group.
type AWSManagedMachinePoolSpec struct {
	// EKSNodegroupName is the node group's name. The default comes from the namespace and name.
	EKSNodegroupName string `json:"eksNodegroupName,omitempty"`
	// AvailabilityZones picks the cluster's subnets in these zones, unless subnetIDs is set.
	AvailabilityZones []string `json:"availabilityZones,omitempty"`
	// AvailabilityZoneSubnetType narrows the subnets picked by zone. The default is all.
	AvailabilityZoneSubnetType SubnetType `json:"availabilityZoneSubnetType,omitempty"`
	// SubnetIDs places the nodes.
	SubnetIDs []string `json:"subnetIDs,omitempty"`
	// AdditionalTags go on the node group, its instances, template and role, over the cluster's.
	AdditionalTags Tags `json:"additionalTags,omitempty"`
	// RoleName is the nodes' IAM role. The controller fills in the default.
	RoleName string `json:"roleName,omitempty"`
	// RolePath is the path of a role that is made for the pool.
	RolePath string `json:"rolePath,omitempty"`
	// RolePermissionsBoundary is the policy ARN that bounds a role made for the pool.
	RolePermissionsBoundary string `json:"rolePermissionsBoundary,omitempty"`
	// RoleAdditionalPolicies are further policy ARNs for a role made for the pool.
	RoleAdditionalPolicies []string `json:"roleAdditionalPolicies,omitempty"`
	// AMIVersion is the image's release. The default is the newest. It has no effect beside awsLaunchTemplate.
	// +kubebuilder:validation:MinLength=2
	AMIVersion string `json:"amiVersion,omitempty"`
	// AMIType is the family of the image. It has no effect beside awsLaunchTemplate.
	// +kubebuilder:validation:Enum=AL2_x86_64;AL2_x86_64_GPU;AL2_ARM_64;CUSTOM;BOTTLEROCKET_ARM_64;BOTTLEROCKET_x86_64;BOTTLEROCKET_ARM_64_FIPS;BOTTLEROCKET_x86_64_FIPS;BOTTLEROCKET_ARM_64_NVIDIA;BOTTLEROCKET_x86_64_NVIDIA;WINDOWS_CORE_2019_x86_64;WINDOWS_FULL_2019_x86_64;WINDOWS_CORE_2022_x86_64;WINDOWS_FULL_2022_x86_64;AL2023_x86_64_STANDARD;AL2023_ARM_64_STANDARD;AL2023_x86_64_NEURON;AL2023_x86_64_NVIDIA;AL2023_ARM_64_NVIDIA
	// +kubebuilder:default=AL2_x86_64
	AMIType string `json:"amiType,omitempty"`
	// Labels go on each Node.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints go on each Node.
	Taints []NodegroupTaint `json:"taints,omitempty"`
	// DiskSize is the root volume's size in GiB.
	DiskSize *int32 `json:"diskSize,omitempty"`
	// InstanceType is the EC2 instance type.
	InstanceType string `json:"instanceType,omitempty"`
	// Scaling bounds the node group's size.
	Scaling *NodegroupScaling `json:"scaling,omitempty"`
	// RemoteAccess allows SSH to the nodes.
	RemoteAccess *RemoteAccess `json:"remoteAccess,omitempty"`
	// ProviderIDList names every instance of the node group. The controller sets it.
	ProviderIDList []string `json:"providerIDList,omitempty"`
	// CapacityType is how instances are bought.
	// +kubebuilder:validation:Enum=onDemand;spot
	// +kubebuilder:default=onDemand
	CapacityType string `json:"capacityType,omitempty"`
	// UpdateConfig says how many nodes an update replaces at once.
	UpdateConfig *NodegroupUpdateConfig `json:"updateConfig,omitempty"`
	// AWSLaunchTemplate describes the instances, in place of instanceType, diskSize and remoteAccess.
	AWSLaunchTemplate *AWSLaunchTemplate `json:"awsLaunchTemplate,omitempty"`
	// LifecycleHooks hold instances back as they launch or terminate.
	LifecycleHooks []LifecycleHook `json:"lifecycleHooks,omitempty"`
	// NodeRepairConfig lets EKS replace unhealthy nodes.
	NodeRepairConfig *NodeRepairConfig `json:"nodeRepairConfig,omitempty"`
}

// NodegroupTaint is a taint on the Nodes of a node group.
type NodegroupTaint struct {
	// Effect is what the taint does to pods that do not tolerate it.
	// +kubebuilder:validation:Enum=no-schedule;no-execute;prefer-no-schedule
	Effect string `json:"effect"`
	// Key is the taint's key.
	Key string `json:"key"`
	// Value is the taint's value.
	Value string `json:"value"`
}

// NodegroupScaling bounds a node group's size.
type NodegroupScaling struct {
	// MinSize is the smallest size. The default is 1, or 0 with no replicas.
	MinSize *int32 `json:"minSize,omitempty"`
	// MaxSize is the largest size. By default it grows with the replicas.
	MaxSize *int32 `json:"maxSize,omitempty"`
}

// RemoteAccess allows SSH to the nodes of a node group.
type RemoteAccess struct {
	// SSHKeyName is the EC2 key pair. The default is the control plane's.
	SSHKeyName *string `json:"sshKeyName,omitempty"`
	// SourceSecurityGroups may connect, beside the cluster's own.
	SourceSecurityGroups []string `json:"sourceSecurityGroups,omitempty"`
	// Public lets any address connect.
	Public bool `json:"public,omitempty"`
}

// NodegroupUpdateConfig limits an update. Exactly one field is set.
type NodegroupUpdateConfig struct {
	// MaxUnavailable is the number of nodes replaced at once.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	MaxUnavailable *int `json:"maxUnavailable,omitempty"`
	// MaxUnavailablePercentage is the share of nodes replaced at once.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	MaxUnavailablePercentage *int `json:"maxUnavailablePercentage,omitempty"`
}

// NodeRepairConfig configures EKS's repair of nodes.
type NodeRepairConfig struct {
	// Enabled turns repair on.
	// +kubebuilder:default=false
	Enabled *bool `json:"enabled,omitempty"`
}

// AWSManagedMachinePoolStatus is what was last seen in AWS.
type AWSManagedMachinePoolStatus struct {
	// Ready tells Cluster API that the node group can run nodes.
	// +kubebuilder:default=false
	// +required
	Ready bool `json:"ready"`
	// Replicas is the number of instances.
	// +optional
	Replicas int32 `json:"replicas"`
	// LaunchTemplateID is the template's ID.
	LaunchTemplateID string `json:"launchTemplateID,omitempty"`
	// LaunchTemplateVersion is the version that the node group runs or moves to.
	LaunchTemplateVersion string `json:"launchTemplateVersion,omitempty"`
	// FailureReason is never set.
	FailureReason string `json:"failureReason,omitempty"`
	// FailureMessage is never set.
	FailureMessage string `json:"failureMessage,omitempty"`
	// Conditions say what is done and what blocks.
	Conditions []Condition `json:"conditions,omitempty"`
}
