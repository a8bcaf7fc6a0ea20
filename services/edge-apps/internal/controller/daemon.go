// Package controller reconciles daemons, pools and nodes.
package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/unbuilt"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=apps.openyurt.io,resources=yurtappdaemons;yurtappoverriders;nodepools,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps.openyurt.io,resources=yurtappdaemons/status;yurtappdaemons/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,verbs=list;watch

// A daemon's conditions, beside Ready and Stalled. The first three are OpenYurt's.
const (
	conditionProvisioned = "WorkLoadProvisioned"
	conditionUpdated     = "WorkLoadUpdated"
	conditionFailure     = "WorkLoadFailure"
	conditionDrifted     = "Drifted"
)

// rivalWebhook is OpenYurt's, which rewrites a daemon's Deployments on every write.
const rivalWebhook = "mutate.apps.v1.deployment"

type daemonReconciler struct{ *manager.Manager }

func (r daemonReconciler) Reconcile(ctx context.Context, daemon *v1alpha1.YurtAppDaemon) (reconcile.Result, error) {
	if daemon.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	s := scope.New(r.GetClient(), daemon)
	app, invalid := plan.Parse(daemon)
	if len(invalid) > 0 {
		err := condition.Invalid("InvalidSpec", "%v", invalid.ToAggregate())
		r.fail(s, daemon, "FailedTemplateController", err)
		return s.Report(ctx, err)
	}
	daemon.Status.TemplateType = app.Template.Kind().Name
	if err := r.mayWrite(ctx, daemon); err != nil {
		return s.Report(ctx, err)
	}

	next, err := r.plan(ctx, app)
	if err != nil {
		return s.Report(ctx, err)
	}
	// Workloads name the revision, so it is stored first.
	if err := r.storeRevision(ctx, next.Target); err != nil {
		r.fail(s, daemon, "FailedRevisionProvision", err)
		return s.Report(ctx, err)
	}
	done := r.apply(ctx, next)
	return s.Report(ctx, r.report(s, next, done))
}

// mayWrite returns why the daemon's workloads must be left alone, if they must.
func (r daemonReconciler) mayWrite(ctx context.Context, daemon *v1alpha1.YurtAppDaemon) error {
	var configurations admissionv1.MutatingWebhookConfigurationList
	if err := r.GetClient().List(ctx, &configurations, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("looking for OpenYurt's webhook: %w", err)
	}
	if i := slices.IndexFunc(configurations.Items, hasRivalWebhook); i >= 0 {
		return condition.Invalid("OpenYurtActive", "the webhook %s in MutatingWebhookConfiguration %s would rewrite every Deployment, "+
			"so no workload is written; start yurt-manager with --controllers=-nodepool,-yurtappdaemon,-yurtappset,-yurtappoverrider,*",
			rivalWebhook, configurations.Items[i].Name)
	}

	overriders, err := observe.Overriders(ctx, r.GetClient(), daemon.Namespace)
	if err != nil {
		return err
	}
	return holdFor(daemon, overriders)
}

func holdFor(daemon *v1alpha1.YurtAppDaemon, overriders []v1alpha1.YurtAppOverrider) error {
	daemon.Status.OverriderRef = ""
	if bound := unbuilt.OverriderOf(daemon, overriders); bound != nil {
		daemon.Status.OverriderRef = bound.Name
	}
	if reasons := unbuilt.Daemon(daemon, overriders); len(reasons) > 0 {
		return condition.Invalid(unbuilt.Reason, "%s", reasons[0])
	}
	return nil
}

func hasRivalWebhook(c admissionv1.MutatingWebhookConfiguration) bool {
	return slices.ContainsFunc(c.Webhooks, func(w admissionv1.MutatingWebhook) bool { return strings.HasPrefix(w.Name, rivalWebhook) })
}

func (r daemonReconciler) plan(ctx context.Context, app *plan.App) (plan.Plan, error) {
	seen, err := observe.App(ctx, r.GetClient(), app)
	if err != nil {
		return plan.Plan{}, err
	}
	if next := app.Plan(seen); !next.Acquires() && len(next.Retired) == 0 {
		return next, nil
	}

	if seen, err = observe.Refresh(ctx, r.GetAPIReader(), app, seen); err != nil {
		return plan.Plan{}, err
	}
	next := app.Plan(seen)
	if err := r.confirmRetired(ctx, next); err != nil {
		return plan.Plan{}, err
	}
	// Read after its children: while a daemon is deleted they vanish or are orphaned,
	// and must not be made or adopted again.
	var fresh v1alpha1.YurtAppDaemon
	if err := r.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(app), &fresh); client.IgnoreNotFound(err) != nil {
		return plan.Plan{}, fmt.Errorf("reading the daemon: %w", err)
	}
	if fresh.ResourceVersion != app.ResourceVersion {
		return plan.Plan{}, stale(app.Name)
	}
	// An overrider that was made just before its daemon may not be in the cache yet.
	overriders, err := observe.Overriders(ctx, r.GetAPIReader(), app.Namespace)
	if err != nil {
		return plan.Plan{}, err
	}
	return next, holdFor(app.YurtAppDaemon, overriders)
}

