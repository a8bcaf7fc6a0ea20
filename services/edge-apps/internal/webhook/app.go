package webhook

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// appHooks judge daemons, sets and overriders.
type appHooks struct {
	*manager.Manager
	turns observe.Turns
}

// The API server gives a webhook ten seconds.
const longestTurn, turnPatience = time.Second, 4 * time.Second

// outlook is what there is, and what the controller would do about it after the request.
type outlook struct {
	seen plan.Seen
	plan plan.Plan
}

// edit is a request to make or change an app.
type edit struct {
	// before is nil on create, and if the stored app cannot be parsed.
	app, before *plan.App
	// spec is set if the spec changes, and template if the part that revisions record does.
	spec, template bool
}

func (h appHooks) validateDaemon(ctx context.Context, daemon, old *v1alpha1.YurtAppDaemon) (admission.Warnings, error) {
	app, errs := admit.Daemon(daemon, old)
	if len(errs) > 0 {
		return nil, refuse(plan.DaemonKind, daemon.Name, errs)
	}
	e := edit{app: app, spec: true, template: true}
	if old != nil {
		e.before, _ = plan.Parse(old)
		e.spec = !equality.Semantic.DeepEqual(old.Spec, daemon.Spec)
		e.template = !equality.Semantic.DeepEqual(old.Spec.WorkloadTemplate, daemon.Spec.WorkloadTemplate)
	}
	return h.validate(ctx, e)
}

func (h appHooks) validateSet(ctx context.Context, set, old *v1beta1.YurtAppSet) (admission.Warnings, error) {
	app, errs := admit.Set(set, old)
	if len(errs) > 0 {
		return nil, refuse(plan.SetKind, set.Name, errs)
	}
	e := edit{app: app, spec: true, template: true}
	if old != nil {
		e.before, _ = plan.ParseSet(old)
		// Part of a v1alpha1 spec is stored in an annotation.
		e.spec = !equality.Semantic.DeepEqual(old.Spec, set.Spec) ||
			app != nil && e.before != nil && app.Rules(nil).Fingerprint() != e.before.Rules(nil).Fingerprint()
		e.template = !equality.Semantic.DeepEqual(old.Spec.Workload, set.Spec.Workload)
	}
	return h.validate(ctx, e)
}

// changes reports whether the request changes an annotation that starts with prefix.
func (e edit) changes(prefix string) bool {
	only := func(app *plan.App) map[string]string {
		if app == nil {
			return nil
		}
		annotations := maps.Clone(app.Annotations)
		maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, prefix) })
		return annotations
	}
	return !maps.Equal(only(e.app), only(e.before))
}

func (h appHooks) validate(ctx context.Context, e edit) (admission.Warnings, error) {
	app := e.app
	if app == nil || app.DeletionTimestamp != nil || !e.spec && !e.changes("quintet.dev/") {
		return nil, nil
	}
	var warnings []string
	if e.spec {
		warnings = admit.Warnings(app)
	}
	ctx, endTurn := context.WithCancel(ctx)
	defer endTurn()
	seen, err := h.observe(ctx, app)
	policy, _ := rollout.Parse(app.Annotations)
	if err == nil && policy.RollbackTo != "" && e.changes(rollout.RollbackAnnotation) {
		// The cache may lack a new revision, or still have a pruned one.
		if seen, err = observe.Fresh(ctx, h.GetAPIReader(), h.GetClient(), app); err == nil {
			if unknown := policy.CheckRollback(app.RevisionNames(seen)); unknown != nil {
				return nil, refuse(app.Kind(), app.Name, field.ErrorList{unknown})
			}
		}
	}
	if err != nil {
		return append(warnings, unchecked("the effect of this change", err)...), nil
	}

	next := outlook{seen, app.Plan(seen)}
	if e.spec {
		errs, more := h.judgeWorkloads(ctx, e, next)
		if len(errs) > 0 {
			return nil, refuse(app.Kind(), app.Name, errs)
		}
		warnings = append(warnings, more...)
		if pools := next.plan.Untolerated(); len(pools) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s does not tolerate the taints of %s, so no pod can start there; "+
				"unlike a daemon, a set adds no tolerations", admit.TemplatePath(app).Child("spec.template.spec.tolerations"), condition.Names(pools)))
		}
	}
	if e.template && policy.RollbackTo != "" {
		warnings = append(warnings, fmt.Sprintf("this template will wait: pools run %s until the annotation %s is removed", policy.RollbackTo, rollout.RollbackAnnotation))
	}
	var selected []labels.Set
	for i := range seen.Pools {
		if app.Selects(&seen.Pools[i]) {
			selected = append(selected, pool.Labels(&seen.Pools[i]))
		}
	}
	return slices.Concat(warnings, policy.Warnings(selected), next.plan.Cost()), nil
}

// observe reads overriders from the API server: one is often applied in one command with its app.
// It takes a turn, which lasts as long as ctx.
func (h appHooks) observe(ctx context.Context, app *plan.App) (plan.Seen, error) {
	if err := h.turns.Await(ctx, h.GetClient(), app); err != nil {
		return plan.Seen{}, err
	}
	seen, err := observe.App(ctx, h.GetClient(), app)
	if err == nil {
		seen.Overriders, err = observe.Overriders(ctx, h.GetAPIReader(), app.Namespace)
	}
	return seen, err
}

// judgeWorkloads refuses the faults that the request brings in. It only warns of those that
// the stored app has too, and of the overrider's.
func (h appHooks) judgeWorkloads(ctx context.Context, e edit, next outlook) (errs field.ErrorList, warnings []string) {
	faults, err := h.faults(ctx, e.app, nil, next)
	if err != nil {
		warnings = unchecked("the workload template", err)
	}
	var stored []admit.Fault
	if len(faults) > 0 && e.before != nil {
		// Without a verdict on the stored app, its faults count as new.
		stored, _ = h.faults(ctx, e.before, nil, next)
	}
	for _, fault := range faults {
		if slices.ContainsFunc(stored, sameAs(fault)) {
			warnings = append(warnings, fault.Refusal().Error())
		} else {
			errs = append(errs, fault.Refusal())
		}
	}
	if o := next.plan.Overrider; o != nil && len(faults) == 0 {
		warnings = append(warnings, h.overriderFaults(ctx, e.app, o, next)...)
	}
	return errs, warnings
}
