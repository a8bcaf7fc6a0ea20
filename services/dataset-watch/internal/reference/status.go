package reference

import (
	"cmp"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
)

// DatasetStatus returns a reference's status, but for its conditions. It mirrors the
// source's while usable is set and the reference's own claim is bound.
func DatasetStatus(seen, source *plan.Observed, usable bool) fluid.DatasetStatus {
	was := seen.Dataset.Status
	if !usable || !seen.Bound() {
		status := plan.UnboundStatus(seen.Dataset)
		status.OperationRef = nil
		return status
	}
	status := *source.Dataset.Status.DeepCopy()
	status.Conditions, status.DatasetRef = was.Conditions, was.DatasetRef
	status.Phase = cmp.Or(status.Phase, fluid.DatasetNotBound)
	status.Runtimes = []fluid.Runtime{{Name: seen.Key.Name, Namespace: seen.Key.Namespace, Category: "Accelerate", Type: plan.RuntimeType}}
	return status
}

// RuntimeStatus returns the status of a reference's runtime, but for its conditions: that
// of the runtime whose pods serve it.
func RuntimeStatus(seen, source *plan.Observed, usable bool) fluid.RuntimeStatus {
	var status fluid.RuntimeStatus
	if usable && source.Runtime != nil {
		status = *source.Runtime.Status.DeepCopy()
	}
	status.Conditions = seen.Runtime.Status.Conditions
	status.ValueFile = cmp.Or(status.ValueFile, "N/A")
	status.Mounts = nil
	for _, mount := range seen.Dataset.Spec.Mounts {
		mount.Options, mount.EncryptOptions = nil, nil
		status.Mounts = append(status.Mounts, mount)
	}
	return status
}
