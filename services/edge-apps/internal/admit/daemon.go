package admit

import (
	"fmt"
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
)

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
	if before := daemonVersion(old).comparableTo(app); before != nil && reflect.DeepEqual(before.Template.Content(), app.Template.Content()) {
		daemon.Spec.WorkloadTemplate = old.Spec.WorkloadTemplate
	}
}

func daemonVersion(daemon *v1alpha1.YurtAppDaemon) *version {
	if daemon == nil {
		return nil
	}
	app, errs := plan.Parse(daemon)
	return &version{daemon.ObjectMeta, daemon.Spec.RevisionHistoryLimit, app, errs}
}

// Daemon returns the parsed daemon, if it can be parsed, and why it is refused. old is nil on create.
func Daemon(daemon, old *v1alpha1.YurtAppDaemon) (*plan.App, field.ErrorList) {
	now, was := daemonVersion(daemon), daemonVersion(old)
	app, errs := now.app, checkApp(*now, was)
	if app == nil {
		return nil, errs
	}
	before := was.comparableTo(app)
	if before != nil {
		errs = append(errs, checkDaemonUpdate(app, before)...)
	}
	if before == nil || !before.Template.Equal(app.Template) {
		errs = append(errs, checkDaemonTemplate(app)...)
	}
	return app, errs
}

func checkDaemonTemplate(app *plan.App) field.ErrorList {
	var errs field.ErrorList
	path := TemplatePath(app)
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

func checkDaemonUpdate(app, before *plan.App) field.ErrorList {
	if !equality.Semantic.DeepEqual(app.Daemon.Spec.Selector, before.Daemon.Spec.Selector) {
		return field.ErrorList{field.Forbidden(field.NewPath("spec", "selector"), "it cannot change"+cure(app))}
	}
	mutable := app.Template.Kind().Mutable
	now, was := defaultedSpec(app.Template), defaultedSpec(before.Template)
	var errs field.ErrorList
	for _, name := range sets.List(sets.KeySet(now).Union(sets.KeySet(was))) {
		if !slices.Contains(mutable, name) && !reflect.DeepEqual(now[name], was[name]) {
			errs = append(errs, field.Forbidden(TemplatePath(app).Child("spec", name), "only "+strings.Join(mutable, ", ")+" may change"+cure(app)))
		}
	}
	return errs
}
