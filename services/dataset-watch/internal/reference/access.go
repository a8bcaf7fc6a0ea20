package reference

import (
	"fmt"
	"slices"
	"strings"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/fields"
)

// AnnotationShareWith lists the namespaces that may refer to a Dataset, or is *.
const AnnotationShareWith = "quintet.dev/share-with"

// SharedWith reports whether a source invites references from a namespace.
func SharedWith(source *fluid.Dataset, namespace string) bool {
	return slices.ContainsFunc(strings.Split(source.Annotations[AnnotationShareWith], ","), func(entry string) bool {
		entry = strings.TrimSpace(entry)
		return entry == namespace || entry == "*"
	})
}

// NeedsLeave reports whether a write gives a Dataset new access to another namespace's. old is nil for a create.
func NeedsLeave(dataset, old *fluid.Dataset) bool {
	source, ok := plan.Referent(dataset)
	if !ok || source.Namespace == dataset.Namespace {
		return false
	}
	return old == nil || len(old.Spec.Mounts) != 1 || old.Spec.Mounts[0].MountPoint != dataset.Spec.Mounts[0].MountPoint ||
		!slices.Equal(old.Spec.AccessModes, dataset.Spec.AccessModes)
}

// decidedBySource are the fields that mean nothing on a reference.
var decidedBySource = []string{
	"spec.mounts[].options", "spec.mounts[].encryptOptions", "spec.sharedOptions", "spec.sharedEncryptOptions",
	"spec.owner", "spec.nodeAffinity", "spec.tolerations", "spec.placement", "spec.dataRestoreLocation",
}

// Warnings names what a reference sets in vain.
func Warnings(dataset *fluid.Dataset) []string {
	if !plan.IsReference(dataset) {
		return nil
	}
	var warnings []string
	for _, path := range fields.InUse(dataset, decidedBySource...) {
		warnings = append(warnings, path+" has no effect on a reference; set it on the source")
	}
	for _, path := range fields.InUse(dataset, "spec.mounts[].path=/") {
		warnings = append(warnings, path+" has no effect on a reference, which shows its source at the top of the volume")
	}
	for _, path := range fields.InUse(dataset, "spec.mounts[].readOnly") {
		warnings = append(warnings, fmt.Sprintf("%s has no effect on a reference; spec.accessModes decides, and defaults to ReadOnlyMany", path))
	}
	return warnings
}
