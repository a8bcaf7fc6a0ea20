// Package v1beta1 holds the stored versions of NodePool and YurtAppSet, and the
// types and keys that every version of apps.openyurt.io shares.
//
// +kubebuilder:object:generate=true
// +groupName=apps.openyurt.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "apps.openyurt.io", Version: "v1beta1"}

var builder = runtime.NewSchemeBuilder(func(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&NodePool{}, &NodePoolList{},
		&YurtAppSet{}, &YurtAppSetList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
})

// AddToScheme registers this package's kinds.
var AddToScheme = builder.AddToScheme
