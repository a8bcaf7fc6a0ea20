package webhook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/scope"
)

// effects says what a pool's change does to each app. It takes nil for a pool that does not exist.
func (h poolHooks) effects(ctx context.Context, before, after *v1beta1.NodePool) []string {
	var warnings []string
	for _, kind := range []string{plan.DaemonKind, plan.SetKind} {
		if !h.Runs(strings.ToLower(kind)) {
			continue
		}
		apps, err := observe.AppsOfKind(ctx, h.GetClient(), metav1.NamespaceAll, kind)
		for _, object := range apps {
			var effects []string
			if effects, err = h.effectsOn(ctx, object, before, after); err != nil {
				break
			}
			for _, effect := range effects {
				warnings = append(warnings, fmt.Sprintf("%s %s: %s", kind, client.ObjectKeyFromObject(object), effect))
			}
		}
		if err != nil {
			return append(warnings, unchecked("the cost of this change", err)...)
		}
	}
	slices.Sort(warnings)
	return warnings
}

func (h poolHooks) effectsOn(ctx context.Context, object client.Object, before, after *v1beta1.NodePool) ([]string, error) {
	if !plan.Retainted(object, before, after) && !plan.Concerns(object, before, after) || scope.Paused(object) || object.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	app, _ := plan.ParseObject(object)
	if app == nil {
		return nil, nil
	}
	seen, err := observe.App(ctx, h.GetClient(), app)
	if err != nil {
		return nil, err
	}
	// Planning this pool alone leaves out what the app has yet to do elsewhere.
	name := cmp.Or(after, before).Name
	seen.Workloads = slices.DeleteFunc(seen.Workloads, func(w workload.Workload) bool { return w.GetLabels()[v1beta1.PoolNameLabel] != name })
	outcome := func(p *v1beta1.NodePool) []string {
		seen.Pools = nil
		if p != nil {
			seen.Pools = []v1beta1.NodePool{*p}
		}
		return describePool(app.Plan(seen))
	}
	anyway := outcome(before)
	return slices.DeleteFunc(outcome(after), func(effect string) bool { return slices.Contains(anyway, effect) }), nil
}

func describePool(p plan.Plan) []string {
	effects := p.Cost()
	if len(p.Untolerated()) > 0 {
		effects = append(effects, "its pods do not tolerate this pool's spec.taints, so none can start here; add tolerations to its template")
	}
	for _, step := range p.Steps {
		if step.Err != nil {
			effects = append(effects, "no workload can be rendered for this pool: "+step.Err.Error())
		}
	}
	return effects
}
