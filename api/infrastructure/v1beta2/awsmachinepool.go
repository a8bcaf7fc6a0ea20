package v1beta2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AWSMachinePool is the Auto Scaling group and launch template of a Cluster API MachinePool.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=awsmachinepools,scope=Namespaced,categories=cluster-api,shortName=awsmp
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1=v1beta2"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=Min,type=integer,JSONPath=`.spec.minSize`
// +kubebuilder:printcolumn:name=Max,type=integer,JSONPath=`.spec.maxSize`
// +kubebuilder:printcolumn:name=Template,type=string,JSONPath=`.status.launchTemplateID`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AWSMachinePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AWSMachinePoolSpec   `json:"spec,omitempty"`
	Status AWSMachinePoolStatus `json:"status,omitempty,omitzero"`
}

// AWSMachinePoolList is a list of AWSMachinePools.
//
// +kubebuilder:object:root=true
type AWSMachinePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSMachinePool `json:"items"`
}

// AWSMachinePoolSpec is the wanted group and template.
type AWSMachinePoolSpec struct {
	// ProviderID is the group's ARN. The controller sets it.
	ProviderID string `json:"providerID,omitempty"`
	// ProviderIDList names every instance of the group. The controller sets it.
	ProviderIDList []string `json:"providerIDList,omitempty"`
	// MinSize is the group's smallest size.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +required
	MinSize int32 `json:"minSize"`
	// MaxSize is the group's largest size.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +required
	MaxSize int32 `json:"maxSize"`
	// AvailabilityZones picks the cluster's subnets in these zones, unless subnets is set.
	AvailabilityZones []string `json:"availabilityZones,omitempty"`
	// AvailabilityZoneSubnetType narrows the subnets picked by zone. The default is all.
	AvailabilityZoneSubnetType SubnetType `json:"availabilityZoneSubnetType,omitempty"`
	// Subnets places the instances. The default is the cluster's private subnets.
	Subnets []AWSResourceReference `json:"subnets,omitempty"`
	// AdditionalTags go on the group, template, instances and volumes, over the cluster's.
	AdditionalTags Tags `json:"additionalTags,omitempty"`
	// AWSLaunchTemplate describes the instances.
	AWSLaunchTemplate AWSLaunchTemplate `json:"awsLaunchTemplate"`
	// MixedInstancesPolicy mixes instance types, and spot with on-demand instances.
	MixedInstancesPolicy *MixedInstancesPolicy `json:"mixedInstancesPolicy,omitempty"`
	// DefaultCoolDown is the pause between scaling activities. The default is five minutes.
	DefaultCoolDown Duration `json:"defaultCoolDown,omitempty"`
	// DefaultInstanceWarmup is how long a new instance takes to settle. The default is five minutes.
	DefaultInstanceWarmup Duration `json:"defaultInstanceWarmup,omitempty"`
	// RefreshPreferences says how instances are replaced when the template changes.
	RefreshPreferences *RefreshPreferences `json:"refreshPreferences,omitempty"`
	// CapacityRebalance replaces spot instances that are likely to be interrupted.
	CapacityRebalance bool `json:"capacityRebalance,omitempty"`
	// SuspendProcesses stops some of Auto Scaling's own work.
	SuspendProcesses *SuspendProcesses `json:"suspendProcesses,omitempty"`
	// Ignition says how bootstrap data in Ignition's format reaches the instances.
	Ignition *Ignition `json:"ignition,omitempty"`
	// LifecycleHooks hold instances back as they launch or terminate.
	LifecycleHooks []LifecycleHook `json:"lifecycleHooks,omitempty"`
}

// MixedInstancesPolicy mixes instance types and ways to buy them.
type MixedInstancesPolicy struct {
	// InstancesDistribution divides the group between on-demand and spot.
	InstancesDistribution *InstancesDistribution `json:"instancesDistribution,omitempty"`
	// Overrides are the instance types to use in place of the template's, best first.
	Overrides []InstanceOverride `json:"overrides,omitempty"`
}

// InstanceOverride is one instance type of a mixed group.
type InstanceOverride struct {
	// InstanceType is the EC2 instance type.
	InstanceType string `json:"instanceType"`
}

// InstancesDistribution divides a group between on-demand and spot instances.
type InstancesDistribution struct {
	// OnDemandAllocationStrategy picks among the types for on-demand instances.
	// +kubebuilder:validation:Enum=prioritized;lowest-price
	// +kubebuilder:default=prioritized
	OnDemandAllocationStrategy string `json:"onDemandAllocationStrategy,omitempty"`
	// SpotAllocationStrategy picks among the types for spot instances.
	// +kubebuilder:validation:Enum=lowest-price;capacity-optimized;capacity-optimized-prioritized;price-capacity-optimized
	// +kubebuilder:default=lowest-price
	SpotAllocationStrategy string `json:"spotAllocationStrategy,omitempty"`
	// OnDemandBaseCapacity is how many instances are always on-demand.
	// +kubebuilder:default=0
	OnDemandBaseCapacity *int64 `json:"onDemandBaseCapacity,omitempty"`
	// OnDemandPercentageAboveBaseCapacity is the on-demand share of the rest.
	// +kubebuilder:default=100
	OnDemandPercentageAboveBaseCapacity *int64 `json:"onDemandPercentageAboveBaseCapacity,omitempty"`
}

