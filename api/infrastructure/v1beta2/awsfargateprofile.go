package v1beta2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AWSFargateProfile runs some pods of an EKS cluster on Fargate.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=awsfargateprofiles,scope=Namespaced,categories=cluster-api,shortName=awsfp
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1=v1beta2"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Profile,type=string,JSONPath=`.spec.profileName`
// +kubebuilder:printcolumn:name=Cluster,type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name=Role,type=string,priority=1,JSONPath=`.spec.roleName`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AWSFargateProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AWSFargateProfileSpec   `json:"spec,omitempty"`
	Status AWSFargateProfileStatus `json:"status,omitempty,omitzero"`
}

// AWSFargateProfileList is a list of AWSFargateProfiles.
//
// +kubebuilder:object:root=true
type AWSFargateProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AWSFargateProfile `json:"items"`
}

// AWSFargateProfileSpec is the wanted profile. Only its tags can change.
type AWSFargateProfileSpec struct {
	// ClusterName is the Cluster API Cluster in this namespace.
	// +kubebuilder:validation:MinLength=1
	ClusterName string `json:"clusterName"`
	// ProfileName is the profile's name. The default comes from the namespace and name.
	ProfileName string `json:"profileName,omitempty"`
	// SubnetIDs places the pods. The default is the cluster's private subnets.
	SubnetIDs []string `json:"subnetIDs,omitempty"`
	// AdditionalTags go on the profile and its role.
	AdditionalTags Tags `json:"additionalTags,omitempty"`
	// RoleName is the pod execution role. The service fills in a default, and with --enable-iam makes a missing role.
	RoleName string `json:"roleName,omitempty"`
	// RolePath is the path of a role that is made for the profile.
	RolePath string `json:"rolePath,omitempty"`
	// RolePermissionsBoundary is the policy ARN that bounds a role made for the profile.
	RolePermissionsBoundary string `json:"rolePermissionsBoundary,omitempty"`
	// Selectors pick the pods. There must be one to five.
	Selectors []FargateSelector `json:"selectors,omitempty"`
}

// FargateSelector picks pods to run on Fargate.
type FargateSelector struct {
	// Labels must all be on the pod. There may be five.
	Labels map[string]string `json:"labels,omitempty"`
	// Namespace is the pod's namespace. It is required, and may have the wildcards * and ?.
	Namespace string `json:"namespace,omitempty"`
}

// AWSFargateProfileStatus is what was last seen in AWS.
type AWSFargateProfileStatus struct {
	// Ready says that the profile is active.
	// +kubebuilder:default=false
	// +required
	Ready bool `json:"ready"`
	// FailureReason is never set.
	FailureReason string `json:"failureReason,omitempty"`
	// FailureMessage is never set.
	FailureMessage string `json:"failureMessage,omitempty"`
	// Conditions say what is done and what blocks.
	Conditions []Condition `json:"conditions,omitempty"`
}
