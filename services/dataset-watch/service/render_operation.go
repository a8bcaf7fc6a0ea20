package service

import (
	"cmp"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/operation"
	operations "quintet.dev/services/dataset-watch/internal/operation/control"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
)

// renderOperation takes a Dataset as bound if it has a runtime in the files, or would get one.
func renderOperation(objects []client.Object, object client.Object) (made []client.Object, notes []string, err error) {
	seen := &operation.Observed{
		Operation: operation.Of(object), Settings: plan.DefaultSettings(),
		Sites: map[string]operation.Site{}, Others: map[operation.Ref]*operation.Operation{},
	}
	for _, object := range objects {
		if other := operation.Of(object); other != nil {
			seen.Others[other.Ref()] = other
		}
	}
	for _, key := range seen.Datasets() {
		site := operation.Site{Dataset: find[*fluid.Dataset](objects, key).DeepCopy(), Runtime: find[*fluid.ThinRuntime](objects, key)}
		switch {
		case site.Dataset == nil && (seen.Kind == fluid.DataMigrateKind || key.Name == ""):
			// A migration's Job is made from the Dataset's mounts.
			continue
		case site.Dataset == nil:
			site.Dataset, site.Runtime = &fluid.Dataset{}, cmp.Or(site.Runtime, &fluid.ThinRuntime{})
			notes = append(notes, fmt.Sprintf("Dataset %s is not in these files, and is assumed to exist", key.Name))
		case site.Runtime == nil && otherEngine(objects, key) == "":
			site.Runtime = plan.AutoRuntime(site.Dataset)
		}
		if site.Runtime != nil {
			site.Dataset.Status.Phase = fluid.DatasetBound
			site.Profile = find[*fluid.ThinRuntimeProfile](objects, client.ObjectKey{Name: plan.ProfileName(site.Runtime)})
		}
		seen.Sites[key.Name] = site
	}
	warnings, err := operations.Check(seen)
	if err != nil {
		return nil, nil, err
	}
	made, more, err := operation.Preview(seen)
	if problem := condition.AsProblem(err); problem != nil && problem.Stalled {
		// The warnings say so.
		err = nil
	}
	return made, slices.Concat(warnings, notes, more), err
}
