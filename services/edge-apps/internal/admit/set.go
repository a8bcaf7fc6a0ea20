package admit

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/services/edge-apps/internal/workload"
)

// DefaultSet writes a set's defaults.
func DefaultSet(set *v1beta1.YurtAppSet) {
	if set.Spec.RevisionHistoryLimit == nil {
		set.Spec.RevisionHistoryLimit = new(plan.DefaultHistoryLimit)
	}
}

func setVersion(set *v1beta1.YurtAppSet) *version {
	if set == nil {
		return nil
	}
	app, errs := plan.ParseSet(set)
	return &version{set.ObjectMeta, set.Spec.RevisionHistoryLimit, app, errs}
}

// Set returns the parsed set, if it can be parsed, and why it is refused. old is nil on create.
func Set(set, old *v1beta1.YurtAppSet) (*plan.App, field.ErrorList) {
	now, was := setVersion(set), setVersion(old)
	app, errs := now.app, checkApp(*now, was)
	var pools, tweaked []string
	if old != nil {
		pools = old.Spec.Pools
		for _, t := range old.Spec.Workload.WorkloadTweaks {
			tweaked = append(tweaked, t.Pools...)
		}
	}
	errs = append(errs, checkPoolNames(set.Spec.Pools, pools, field.NewPath("spec", "pools"), "")...)
	for i, t := range set.Spec.Workload.WorkloadTweaks {
		errs = append(errs, checkPoolNames(t.Pools, tweaked, tweak.TweaksPath.Index(i).Child("pools"), "")...)
	}
	if app == nil {
		return nil, errs
	}

	spec, before := TemplatePath(app).Child("spec"), was.comparableTo(app)
	if !hasSelector(app) && (before == nil || hasSelector(before)) {
		errs = append(errs, field.Required(spec.Child("selector"), "name a label of the pod template, or the set would claim other apps' pods"))
	}
	if before == nil {
		return app, errs
	}
	if hasSelector(app) && hasSelector(before) && !equality.Semantic.DeepEqual(app.Template.Selector(), before.Template.Selector()) {
		errs = append(errs, field.Forbidden(spec.Child("selector"), "it cannot change"+cure(app)))
	}
	for _, name := range frozen(app.Template.Workload, before.Template.Workload) {
		errs = append(errs, field.Forbidden(spec.Child(name), "a StatefulSet cannot change it"+cure(app)))
	}
	return app, errs
}

func hasSelector(app *plan.App) bool {
	selector := app.Template.Selector()
	return selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0
}

// checkPoolNames refuses each of the empty spellings, unless the stored object has it.
func checkPoolNames(names, stored []string, path *field.Path, empty ...string) field.ErrorList {
	var errs field.ErrorList
	for i, name := range names {
		if slices.Contains(empty, name) && !slices.Contains(stored, name) {
			errs = append(errs, field.Required(path.Index(i), "give a NodePool's name, or remove this item"))
		}
	}
	return errs
}

// frozen returns the fields of the spec, beside the selector, in which two workloads
// differ although no update may change them.
func frozen(a, b workload.Workload) []string {
	if a.Kind() != workload.StatefulSet || b.Kind() != workload.StatefulSet {
		return nil
	}
	spec := func(w workload.Workload) appsv1.StatefulSetSpec {
		return workload.Defaulted(w).Object().(*appsv1.StatefulSet).Spec
	}
	x, y := spec(a), spec(b)
	var names []string
	if x.PodManagementPolicy != y.PodManagementPolicy {
		names = append(names, "podManagementPolicy")
	}
	if x.ServiceName != y.ServiceName {
		names = append(names, "serviceName")
	}
	if !equality.Semantic.DeepEqual(x.VolumeClaimTemplates, y.VolumeClaimTemplates) {
		names = append(names, "volumeClaimTemplates")
	}
	return names
}
