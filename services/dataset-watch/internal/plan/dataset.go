package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/shared/condition"
)

// OtherEngineKinds are the runtime kinds of Fluid that we do not serve.
var OtherEngineKinds = []string{"AlluxioRuntime", "EFCRuntime", "GooseFSRuntime", "JindoRuntime", "JuiceFSRuntime", "VineyardRuntime"}

// OtherEngine returns the engine, other than ours, that a Dataset is bound to, or "".
// Such a Dataset must never be written to.
func OtherEngine(dataset *fluid.Dataset) string {
	if runtimes := dataset.Status.Runtimes; len(runtimes) > 0 && runtimes[0].Type != RuntimeType {
		return runtimes[0].Type
	}
	return ""
}

// IsReference reports whether a Dataset mounts another Dataset.
func IsReference(dataset *fluid.Dataset) bool {
	return slices.ContainsFunc(dataset.Spec.Mounts, func(m fluid.Mount) bool { return strings.HasPrefix(m.MountPoint, schemeReference) })
}

// Referent returns the Dataset that a reference mounts.
func Referent(dataset *fluid.Dataset) (types.NamespacedName, bool) {
	if !IsReference(dataset) {
		return types.NamespacedName{}, false
	}
	namespace, rest, _ := strings.Cut(strings.TrimPrefix(dataset.Spec.Mounts[0].MountPoint, schemeReference), "/")
	name, _, _ := strings.Cut(rest, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}, name != ""
}

// WithoutRuntime returns why a Dataset with no ThinRuntime is not ready. otherKind is
// that of another engine's runtime with its name, or "".
func WithoutRuntime(dataset *fluid.Dataset, otherKind string) error {
	if err := invalid(ReasonInvalidMount, ValidateDataset(dataset)); err != nil {
		return err
	}
	if otherKind != "" {
		return condition.Invalid(ReasonEngineNotSupported, "%s is not supported; delete it to use the built-in cache, or add a ThinRuntime", otherKind)
	}
	return noRuntime(dataset)
}

// UnboundStatus returns a Dataset's status with nothing left of a runtime but the conditions.
func UnboundStatus(dataset *fluid.Dataset) fluid.DatasetStatus {
	was := dataset.Status
	return fluid.DatasetStatus{Phase: fluid.DatasetNotBound, Conditions: was.Conditions, DatasetRef: was.DatasetRef, OperationRef: was.OperationRef}
}

// DatasetStatus returns the status of a Dataset that has a runtime, but for its
// conditions. applied says that the runtime's children are as the spec asks.
func DatasetStatus(seen *Observed, applied bool) fluid.DatasetStatus {
	status := seen.Dataset.Status
	switch {
	case !seen.Bound() || !applied && !IsBound(seen.Dataset):
		status.Phase = fluid.DatasetNotBound
	case applied:
		status.Phase, status.Mounts = fluid.DatasetBound, seen.Dataset.Spec.Mounts
		status.Runtimes = []fluid.Runtime{{Name: seen.Key.Name, Namespace: seen.Key.Namespace, Category: "Accelerate", Type: RuntimeType}}
		status.CacheStates = seen.cacheStates()
		status.UfsTotal, status.FileNum = seen.totals()
	default:
		status.Phase = fluid.DatasetBound
	}
	if status.Phase == fluid.DatasetBound && status.OperationRef["DataMigrate"] != "" {
		status.Phase = fluid.DatasetDataMigrating
	}
	return status
}

// unknownCache is all that is known of a third party's cache.
func unknownCache() fluid.CacheStates {
	return fluid.CacheStates{"cached": notAvailable, "cacheCapacity": notAvailable, "cachedPercentage": notAvailable, "cacheHitRatio": notAvailable}
}
