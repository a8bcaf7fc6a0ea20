package service

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/render"
)

const overriderKind = "YurtAppOverrider"

// Render returns the revision and the workloads that each YurtAppDaemon and YurtAppSet
// among objects would make in the NodePools among them, under the YurtAppOverriders among
// them. It is a [render.Func].
func Render(objects []client.Object) (render.Result, error) {
	var r renderer
	var apps []client.Object
	for _, object := range objects {
		switch object := object.(type) {
		case *v1alpha1.NodePool:
			pool := &v1beta1.NodePool{}
			convert.PoolUp(object, pool)
			r.addPool(pool)
		case *v1beta1.NodePool:
			r.addPool(object.DeepCopy())
		case *v1alpha1.YurtAppOverrider:
			r.addOverrider(object)
		case *v1alpha1.YurtAppSet:
			set := &v1beta1.YurtAppSet{}
			convert.SetUp(object, set)
			apps = append(apps, set)
		case *v1beta1.YurtAppSet, *v1alpha1.YurtAppDaemon:
			apps = append(apps, object.DeepCopyObject().(client.Object))
		}
	}
	bound := map[*v1alpha1.YurtAppOverrider]bool{}
	for _, app := range apps {
		bound[plan.OverriderOf(app, r.overriders)] = true
		r.addApp(app)
	}
	for i := range r.overriders {
		if o := &r.overriders[i]; !bound[o] {
			r.warn(overriderKind, o, fmt.Sprintf("its subject, %s %s, is not in these files; add it to see the effect", o.Subject.Kind, o.Subject.Name))
		}
	}
	if len(r.errs) > 0 {
		return render.Result{}, errors.Join(r.errs...)
	}
	return r.result, nil
}

type renderer struct {
	pools      []v1beta1.NodePool
	overriders []v1alpha1.YurtAppOverrider
	result     render.Result
	errs       []error
}

func (r *renderer) warn(kind string, object client.Object, warnings ...string) {
	for _, warning := range warnings {
		r.result.Warnings = append(r.result.Warnings, fmt.Sprintf("%s %s: %s", kind, object.GetName(), warning))
	}
}

// refuses records what admission would refuse, and reports whether there is any.
func (r *renderer) refuses(kind string, object client.Object, errs field.ErrorList) bool {
	if len(errs) > 0 {
		r.errs = append(r.errs, fmt.Errorf("%s %s: %w", kind, object.GetName(), errs.ToAggregate()))
	}
	return len(errs) > 0
}

func (r *renderer) addPool(pool *v1beta1.NodePool) {
	admit.DefaultPool(pool)
	if !r.refuses("NodePool", pool, admit.Pool(pool, nil)) {
		r.warn("NodePool", pool, admit.PoolWarnings(pool)...)
		r.pools = append(r.pools, *pool)
	}
}

func (r *renderer) addOverrider(o *v1alpha1.YurtAppOverrider) {
	if !r.refuses(overriderKind, o, admit.Overrider(o, nil, r.overriders)) {
		r.overriders = append(r.overriders, *o)
	}
}

func (r *renderer) addApp(object client.Object) {
	kind := plan.KindOf(object)
	if name, ok := object.GetAnnotations()[rollout.RollbackAnnotation]; ok {
		r.warn(kind, object, fmt.Sprintf("annotation %s: revision %s is only in the cluster, so this shows the spec's template", rollout.RollbackAnnotation, name))
		delete(object.GetAnnotations(), rollout.RollbackAnnotation)
	}
	app, errs := admit.App(object, nil)
	if r.refuses(kind, object, errs) {
		return
	}
	r.warn(kind, object, admit.Warnings(app)...)
	if app.Template.HasUnknownFields() {
		r.warn(kind, object, app.TemplatePath().String()+" has fields that this version does not know; a cluster that lacks them drops them")
	}

	next := app.Plan(plan.Seen{Pools: r.pools, Overriders: r.overriders})
	if next.Invalid != nil {
		r.errs = append(r.errs, fmt.Errorf("%s %s: %w", kind, app.Name, next.Invalid))
		return
	}
	if next.Overrider != nil {
		r.warn(overriderKind, next.Overrider, admit.OverriderWarnings(next.Overrider, app)...)
	}
	if len(next.Steps) == 0 {
		r.warn(kind, object, "its choice of pools matches no NodePool in these files; add the pools to see their workloads")
	}
	if pools := next.Untolerated(); len(pools) > 0 {
		r.warn(kind, object, "its pods do not tolerate the taints of "+condition.Names(pools)+"; add tolerations to the template")
	}
	r.result.Objects = append(r.result.Objects, next.Target.Revision)
	for _, step := range next.Steps {
		if step.Err != nil {
			r.errs = append(r.errs, fmt.Errorf("%s %s, pool %s: %w", kind, app.Name, step.Pool.Name, step.Err))
			continue
		}
		r.result.Objects = append(r.result.Objects, step.Want.Manifest())
	}
}
