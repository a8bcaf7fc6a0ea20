package plan

import (
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/fields"
)

// Manifests with these fields work under Fluid, so they get a warning and no refusal.
const (
	neverUsed   = "has no effect on a thin runtime"
	onlyBuiltIn = "has an effect only with the built-in profile"
	onlyNumbers = "is not used: files have only the uid and gid"
)

func inVain(object client.Object, why string, patterns ...string) []string {
	var warnings []string
	for _, path := range fields.InUse(object, patterns...) {
		warnings = append(warnings, path+" "+why)
	}
	return warnings
}

// Warnings names what an object sets in vain, whatever else exists.
func Warnings(object client.Object) []string {
	switch object := object.(type) {
	case *fluid.Dataset:
		return inVain(object, neverUsed, "spec.runtimes", "spec.mounts[].shared")
	case *fluid.ThinRuntimeProfile:
		return podWarnings(object, object.Spec.Fuse)
	case *fluid.ThinRuntime:
		warnings := slices.Concat(podWarnings(object, object.Spec.Fuse), levelWarnings(object),
			inVain(object, neverUsed, "spec.tieredstore.levels[].low", "spec.tieredstore.levels[].quotaList"))
		if IsBuiltIn(object) {
			return append(warnings, inVain(object, onlyNumbers, "spec.runAs.user", "spec.runAs.group")...)
		}
		return append(warnings, inVain(object, onlyBuiltIn, "spec.runAs", "spec.disablePrometheus", "spec.tieredstore.levels[].quota",
			"spec.tieredstore.levels[].high", "spec.management.cleanCachePolicy", "spec.management.metadataSyncPolicy.autoSync")...)
	}
	return nil
}

func podWarnings(object client.Object, fuse fluid.ThinFuseSpec) []string {
	warnings := inVain(object, neverUsed, "spec.fuse.resources.claims", "spec.worker.resources.claims")
	if !slices.Contains([]fluid.FuseCleanPolicy{"", fluid.CleanOnRuntimeDeleted, fluid.CleanOnDemand, fluid.CleanOnFuseChanged}, fuse.CleanPolicy) {
		warnings = append(warnings, fmt.Sprintf("spec.fuse.cleanPolicy %q is unknown and counts as OnRuntimeDeleted; the others are OnDemand and OnFuseChanged", fuse.CleanPolicy))
	}
	return warnings
}

func levelWarnings(runtime *fluid.ThinRuntime) []string {
	var warnings []string
	for i, level := range runtime.Spec.TieredStore.Levels {
		at := fmt.Sprintf("spec.tieredstore.levels[%d]", i)
		switch source := level.VolumeSource; {
		case i > 0:
			warnings = append(warnings, at+" has no effect: only the first level is used")
		case level.Path == "" && !IsBuiltIn(runtime):
			warnings = append(warnings, at+" has no effect without a path")
		case source != nil && (level.VolumeType != fluid.VolumeTypeEmptyDir || source.EmptyDir == nil):
			warnings = append(warnings, at+".volumeSource has no effect, except for an emptyDir with volumeType emptyDir")
		}
	}
	return warnings
}

// DatasetWarnings says what a Dataset's runtime, or with none its automatic one, will not do
// of it. None is a refusal: the same file may go on to give it another runtime.
func DatasetWarnings(dataset *fluid.Dataset, runtime *fluid.ThinRuntime, settings Settings) []string {
	if IsReference(dataset) {
		return nil
	}
	var warnings []string
	if dataset.Spec.DataRestoreLocation != nil {
		if _, err := backupVolume(dataset, settings); err != nil {
			warnings = append(warnings, "nothing is restored: "+err.Error())
		}
	}
	if !IsBuiltIn(runtime) && (runtime != nil || AutoRuntime(dataset) == nil) {
		return append(warnings, inVain(dataset, onlyBuiltIn, "spec.owner")...)
	}
	warnings = append(warnings, inVain(dataset, onlyNumbers, "spec.owner.user", "spec.owner.group")...)
	report := checkSources(dataset, settings)
	for _, err := range report.Errors {
		warnings = append(warnings, "the built-in profile will not mount this: "+err.Error())
	}
	if runtime == nil || !runtime.Spec.Worker.Enabled {
		warnings = append(warnings, inVain(dataset, "applies to workers, and the built-in profile has none", "spec.tolerations", "spec.placement")...)
	}
	return append(warnings, report.Warnings...)
}