// confirmRetired asks the API server before a pool loses its workload. Pools and daemons are
// cached apart, so a new selector can meet a pool's old labels, a pair that never existed.
func (r daemonReconciler) confirmRetired(ctx context.Context, next plan.Plan) error {
	if len(next.Retired) == 0 {
		return nil
	}
	var pools v1beta1.NodePoolList
	if err := r.GetAPIReader().List(ctx, &pools); err != nil {
		return fmt.Errorf("listing NodePools: %w", err)
	}
	for i := range pools.Items {
		if p := &pools.Items[i]; next.Retires(p.Name) && plan.Selects(next.App.YurtAppDaemon, p) {
			return stale(p.Name)
		}
	}
	return nil
}

// stale ends a pass quietly, to be tried again.
func stale(name string) error {
	return apierrors.NewConflict(schema.GroupResource{}, name, errors.New("it has changed since it was read"))
}

// report sets the status and sends the events, and returns the pass's outcome.
func (r daemonReconciler) report(s *scope.Scope, next plan.Plan, done outcome) error {
	daemon, kind := next.App.YurtAppDaemon, next.App.Template.Kind().Name
	if done.created > 0 {
		r.Events.Eventf(daemon, nil, corev1.EventTypeNormal, "Successful CreateWorkload", "Create", "Created %s", plan.Count(done.created, kind))
	}
	if done.deleted > 0 {
		r.Events.Eventf(daemon, nil, corev1.EventTypeNormal, "Successful DeleteWorkload", "Delete", "Deleted %s", plan.Count(done.deleted, kind))
	}

	next.FillStatus(&daemon.Status)
	s.SetConditions(wrote(conditionProvisioned, done.provisioning), wrote(conditionUpdated, done.updating))
	if drifted := next.Drifted(); len(drifted) > 0 {
		s.SetConditions(condition.True(conditionDrifted, "TakenOver", "the workloads in %s differ from the template, and stay so until "+
			"it changes; to update them now, give the annotation %s a new value", condition.Names(drifted), plan.ResyncAnnotation))
	} else {
		s.RemoveConditions(conditionDrifted)
	}
	writeFailed := summarize(slices.Concat(done.provisioning, done.updating))
	if writeFailed != nil {
		r.fail(s, daemon, "Failed UpdateWorkload", writeFailed)
	} else {
		s.RemoveConditions(conditionFailure)
	}

	blocker := next.Blocker(writeFailed)
	if blocker == nil {
		s.SetConditions(condition.True(condition.Ready, "AllPoolsReady", "ready in %s", plan.Count(len(next.Steps), "pool")))
	}
	if writeFailed == nil && slices.ContainsFunc(done.errs, apierrors.IsConflict) {
		return errors.Join(done.errs...) // the plan was stale, and so is its verdict
	}
	return errors.Join(blocker, errors.Join(done.errs...))
}

// fail sets WorkLoadFailure, with an event unless the status says the same already.
func (r daemonReconciler) fail(s *scope.Scope, daemon *v1alpha1.YurtAppDaemon, reason string, err error) {
	if apierrors.IsConflict(err) {
		return
	}
	before := condition.Get(daemon, conditionFailure)
	s.SetConditions(condition.True(conditionFailure, "Error", "%v", err))
	if now := condition.Get(daemon, conditionFailure); before == nil || before.Message != now.Message {
		// The API server drops an event whose note is over 1 kB.
		r.Events.Eventf(daemon, nil, corev1.EventTypeWarning, reason, "Reconcile", "%.900s", now.Message)
	}
}

func wrote(conditionType string, failures []failure) metav1.Condition {
	if err := summarize(failures); err != nil {
		return condition.False(conditionType, "Error", "%v", err)
	}
	return condition.True(conditionType, "", "")
}

// summarize names what failed, with the first cause.
func summarize(failures []failure) error {
	if len(failures) == 0 {
		return nil
	}
	problem := &condition.Problem{Reason: "WriteFailed"}
	var names []string
	for _, f := range failures {
		names = append(names, f.name)
		if cause := condition.AsProblem(f.err); cause != nil && cause.Stalled {
			problem.Stalled = true
		}
	}
	problem.Message = fmt.Sprintf("writing failed for %s: %v", condition.Names(names), failures[0].err)
	return problem
}
