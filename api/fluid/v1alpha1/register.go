// Package v1alpha1 holds the kinds of data.fluid.io/v1alpha1 that Quintet
// serves: datasets, the thin runtime that mounts them, and the operations on them.
//
// +kubebuilder:object:generate=true
// +groupName=data.fluid.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "data.fluid.io", Version: "v1alpha1"}

var schemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Dataset{}, &DatasetList{},
		&ThinRuntime{}, &ThinRuntimeList{},
		&ThinRuntimeProfile{}, &ThinRuntimeProfileList{},
		&DataLoad{}, &DataLoadList{},
		&DataProcess{}, &DataProcessList{},
		&DataMigrate{}, &DataMigrateList{},
		&DataBackup{}, &DataBackupList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
})

// AddToScheme registers this API's kinds.
var AddToScheme = schemeBuilder.AddToScheme
