package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// Conditions of both kinds, beside Ready, Stalled and Progressing.
const (
	conditionDrifted = "Drifted"
	conditionIgnored = "OverriderIgnored"
)

// OpenYurt's conditions of a daemon.
const (
	conditionProvisioned = "WorkLoadProvisioned"
	conditionUpdated     = "WorkLoadUpdated"
	conditionFailure     = "WorkLoadFailure"
)

// OpenYurt's conditions of a set.
const (
	conditionPoolFound = "PoolFound"
	conditionAppReady  = "AppReady"
)

// setActions are a set's conditions by [verb]. Each appears with the first such action.
var setActions = []struct{ conditionType, failure string }{
	creating: {"AppDispatched", "CreateWorkloadError"},
	updating: {"AppUpdated", "UpdateWorkloadError"},
	deleting: {"AppDeleted", "DeleteWorkloadError"},
}

// reporter writes one pass's status and events.
type reporter struct {
	*scope.Scope
	events events.EventRecorder
	app    client.Object
	// news are events about changes of the status. They wait until it is stored, or
	// the pass that tries again would repeat them.
	news []func()
}

func (r *reporter) end(ctx context.Context, err error) (reconcile.Result, error) {
	before := r.app.GetResourceVersion()
	result, err := r.Report(ctx, err)
	if r.app.GetResourceVersion() != before {
		for _, send := range r.news {
			send()
		}
	}
	return result, err
}

func (r *reporter) announce(about client.Object, eventType, reason, message string) {
	r.news = append(r.news, func() {
		// The API server drops an event whose note is over 1 kB.
		r.events.Eventf(about, nil, eventType, reason, "Reconcile", "%.900s", message)
	})
}

func (r *reporter) get(conditionType string) *metav1.Condition {
	return condition.Get(r.app.(condition.Object), conditionType)
}

// set sets a condition, and reports whether it says something new.
func (r *reporter) set(c metav1.Condition) bool {
	before := r.get(c.Type)
	r.SetConditions(c)
	return before == nil || before.Status != c.Status || before.Message != r.get(c.Type).Message
}

// blocks reports whether an error that is to become the Ready condition is news.
func (r *reporter) blocks(err error) bool {
	ready := r.get(condition.Ready)
	return ready == nil || ready.Message != err.Error()
}

// binding reports what is known even if nothing may be written.
func (r *reporter) binding(next plan.Plan) {
	if daemon := next.App.Daemon; daemon != nil {
		daemon.Status.TemplateType, daemon.Status.OverriderRef = next.App.Template.Kind().Name, ""
		if next.Overrider != nil {
			daemon.Status.OverriderRef = next.Overrider.Name
		}
	}
}

func (r *reporter) invalid(err error) error {
	if _, isDaemon := r.app.(*v1alpha1.YurtAppDaemon); isDaemon {
		r.fail("FailedTemplateController", err)
	}
	return err
}

// fail sends an event for a failure, unless the status says the same
// already. A daemon also gets WorkLoadFailure.
func (r *reporter) fail(reason string, err error) {
	if apierrors.IsConflict(err) {
		return
	}
	_, isDaemon := r.app.(*v1alpha1.YurtAppDaemon)
	if isDaemon && r.set(condition.True(conditionFailure, "Error", "%v", err)) || !isDaemon && r.blocks(err) {
		r.announce(r.app, corev1.EventTypeWarning, reason, err.Error())
	}
}

// intent stores a set's condition for its first update or deletion before that is
// done, as nothing would show afterwards that it had been.
func (r *reporter) intent(ctx context.Context, next plan.Plan) error {
	if next.App.Set == nil {
		return nil
	}
	first := false
	for v, planned := range []bool{updating: slices.ContainsFunc(next.Steps, plan.Step.Updates), deleting: len(next.Retired)+len(next.Spares) > 0} {
		if conditionType := setActions[v].conditionType; planned && r.get(conditionType) == nil {
			r.SetConditions(metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: "Writing"})
			first = true
		}
	}
	if !first {
		return nil
	}
	return r.Save(ctx)
}

