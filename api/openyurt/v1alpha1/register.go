// Package v1alpha1 holds YurtAppDaemon and YurtAppOverrider, and the older
// versions of NodePool and YurtAppSet.
//
// +kubebuilder:object:generate=true
// +groupName=apps.openyurt.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "apps.openyurt.io", Version: "v1alpha1"}

var builder = runtime.NewSchemeBuilder(func(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&NodePool{}, &NodePoolList{},
		&YurtAppDaemon{}, &YurtAppDaemonList{},
		&YurtAppOverrider{}, &YurtAppOverriderList{},
		&YurtAppSet{}, &YurtAppSetList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
})

// AddToScheme registers this package's kinds.
var AddToScheme = builder.AddToScheme
