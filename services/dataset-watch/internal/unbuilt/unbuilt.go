// Package unbuilt is the one list of what the CRDs accept and the service does not act
// on. It drives the warnings of admission and of rendering, and some conditions.
package unbuilt

import (
	"fmt"
	"reflect"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/fields"
)

// What is said of the features that are not built.
const (
	References     = "spec.mounts[0].mountPoint: references (dataset://) are not supported yet, so nothing is made or changed for this one; mount its sources directly"
	BuiltInProfile = "spec.profileName: the built-in profile quintet-rclone, which an empty name also means, is not supported yet; name a ThinRuntimeProfile of your own"
	Operations     = "data operations are not supported yet, so no Job is made or followed for this one; run a Job of your own on the Dataset's claim"
	NodePlugin     = "Quintet has no CSI node plugin or pod injection yet: no pod can mount the claim unless the cluster has a plugin for fuse.csi.fluid.io"
)

var (
	// These will have an effect, most of them with the built-in profile.
	datasetLater = []string{"spec.owner", "spec.dataRestoreLocation"}
	profileLater = []string{"spec.fuse.cleanPolicy=" + string(fluid.CleanOnRuntimeDeleted)}
	runtimeLater = append([]string{
		"spec.runAs", "spec.disablePrometheus",
		"spec.tieredstore.levels[].quota", "spec.tieredstore.levels[].high",
		"spec.management.cleanCachePolicy", "spec.management.metadataSyncPolicy.autoSync",
	}, profileLater...)

	// These mean nothing to a thin runtime.
	datasetNever = []string{"spec.runtimes", "spec.mounts[].shared"}
	profileNever = []string{"spec.fuse.resources.claims", "spec.worker.resources.claims"}
	runtimeNever = append([]string{"spec.tieredstore.levels[].low", "spec.tieredstore.levels[].quotaList"}, profileNever...)
)

// IsBuiltInProfile reports whether a runtime's profileName means the built-in profile.
func IsBuiltInProfile(name string) bool { return name == "" || name == "quintet-rclone" }

// Warnings names what an object sets in vain.
func Warnings(object client.Object) []string {
	switch object := object.(type) {
	case *fluid.Dataset:
		warnings := warn(object, datasetLater, datasetNever)
		if mounts := object.Spec.Mounts; len(mounts) > 0 && strings.HasPrefix(mounts[0].MountPoint, "dataset://") {
			warnings = append(warnings, References)
		}
		return warnings
	case *fluid.ThinRuntime:
		warnings := append(warn(object, runtimeLater, runtimeNever), levelWarnings(object.Spec.TieredStore.Levels)...)
		if IsBuiltInProfile(object.Spec.ProfileName) {
			warnings = append(warnings, BuiltInProfile)
		}
		return warnings
	case *fluid.ThinRuntimeProfile:
		return warn(object, profileLater, profileNever)
	case *fluid.DataLoad, *fluid.DataProcess, *fluid.DataMigrate, *fluid.DataBackup:
		return []string{Kind(object) + " is not supported yet: no Job is made for it"}
	}
	return nil
}

// Kind returns a typed object's kind, whether or not its TypeMeta is filled.
func Kind(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

func warn(object client.Object, later, never []string) []string {
	warnings := fields.Warnings(object, later...)
	for _, path := range fields.InUse(object, never...) {
		warnings = append(warnings, path+" has no effect on a thin runtime")
	}
	return warnings
}

func levelWarnings(levels []fluid.Level) []string {
	var warnings []string
	for i, level := range levels {
		at := fmt.Sprintf("spec.tieredstore.levels[%d]", i)
		switch source := level.VolumeSource; {
		case i > 0:
			warnings = append(warnings, at+" has no effect: only the first level is used")
		case level.Path == "":
			warnings = append(warnings, at+" has no effect without a path")
		case source != nil && (level.VolumeType != fluid.VolumeTypeEmptyDir || source.EmptyDir == nil):
			warnings = append(warnings, at+".volumeSource has no effect, except for an emptyDir with volumeType emptyDir")
		}
	}
	return warnings
}
