// Package capa has partial types for the kinds of Cluster API Provider AWS that
// this service only reads. They hold just the fields that pools need, so an
// object of these types must never be written back with an update.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package capa

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
)

// ControlPlaneGroupVersion is that of the control planes. The other kinds share the pools'.
var ControlPlaneGroupVersion = schema.GroupVersion{Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2"}

// The kinds, as references name them.
const (
	KindAWSCluster             = "AWSCluster"
	KindAWSManagedControlPlane = "AWSManagedControlPlane"
	KindROSAControlPlane       = "ROSAControlPlane"
	KindControllerIdentity     = "AWSClusterControllerIdentity"
	KindStaticIdentity         = "AWSClusterStaticIdentity"
	KindRoleIdentity           = "AWSClusterRoleIdentity"
)

// AddToScheme registers the kinds and their lists.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(infrav1.GroupVersion,
		&AWSCluster{}, &AWSClusterList{},
		&AWSMachine{}, &AWSMachineList{},
		&AWSClusterControllerIdentity{}, &AWSClusterControllerIdentityList{},
		&AWSClusterStaticIdentity{}, &AWSClusterStaticIdentityList{},
		&AWSClusterRoleIdentity{}, &AWSClusterRoleIdentityList{},
	)
	s.AddKnownTypes(ControlPlaneGroupVersion, &AWSManagedControlPlane{}, &AWSManagedControlPlaneList{}, &ROSAControlPlane{}, &ROSAControlPlaneList{})
	metav1.AddToGroupVersion(s, infrav1.GroupVersion)
	metav1.AddToGroupVersion(s, ControlPlaneGroupVersion)
	return nil
}
