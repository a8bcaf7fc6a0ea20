// Package admit holds the defaults, refusals and warnings that need no cluster. A
// rule applies only to what a request changes, so that stored objects stay editable.
package admit

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/fields"
)

// maxAppName leaves room for a dash and a hash in a label's value.
const maxAppName = 52

// DefaultDaemon writes a daemon's defaults. old is nil on create. A daemon that
// cannot be parsed is left for [Daemon] to refuse.
func DefaultDaemon(daemon, old *v1alpha1.YurtAppDaemon) {
	if daemon.Spec.RevisionHistoryLimit == nil {
		daemon.Spec.RevisionHistoryLimit = new(plan.DefaultHistoryLimit)
	}
	app, errs := plan.Parse(daemon)
	if len(errs) > 0 {
		return
	}
	daemon.Spec.WorkloadTemplate = app.Template.Source()
	// OpenYurt spelled the same template differently. Keeping its spelling keeps the
	// generation, which tells whether its workloads were up to date.
	if before := parsed(old); before != nil && reflect.DeepEqual(before.Template.Content(), app.Template.Content()) {
		daemon.Spec.WorkloadTemplate = old.Spec.WorkloadTemplate
	}
}

func parsed(daemon *v1alpha1.YurtAppDaemon) *plan.App {
	if daemon == nil {
		return nil
	}
	app, _ := plan.Parse(daemon)
	return app
}

// Daemon returns the parsed daemon, and why it is refused. old is nil on create.
func Daemon(daemon, old *v1alpha1.YurtAppDaemon) (*plan.App, field.ErrorList) {
	app, errs := plan.Parse(daemon)
	if old != nil && equality.Semantic.DeepEqual(old.Spec, daemon.Spec) {
		return app, nil
	}
	if old == nil && len(daemon.Name) > maxAppName {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), daemon.Name,
			fmt.Sprintf("use at most %d characters: with a hash added, the name is a label's value", maxAppName)))
	}
	if limit := daemon.Spec.RevisionHistoryLimit; limit != nil && *limit < 0 && (old == nil || !reflect.DeepEqual(limit, old.Spec.RevisionHistoryLimit)) {
		errs = append(errs, field.Invalid(field.NewPath("spec", "revisionHistoryLimit"), *limit, "use 0 or more"))
	}
	if app == nil {
		return nil, errs
	}
	before := parsed(old)
	if before != nil {
		errs = append(errs, checkUpdate(app, before)...)
	}
	if before == nil || !before.Template.Equal(app.Template) {
		errs = append(errs, checkTemplate(app)...)
	}
	return app, errs
}

func checkTemplate(app *plan.App) field.ErrorList {
	var errs field.ErrorList
	path := plan.TemplatePath.Child(app.Template.Kind().Field)
	mustMatch := func(path *field.Path, have labels.Set) {
		if !app.Selector.Matches(have) {
			errs = append(errs, field.Invalid(path.Child("metadata", "labels"), have.String(),
				fmt.Sprintf("spec.selector (%s) must match these labels", app.Selector)))
		}
	}
	mustMatch(path, app.Template.GetLabels())
	mustMatch(path.Child("spec", "template"), app.Template.Pod().Labels)
	requirements, _ := app.Selector.Requirements()
	for _, r := range requirements {
		if r.Key() == v1beta1.PoolNameLabel || r.Key() == v1beta1.RevisionLabel {
			errs = append(errs, field.Invalid(field.NewPath("spec", "selector"), r.Key(), "the controller sets this label; select on another"))
		}
	}
	partition := []string{"updateStrategy", "rollingUpdate", "partition"}
	if _, set, _ := unstructured.NestedFieldNoCopy(specOf(app.Template), partition...); set && app.Template.Kind() == workload.StatefulSet {
		errs = append(errs, field.Forbidden(path.Child("spec", partition...), "a partition would keep a pool from finishing its update; remove it"))
	}
	return errs
}

func checkUpdate(app, before *plan.App) field.ErrorList {
	const cure = "; make a new daemon instead"
	kind := app.Template.Kind()
	if kind != before.Template.Kind() {
		return field.ErrorList{field.Forbidden(plan.TemplatePath, "a "+before.Template.Kind().Field+" cannot become a "+kind.Field+cure)}
	}
	if !equality.Semantic.DeepEqual(app.Spec.Selector, before.Spec.Selector) {
		return field.ErrorList{field.Forbidden(field.NewPath("spec", "selector"), "it cannot change"+cure)}
	}
	withDefaults := func(t workload.Template) map[string]any { return specOf(t.With(workload.Defaulted(t.Workload))) }
	now, was := withDefaults(app.Template), withDefaults(before.Template)
	var errs field.ErrorList
	for _, name := range sets.List(sets.KeySet(now).Union(sets.KeySet(was))) {
		if !slices.Contains(kind.Mutable, name) && !reflect.DeepEqual(now[name], was[name]) {
			errs = append(errs, field.Forbidden(plan.TemplatePath.Child(kind.Field, "spec", name),
				"only "+strings.Join(kind.Mutable, ", ")+" may change"+cure))
		}
	}
	return errs
}

func specOf(t workload.Template) map[string]any {
	spec, _ := t.Content()["spec"].(map[string]any)
	return spec
}

// Dropped returns a warning for each field of the template that no workload gets.
func Dropped(app *plan.App) []string {
	prefix := plan.TemplatePath.Child(app.Template.Kind().Field).String() + "."
	var warnings []string
	for _, path := range fields.InUse(app.Template.Object(),
		"spec.template.spec.nodeSelector",
		"spec.template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution",
	) {
		warnings = append(warnings, prefix+path+" is dropped: a daemon's pods may run on any node of their pool")
	}
	metadata, _ := app.Template.Content()["metadata"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(metadata)) {
		if name != "labels" && name != "annotations" {
			warnings = append(warnings, prefix+"metadata."+name+" is dropped: workloads get only the labels and annotations")
		}
	}
	return warnings
}