// outcome sets the status and sends the events, and returns the pass's error.
func (r *reporter) outcome(next plan.Plan, done outcome) error {
	r.tally(next, done.count(creating), "Create")
	r.tally(next, done.count(deleting), "Delete")
	writeFailed := done.failure(creating, updating, deleting, pruning)
	if next.App.Set != nil {
		r.tally(next, done.count(updating), "Update")
	}
	errs := done.errs()
	// Conflicts alone show that the plan was stale, and so is its verdict. But if it started
	// pools the app is surely not ready, and no later pass would tell of their wave.
	if writeFailed == nil && len(errs) > 0 && len(next.Rollout.Starts) == 0 {
		return errors.Join(errs...)
	}

	next.FillStatus()
	if next.App.Set != nil {
		r.setConditions(next, done)
	} else {
		r.daemonConditions(done)
	}
	if writeFailed != nil {
		r.fail("Failed UpdateWorkload", writeFailed)
	} else {
		r.RemoveConditions(conditionFailure)
	}
	if drifted := next.Drifted(); len(drifted) > 0 {
		r.SetConditions(condition.True(conditionDrifted, "TakenOver", "the workloads in %s differ from the template, and stay so until "+
			"it changes; to update them now, give the annotation %s a new value", condition.Names(drifted), plan.ResyncAnnotation))
	} else {
		r.RemoveConditions(conditionDrifted)
	}
	r.progress(next.Rollout)

	blocker, ready := next.Blocker(writeFailed), next.Rollout.Ready
	if note := r.ignored(next); note != "" {
		ready.Message += "; " + note
	}
	if blocker == nil {
		r.SetConditions(ready)
	} else if i := slices.IndexFunc(next.Steps, func(s plan.Step) bool { return tweak.FromOverrider(s.Err) }); i >= 0 && r.blocks(blocker) {
		step := next.Steps[i]
		r.announce(next.Overrider, corev1.EventTypeWarning, "RenderFailed", fmt.Sprintf("pool %s: %v", step.Pool.Name, step.Err))
	}
	return errors.Join(blocker, errors.Join(errs...))
}

// tally tells of one batch of writes. OpenYurt's reasons have the space.
func (r *reporter) tally(next plan.Plan, n int, action string) {
	if n > 0 {
		r.events.Eventf(r.app, nil, corev1.EventTypeNormal, "Successful "+action+"Workload", action,
			"%sd %s", action, inspect.Count(n, next.App.Template.Kind().Name))
	}
}

func (r *reporter) daemonConditions(done outcome) {
	r.SetConditions(wrote(conditionProvisioned, "Error", done.failure(creating, deleting)), wrote(conditionUpdated, "Error", done.failure(updating, pruning)))
}

func (r *reporter) setConditions(next plan.Plan, done outcome) {
	var pools []string
	for _, step := range next.Steps {
		pools = append(pools, step.Pool.Name)
	}
	if len(pools) > 0 {
		r.SetConditions(condition.True(conditionPoolFound, "FindPools", "%s: %s", inspect.Count(len(pools), "pool"), condition.Names(pools)))
	} else if r.set(condition.False(conditionPoolFound, "NoFindPools", "%s", next.App.NoPools())) {
		r.announce(r.app, corev1.EventTypeWarning, "NoFindPools", next.App.NoPools())
	}

	total := next.App.Set.Status.TotalWorkloads
	for i, action := range setActions {
		err := done.failure(verb(i))
		// The other two have been added by [reporter.intent], if it is their time.
		dispatched := verb(i) == creating && (err != nil || int(total)+done.count(creating) > 0)
		if dispatched || r.get(action.conditionType) != nil {
			r.SetConditions(wrote(action.conditionType, action.failure, err))
		}
	}

	switch unready := next.Unready(); {
	case total == 0:
		r.SetConditions(condition.False(conditionAppReady, "NoWorkloadFound", ""))
	case len(unready) > 0:
		r.SetConditions(condition.False(conditionAppReady, "NotAllWorkloadsReady", "not ready in %s", condition.Names(unready)))
	default:
		r.SetConditions(condition.True(conditionAppReady, "AllWorkloadsReady", ""))
	}
}

func wrote(conditionType, failureReason string, err error) metav1.Condition {
	if err != nil {
		return condition.False(conditionType, failureReason, "%v", err)
	}
	return condition.True(conditionType, "", "")
}

func (r *reporter) progress(d rollout.Decision) {
	if d.Progressing != nil {
		r.SetConditions(*d.Progressing)
	} else {
		r.RemoveConditions(rollout.Progressing)
	}
	for _, event := range d.Events {
		r.announce(r.app, event.Type, event.Reason, event.Message)
	}
	r.WakeAfter(d.Wake)
}

// ignored reports the overriders that an older one keeps from applying, and returns what it says.
func (r *reporter) ignored(next plan.Plan) string {
	if len(next.Ignored) == 0 {
		r.RemoveConditions(conditionIgnored)
		return ""
	}
	var names []string
	for _, o := range next.Ignored {
		names = append(names, o.Name)
	}
	note := fmt.Sprintf("YurtAppOverrider %s is ignored, since %s is older and an app takes only one; merge them", condition.Names(names), next.Overrider.Name)
	if r.set(condition.True(conditionIgnored, "NotOldest", "%s", note)) {
		for _, o := range next.Ignored {
			r.announce(o, corev1.EventTypeWarning, conditionIgnored, note)
		}
	}
	return note
}
