package service

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/release"
	"quintet.dev/services/ytsaurus/internal/remote"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/render"
)

// Render returns the objects that each cluster, release and remote group consists of once
// it runs. What they name is looked for among the same objects. It is a [render.Func].
func Render(objects []client.Object) (render.Result, error) {
	var result render.Result
	for i, object := range objects {
		kind := reflect.TypeOf(object).Elem()
		if kind.PkgPath() != reflect.TypeFor[ytv1.Ytsaurus]().PkgPath() {
			continue
		}
		title := fmt.Sprintf("%s %s/%s", kind.Name(), object.GetNamespace(), object.GetName())
		made, warnings, err := renderObject(object, objects, objects[:i])
		if err != nil {
			return render.Result{}, fmt.Errorf("cannot render %s: %w", title, err)
		}
		if len(render.OfType[*corev1.Secret](made)) > 0 {
			warnings = append(warnings, "its Secrets are shown without the tokens, which the controller makes")
		}
		result.Objects = append(result.Objects, made...)
		for _, warning := range warnings {
			result.Warnings = append(result.Warnings, title+": "+warning)
		}
	}
	return result, nil
}

func renderObject(object client.Object, all, earlier []client.Object) (made []client.Object, warnings []string, err error) {
	names, namespace := validate.NamedBy(object), object.GetNamespace()
	around := validate.Surroundings{
		Domain: defaultDomain(), Rivals: earlier,
		Overrides:      find[*corev1.ConfigMap](all, namespace, names.Overrides),
		Ytsaurus:       find[*ytv1.Ytsaurus](all, namespace, names.Ytsaurus),
		RemoteYtsaurus: find[*ytv1.RemoteYtsaurus](all, namespace, names.RemoteYtsaurus),
	}
	found := validate.Object(object, around)
	if len(found.Errors) > 0 {
		return nil, nil, found.Errors.ToAggregate()
	}
	warnings = found.Warnings
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if names.Overrides != "" && around.Overrides == nil {
		warn("spec.configOverrides names ConfigMap %s, which is not in the files, so the configs are shown without it", names.Overrides)
	}

	switch yt, isCluster := object.(*ytv1.Ytsaurus); {
	case isCluster && !ptr.Deref(yt.Spec.IsManaged, true):
		warn("spec.isManaged is false, so nothing is made")
	case isCluster:
		for _, missing := range validate.Missing(&yt.Spec) {
			warn("admission refuses it as a new cluster: %v", missing)
		}
		made, err = plan.Render(layout.Cluster{Ytsaurus: yt, Domain: around.Domain}, around.Overrides)
	case around.Ytsaurus != nil:
		// The cluster's own refusal says more than what would become of a release into it.
		if errs := validate.Cluster(layout.Cluster{Ytsaurus: around.Ytsaurus, Domain: around.Domain}).Errors; len(errs) > 0 {
			return nil, nil, fmt.Errorf("its Ytsaurus is refused: %w", errs.ToAggregate())
		}
		made, err = release.Render(object, around.Ytsaurus, around.Domain)
	case around.RemoteYtsaurus != nil:
		made, err = remote.Render(object, around.RemoteYtsaurus, around.Overrides, around.Domain)
	case names.Ytsaurus != "":
		warn("spec.ytsaurus names Ytsaurus %s, which is not in the files, so nothing is shown", names.Ytsaurus)
	case names.RemoteYtsaurus != "":
		warn("spec.remoteClusterSpec names RemoteYtsaurus %s, which is not in the files, so nothing is shown", names.RemoteYtsaurus)
	}
	return made, warnings, err
}

// find returns nil if there is no such object.
func find[T client.Object](objects []client.Object, namespace, name string) (found T) {
	typed := render.OfType[T](objects)
	if i := slices.IndexFunc(typed, func(o T) bool { return o.GetNamespace() == namespace && o.GetName() == name }); i >= 0 && name != "" {
		return typed[i]
	}
	return found
}
