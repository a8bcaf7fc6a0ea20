// Package v1 holds the kinds of cluster.ytsaurus.tech/v1, which describe YTsaurus clusters.
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=cluster.ytsaurus.tech
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "cluster.ytsaurus.tech", Version: "v1"}

var schemeBuilder = runtime.NewSchemeBuilder(func(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&Ytsaurus{}, &YtsaurusList{},
		&Chyt{}, &ChytList{},
		&Spyt{}, &SpytList{},
		&RemoteYtsaurus{}, &RemoteYtsaurusList{},
		&RemoteDataNodes{}, &RemoteDataNodesList{},
		&RemoteExecNodes{}, &RemoteExecNodesList{},
		&RemoteTabletNodes{}, &RemoteTabletNodesList{},
		&OffshoreDataGateways{}, &OffshoreDataGatewaysList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
})

// AddToScheme registers every kind of this API.
var AddToScheme = schemeBuilder.AddToScheme
