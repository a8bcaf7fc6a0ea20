package service

import (
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/unbuilt"
	"quintet.dev/shared/render"
)

// Render returns the revision and the workloads that each YurtAppDaemon among objects
// would make in the NodePools among them. It is a [render.Func].
func Render(objects []client.Object) (render.Result, error) {
	var r renderer
	for _, object := range objects {
		switch object := object.(type) {
		case *v1alpha1.NodePool:
			pool := &v1beta1.NodePool{}
			convert.PoolUp(object, pool)
			r.addPool(pool)
		case *v1beta1.NodePool:
			r.addPool(object.DeepCopy())
		case *v1alpha1.YurtAppOverrider:
			r.overriders = append(r.overriders, *object)
			r.result.Warnings = append(r.result.Warnings, unbuilt.Overrider(object))
		case *v1alpha1.YurtAppSet, *v1beta1.YurtAppSet:
			r.warn("YurtAppSet", object, unbuilt.Set)
		}
	}
	for _, daemon := range render.OfType[*v1alpha1.YurtAppDaemon](objects) {
		r.addDaemon(daemon.DeepCopy())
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

func (r *renderer) addPool(pool *v1beta1.NodePool) {
	admit.DefaultPool(pool)
	if errs := admit.Pool(pool, nil); len(errs) > 0 {
		r.errs = append(r.errs, fmt.Errorf("NodePool %s: %w", pool.Name, errs.ToAggregate()))
		return
	}
	r.warn("NodePool", pool, admit.PoolWarnings(pool)...)
	r.pools = append(r.pools, *pool)
}

func (r *renderer) addDaemon(daemon *v1alpha1.YurtAppDaemon) {
	const kind = "YurtAppDaemon"
	app, errs := admit.Daemon(daemon, nil)
	if len(errs) > 0 {
		r.errs = append(r.errs, fmt.Errorf("%s %s: %w", kind, daemon.Name, errs.ToAggregate()))
		return
	}
	held := unbuilt.Daemon(daemon, r.overriders)
	r.warn(kind, daemon, slices.Concat(admit.Dropped(app), held)...)
	if len(held) > 0 {
		return
	}
	if app.Template.HasUnknownFields() {
		r.warn(kind, daemon, "spec.workloadTemplate has fields that this version does not know; a cluster that lacks them drops them")
	}

	next := app.Plan(plan.Seen{Pools: r.pools})
	if len(next.Steps) == 0 {
		r.warn(kind, daemon, "spec.nodepoolSelector matches no NodePool in these files; add the pools to see their workloads")
	}
	r.result.Objects = append(r.result.Objects, next.Target.Revision)
	for _, step := range next.Steps {
		if step.Err != nil {
			r.errs = append(r.errs, fmt.Errorf("%s %s, pool %s: %w", kind, daemon.Name, step.Pool.Name, step.Err))
			continue
		}
		r.result.Objects = append(r.result.Objects, step.Want.Manifest())
	}
}
