package service

import (
	"fmt"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/unbuilt"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/render"
)

// Render returns the objects that each Ytsaurus consists of once it runs. It is a [render.Func].
func Render(objects []client.Object) (render.Result, error) {
	var result render.Result
	for _, object := range objects {
		if kind := reflect.TypeOf(object).Elem(); kind.PkgPath() == reflect.TypeFor[ytv1.Ytsaurus]().PkgPath() {
			result.Warnings = append(result.Warnings, unbuilt.KindWarnings(kind.Name(), object.GetName())...)
		}
	}
	clusters := render.OfType[*ytv1.Ytsaurus](objects)
	for i, yt := range clusters {
		made, warnings, err := renderCluster(yt, clusters[:i])
		if err != nil {
			return render.Result{}, fmt.Errorf("cannot render Ytsaurus %s/%s: %w", yt.Namespace, yt.Name, err)
		}
		result.Objects = append(result.Objects, made...)
		for _, warning := range warnings {
			result.Warnings = append(result.Warnings, fmt.Sprintf("Ytsaurus %s/%s: %s", yt.Namespace, yt.Name, warning))
		}
	}
	return result, nil
}

func renderCluster(yt *ytv1.Ytsaurus, earlier []*ytv1.Ytsaurus) ([]client.Object, []string, error) {
	cluster := layout.Cluster{Ytsaurus: yt, Domain: defaultDomain()}
	found := validate.Cluster(cluster)
	for _, other := range earlier {
		if err := validate.Neighbour(yt, other); err != nil {
			found.Errors = append(found.Errors, err)
		}
	}
	if len(found.Errors) > 0 {
		return nil, nil, found.Errors.ToAggregate()
	}
	warnings := slices.Concat(found.Warnings, unbuilt.Warnings(yt))
	if yt.Spec.IsManaged != nil && !*yt.Spec.IsManaged {
		return nil, append(warnings, "spec.isManaged is false, so nothing is made"), nil
	}
	if len(unbuilt.Holding(yt)) > 0 {
		return nil, warnings, nil
	}
	objects, err := plan.Objects(cluster)
	return objects, append(warnings, "its Secret is shown without the token, which the controller makes"), err
}
