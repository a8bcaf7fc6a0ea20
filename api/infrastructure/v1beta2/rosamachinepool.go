package v1beta2

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ROSAMachinePool is the ROSA node pool of a Cluster API MachinePool.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=rosamachinepools,scope=Namespaced,categories=cluster-api,shortName=rosamp
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1=v1beta2"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ROSAMachinePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ROSAMachinePoolSpec   `json:"spec,omitempty"`
	Status ROSAMachinePoolStatus `json:"status,omitempty,omitzero"`
}

// ROSAMachinePoolList is a list of ROSAMachinePools.
//
// +kubebuilder:object:root=true
type ROSAMachinePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ROSAMachinePool `json:"items"`
}

// ROSAMachinePoolSpec is the wanted node pool.
type ROSAMachinePoolSpec struct {
	// NodePoolName is the node pool's name in OCM.
	// +kubebuilder:validation:MaxLength=15
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="nodePoolName cannot change; make a new pool"
	NodePoolName string `json:"nodePoolName"`
	// Version is the nodes' OpenShift version. Without it a new pool gets the control plane's, and is never upgraded.
	Version string `json:"version,omitempty"`
	// AvailabilityZone places the nodes, unless subnet is set.
	AvailabilityZone string `json:"availabilityZone,omitempty"`
	// Subnet places the nodes.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="subnet cannot change; make a new pool"
	Subnet string `json:"subnet,omitempty"`
	// Labels go on each Node.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints go on each Node.
	Taints []ROSATaint `json:"taints,omitempty"`
	// AdditionalTags go on the instances: at most 25, and they cannot change.
	AdditionalTags Tags `json:"additionalTags,omitempty"`
	// AutoRepair replaces unhealthy nodes.
	// +kubebuilder:default=true
	AutoRepair *bool `json:"autoRepair,omitempty"`
	// InstanceType is the EC2 instance type. Changing it replaces the nodes.
	InstanceType string `json:"instanceType"`
	// ImageType is the kind of image that the nodes boot.
	// +kubebuilder:validation:Enum=Windows;Default
	ImageType string `json:"imageType,omitempty"`
	// Autoscaling lets ROSA choose the size, in place of the MachinePool's replicas.
	Autoscaling *ROSAAutoscaling `json:"autoscaling,omitempty"`
	// TuningConfigs names tuning configurations that exist in OCM.
	TuningConfigs []string `json:"tuningConfigs,omitempty"`
	// AdditionalSecurityGroups are the IDs of further security groups. They cannot change.
	AdditionalSecurityGroups []string `json:"additionalSecurityGroups,omitempty"`
	// VolumeSize is the root volume's size in GiB. It cannot change.
	// +kubebuilder:validation:Minimum=75
	// +kubebuilder:validation:Maximum=16384
	VolumeSize int `json:"volumeSize,omitempty"`
	// ProviderIDList names every instance of the node pool. The controller sets it.
	ProviderIDList []string `json:"providerIDList,omitempty"`
	// NodeDrainGracePeriod is how long disruption budgets may hold up a drain, at most a week.
	NodeDrainGracePeriod Duration `json:"nodeDrainGracePeriod,omitempty"`
	// UpdateConfig says how nodes are replaced.
	UpdateConfig *ROSAUpdateConfig `json:"updateConfig,omitempty"`
	// CapacityReservationID is the reservation to launch into.
	CapacityReservationID string `json:"capacityReservationID,omitempty"`
}

// ROSATaint is a taint on the Nodes of a node pool.
type ROSATaint struct {
	// Key is the taint's key.
	Key string `json:"key"`
	// Value is the taint's value.
	// +kubebuilder:validation:Pattern=`^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$`
	Value string `json:"value,omitempty"`
	// Effect is what the taint does to pods that do not tolerate it.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
}

// ROSAAutoscaling bounds a node pool's size.
type ROSAAutoscaling struct {
	// MinReplicas is the smallest size.
	// +kubebuilder:validation:Minimum=0
	MinReplicas *int `json:"minReplicas,omitempty"`
	// MaxReplicas is the largest size. It must be set.
	// +kubebuilder:validation:Minimum=1
	MaxReplicas *int `json:"maxReplicas,omitempty"`
}

// ROSAUpdateConfig says how the nodes of a node pool are replaced.
type ROSAUpdateConfig struct {
	// RollingUpdate replaces a few at a time.
	RollingUpdate *ROSARollingUpdate `json:"rollingUpdate,omitempty"`
}

// ROSARollingUpdate limits an update, by numbers or percentages.
type ROSARollingUpdate struct {
	// MaxUnavailable is how many nodes may be out of service.
	// +kubebuilder:validation:Pattern=`^((100|[0-9]{1,2})%|[0-9]+)$`
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:default=0
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// MaxSurge is how many extra nodes may run.
	// +kubebuilder:validation:Pattern=`^((100|[0-9]{1,2})%|[0-9]+)$`
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:default=1
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
}

// ROSAMachinePoolStatus is what was last seen in OCM.
type ROSAMachinePoolStatus struct {
	// Ready tells Cluster API that the node pool has had its nodes. It stays true through changes.
	// +kubebuilder:default=false
	// +required
	Ready bool `json:"ready"`
	// Replicas is the number of nodes.
	// +optional
	Replicas int32 `json:"replicas"`
	// Conditions say what is done and what blocks.
	Conditions []Condition `json:"conditions,omitempty"`
	// FailureMessage is never set.
	FailureMessage string `json:"failureMessage,omitempty"`
	// ID is the node pool's ID in OCM.
	ID string `json:"id,omitempty"`
	// AvailableUpgrades are the versions that the nodes can move to.
	AvailableUpgrades []string `json:"availableUpgrades,omitempty"`
}
