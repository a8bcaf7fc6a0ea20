// Package admit holds the defaults, refusals and warnings that need no cluster. A
// rule applies only to what a request changes, so that stored objects stay editable.
package admit

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/workload"
)

// maxAppName leaves room for a dash and a hash in a label's value.
const maxAppName = 52

// version is what the rules that daemons and sets share need of one object.
type version struct {
	meta  metav1.ObjectMeta
	limit *int32
	// app is nil if there are errs.
	app  *plan.App
	errs field.ErrorList
}

// App is [Daemon] or [Set], by the object's type.
func App(object, old client.Object) (*plan.App, field.ErrorList) {
	if set, ok := object.(*v1beta1.YurtAppSet); ok {
		before, _ := old.(*v1beta1.YurtAppSet)
		return Set(set, before)
	}
	before, _ := old.(*v1alpha1.YurtAppDaemon)
	return Daemon(object.(*v1alpha1.YurtAppDaemon), before)
}

// checkApp applies the shared rules. was is nil on create.
func checkApp(now version, was *version) field.ErrorList {
	var errs field.ErrorList
	if was == nil {
		was = &version{}
		if len(now.meta.Name) > maxAppName {
			errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), now.meta.Name,
				fmt.Sprintf("use at most %d characters: with a hash added, the name is a label's value", maxAppName)))
		}
	}
	for _, err := range now.errs {
		if !slices.ContainsFunc(was.errs, func(old *field.Error) bool { return old.Error() == err.Error() }) {
			errs = append(errs, err)
		}
	}
	if now.limit != nil && *now.limit < 0 && !reflect.DeepEqual(now.limit, was.limit) {
		errs = append(errs, field.Invalid(field.NewPath("spec", "revisionHistoryLimit"), *now.limit, "use 0 or more"))
	}
	if now.app != nil && was.app != nil && now.app.Template.Kind() != was.app.Template.Kind() {
		errs = append(errs, field.Forbidden(now.app.TemplatePath(),
			"a "+was.app.Template.Kind().Field+" cannot become a "+now.app.Template.Kind().Field+cure(now.app)))
	}
	return append(errs, rollout.Validate(was.meta.Annotations, now.meta.Annotations)...)
}

// comparableTo returns the old app, if it has a template of the same kind as app.
func (v *version) comparableTo(app *plan.App) *plan.App {
	if v == nil || v.app == nil || v.app.Template.Kind() != app.Template.Kind() {
		return nil
	}
	return v.app
}

func cure(app *plan.App) string { return "; make a new " + app.Kind() + " instead" }

// TemplatePath is the path of an app's deploymentTemplate or statefulSetTemplate.
func TemplatePath(app *plan.App) *field.Path {
	return app.TemplatePath().Child(app.Template.Kind().Field)
}

func specOf(t workload.Template) map[string]any {
	spec, _ := t.Content()["spec"].(map[string]any)
	return spec
}

func defaultedSpec(t workload.Template) map[string]any {
	return specOf(t.With(workload.Defaulted(t.Workload)))
}
