package webhook

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
)

func (h appHooks) validateOverrider(ctx context.Context, o, old *v1alpha1.YurtAppOverrider) (admission.Warnings, error) {
	existing, err := observe.Overriders(ctx, h.GetAPIReader(), o.Namespace)
	if errs := admit.Overrider(o, old, existing); len(errs) > 0 {
		return nil, refuse("YurtAppOverrider", o.Name, errs)
	}
	var app *plan.App
	var next outlook
	if err == nil {
		app, next, err = h.subject(ctx, o, append(without(existing, o), *o))
	}
	warnings := admit.OverriderWarnings(o, app)
	switch {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		return append(warnings, fmt.Sprintf("subject.name: there is no %s %s in this namespace yet", o.Subject.Kind, o.Subject.Name)), nil
	case err != nil:
		return append(warnings, unchecked("the effect of this change", err)...), nil
	case app == nil || next.plan.Overrider == nil:
		return warnings, nil
	case next.plan.Overrider.Name != o.Name:
		return append(warnings, "subject: the older overrider "+next.plan.Overrider.Name+" has this app, so this one does nothing; delete either"), nil
	}
	return slices.Concat(warnings, h.overriderFaults(ctx, app, o, next), costTo(app, next)), nil
}

func (h appHooks) validateOverriderDelete(ctx context.Context, o *v1alpha1.YurtAppOverrider) (admission.Warnings, error) {
	existing, err := observe.Overriders(ctx, h.GetAPIReader(), o.Namespace)
	var app *plan.App
	var next outlook
	if err == nil {
		app, next, err = h.subject(ctx, o, without(existing, o))
	}
	if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return unchecked("the cost of this change", err), nil
	}
	if app == nil {
		return nil, nil
	}
	if bound := plan.OverriderOf(app.Object, existing); bound == nil || bound.Name != o.Name {
		return nil, nil
	}
	return costTo(app, next), nil
}

func without(overriders []v1alpha1.YurtAppOverrider, o *v1alpha1.YurtAppOverrider) []v1alpha1.YurtAppOverrider {
	return slices.DeleteFunc(slices.Clone(overriders), func(other v1alpha1.YurtAppOverrider) bool { return other.Name == o.Name })
}

// subject returns an overrider's app, and its outlook once the namespace has these
// overriders. The app is nil if the controller would not act on it.
func (h appHooks) subject(ctx context.Context, o *v1alpha1.YurtAppOverrider, overriders []v1alpha1.YurtAppOverrider) (*plan.App, outlook, error) {
	object := map[string]client.Object{plan.DaemonKind: &v1alpha1.YurtAppDaemon{}, plan.SetKind: &v1beta1.YurtAppSet{}}[o.Subject.Kind]
	if object == nil || o.Subject.Name == "" {
		return nil, outlook{}, nil
	}
	if err := h.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Subject.Name}, object); err != nil {
		return nil, outlook{}, err
	}
	app, _ := plan.ParseObject(object)
	if app == nil || app.DeletionTimestamp != nil {
		return nil, outlook{}, nil
	}
	seen, err := observe.App(ctx, h.GetClient(), app)
	if err != nil {
		return nil, outlook{}, err
	}
	seen.Overriders = overriders
	return app, outlook{seen, app.Plan(seen)}, nil
}

// overriderFaults are warnings and never refusals: a change to both an app and its
// overrider takes two requests, and between them the two may not fit.
func (h appHooks) overriderFaults(ctx context.Context, app *plan.App, o *v1alpha1.YurtAppOverrider, next outlook) []string {
	faults, err := h.faults(ctx, app, o, next)
	var warnings []string
	for _, fault := range faults {
		warnings = append(warnings, fmt.Sprintf("YurtAppOverrider %s: %s; no workload is written there meanwhile", o.Name, fault.Refusal()))
	}
	if err != nil {
		warnings = append(warnings, unchecked("the overridden workload", err)...)
	}
	return warnings
}

func costTo(app *plan.App, next outlook) []string {
	var warnings []string
	for _, cost := range next.plan.Cost() {
		warnings = append(warnings, app.Kind()+" "+app.Name+": "+cost)
	}
	return warnings
}
