// Package v1beta2 holds the worker pool kinds of Cluster API Provider AWS:
// AWSMachinePool, AWSManagedMachinePool, AWSFargateProfile and ROSAMachinePool.
//
// +kubebuilder:object:generate=true
// +groupName=infrastructure.cluster.x-k8s.io
package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of these kinds.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2"}

var schemeBuilder = runtime.NewSchemeBuilder(func(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&AWSMachinePool{}, &AWSMachinePoolList{},
		&AWSManagedMachinePool{}, &AWSManagedMachinePoolList{},
		&AWSFargateProfile{}, &AWSFargateProfileList{},
		&ROSAMachinePool{}, &ROSAMachinePoolList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
})

// AddToScheme registers the four kinds and their lists.
var AddToScheme = schemeBuilder.AddToScheme
