package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/source"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/owner"
)

const annotationAutoRuntime = "quintet.dev/auto-runtime"

// AutoRuntime returns the runtime that a Dataset gets if it is given none of any kind, or nil.
func AutoRuntime(dataset *fluid.Dataset) *fluid.ThinRuntime {
	if whyNoAutoRuntime(dataset) != "" || dataset.DeletionTimestamp != nil || len(ValidateDataset(dataset)) > 0 {
		return nil
	}
	return &fluid.ThinRuntime{
		ObjectMeta: metav1.ObjectMeta{
			Name: dataset.Name, Namespace: dataset.Namespace,
			OwnerReferences: owner.Reference(dataset, fluid.GroupVersion.WithKind("Dataset")),
		},
		Spec: fluid.ThinRuntimeSpec{ProfileName: BuiltInProfileName},
	}
}

// whyNoAutoRuntime ends the sentence "there is no ThinRuntime", or is empty if one is to be made.
func whyNoAutoRuntime(dataset *fluid.Dataset) string {
	const add = "; add one, with an empty spec for the built-in profile"
	mounts := dataset.Spec.Mounts
	switch {
	case len(mounts) == 0 || slices.ContainsFunc(mounts, func(m fluid.Mount) bool { return !source.Served(m.MountPoint) }):
		return ", and the built-in profile does not serve the sources in spec.mounts; add one that names a ThinRuntimeProfile for them"
	case dataset.Annotations[annotationAutoRuntime] == "false":
		return ", and " + annotationAutoRuntime + " is false" + add
	case dataset.Labels[LabelDatasetID] != "":
		// Making it again would undo somebody's deletion.
		return " any more" + add
	}
	return ""
}

func noRuntime(dataset *fluid.Dataset) error {
	why := whyNoAutoRuntime(dataset)
	if why == "" {
		why = " yet; unless one is added in a moment, one with the built-in profile is made"
	}
	return condition.Waiting(ReasonNoRuntime, "there is no ThinRuntime named %s%s", dataset.Name, why)
}