// RefreshPreferences configures the instance refresh that replaces instances.
type RefreshPreferences struct {
	// Disable leaves running instances alone when the template changes.
	Disable bool `json:"disable,omitempty"`
	// Strategy is the refresh strategy. The default is Rolling.
	Strategy string `json:"strategy,omitempty"`
	// InstanceWarmup is how many seconds a new instance takes to settle.
	InstanceWarmup *int64 `json:"instanceWarmup,omitempty"`
	// MinHealthyPercentage is the share of the group that stays in service.
	MinHealthyPercentage *int64 `json:"minHealthyPercentage,omitempty"`
	// MaxHealthyPercentage is how far the group may grow. It needs minHealthyPercentage.
	// +kubebuilder:validation:Minimum=100
	// +kubebuilder:validation:Maximum=200
	MaxHealthyPercentage *int64 `json:"maxHealthyPercentage,omitempty"`
}

// SuspendProcesses picks the Auto Scaling processes to suspend.
type SuspendProcesses struct {
	// All suspends every process that is not set to false below.
	All bool `json:"all,omitempty"`
	// Processes suspends those set to true.
	Processes *Processes `json:"processes,omitempty"`
}

// Processes has a switch for each Auto Scaling process; true suspends it.
type Processes struct {
	// Launch suspends the launching of instances.
	Launch *bool `json:"launch,omitempty"`
	// Terminate suspends the termination of instances.
	Terminate *bool `json:"terminate,omitempty"`
	// AddToLoadBalancer suspends the registration of new instances with load balancers.
	AddToLoadBalancer *bool `json:"addToLoadBalancer,omitempty"`
	// AlarmNotification suspends scaling by CloudWatch alarms.
	AlarmNotification *bool `json:"alarmNotification,omitempty"`
	// AZRebalance suspends the evening out of instances across zones.
	AZRebalance *bool `json:"azRebalance,omitempty"`
	// HealthCheck suspends the checks that mark instances unhealthy.
	HealthCheck *bool `json:"healthCheck,omitempty"`
	// InstanceRefresh suspends instance refreshes, so that changes replace no instance.
	InstanceRefresh *bool `json:"instanceRefresh,omitempty"`
	// ReplaceUnhealthy suspends the replacement of unhealthy instances.
	ReplaceUnhealthy *bool `json:"replaceUnhealthy,omitempty"`
	// ScheduledActions suspends scheduled scaling.
	ScheduledActions *bool `json:"scheduledActions,omitempty"`
}

// Ignition says how bootstrap data in Ignition's format reaches instances.
type Ignition struct {
	// Version is the Ignition specification of the stub in the user data.
	// +kubebuilder:validation:Enum="2.3";"3.0";"3.1";"3.2";"3.3";"3.4"
	Version string `json:"version,omitempty"`
	// StorageType says where the data is kept.
	// +kubebuilder:default=ClusterObjectStore
	StorageType IgnitionStorageType `json:"storageType,omitempty"`
	// Proxy is used to fetch the data.
	Proxy *IgnitionProxy `json:"proxy,omitempty"`
	// TLS is used to fetch the data.
	TLS *IgnitionTLS `json:"tls,omitempty"`
}

// IgnitionStorageType is a place for Ignition data.
// +kubebuilder:validation:Enum=ClusterObjectStore;UnencryptedUserData
type IgnitionStorageType string

// The places for Ignition data: the cluster's S3 bucket, or the user data itself.
const (
	IgnitionStorageClusterObjectStore  IgnitionStorageType = "ClusterObjectStore"
	IgnitionStorageUnencryptedUserData IgnitionStorageType = "UnencryptedUserData"
)

// IgnitionProxy is the proxy through which Ignition fetches.
type IgnitionProxy struct {
	// HTTPProxy serves HTTP requests.
	HTTPProxy string `json:"httpProxy,omitempty"`
	// HTTPSProxy serves HTTPS requests.
	HTTPSProxy string `json:"httpsProxy,omitempty"`
	// NoProxy lists the hosts that are reached directly.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=2048
	NoProxy []string `json:"noProxy,omitempty"`
}

// IgnitionTLS is what Ignition trusts when it fetches.
type IgnitionTLS struct {
	// CertificateAuthorities are the URLs of further CA bundles.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=65536
	CertificateAuthorities []string `json:"certificateAuthorities,omitempty"`
}

// AWSMachinePoolStatus is what was last seen in AWS.
type AWSMachinePoolStatus struct {
	// Ready tells Cluster API that the group exists. It stays true through trouble; see the conditions.
	// +optional
	Ready bool `json:"ready"`
	// Replicas is the number of instances in the group.
	// +optional
	Replicas int32 `json:"replicas"`
	// Conditions say what is done and what blocks.
	Conditions []Condition `json:"conditions,omitempty"`
	// Instances lists the group's instances.
	Instances []InstanceStatus `json:"instances,omitempty"`
	// LaunchTemplateID is the template's ID.
	LaunchTemplateID string `json:"launchTemplateID,omitempty"`
	// LaunchTemplateVersion is the template's latest version.
	LaunchTemplateVersion string `json:"launchTemplateVersion,omitempty"`
	// InfrastructureMachineKind is set when each instance has a Machine.
	InfrastructureMachineKind string `json:"infrastructureMachineKind,omitempty"`
	// ASGStatus is the group's state while AWS deletes it.
	ASGStatus string `json:"asgStatus,omitempty"`
	// FailureReason is never set; an old value is cleared.
	FailureReason string `json:"failureReason,omitempty"`
	// FailureMessage is never set; an old value is cleared.
	FailureMessage string `json:"failureMessage,omitempty"`
}

// InstanceStatus is one instance of a group.
type InstanceStatus struct {
	// InstanceID is the EC2 instance's ID.
	InstanceID string `json:"instanceID,omitempty"`
	// Version is not set.
	Version string `json:"version,omitempty"`
}
