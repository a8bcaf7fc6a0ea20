package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/shared/condition"
)

// Progressing is the type of the condition that shows how far a staged rollout is.
const Progressing = "Progressing"

// Reasons of that condition. Some are those of Ready or of an event too.
const (
	reasonUpdating = "Updating"
	reasonSoaking  = "Soaking"
	reasonHeld     = "RolloutHeld"
	reasonHalted   = "RolloutHalted"
	reasonComplete = "RolloutComplete"
)

// Event is one to record on the app.
type Event struct{ Type, Reason, Message string }

func (r *pass) report(d *Decision) {
	d.Ready, d.Blocker = r.verdict()
	if d.Blocker != nil {
		d.Blocker.RetryAfter = r.wake
	}
	if !r.Policy.Staged {
		return
	}
	now := r.progress()
	d.Progressing = &now

	var before metav1.Condition
	if r.Progressing != nil {
		before = *r.Progressing
	}
	sameStage := before.Reason == now.Reason && strings.HasPrefix(before.Message, r.stage()+":")
	switch {
	case now.Reason == reasonHalted && before.Reason != reasonHalted:
		// The API server drops an event whose note is over 1 kB.
		d.Events = []Event{{corev1.EventTypeWarning, reasonHalted, fmt.Sprintf("%.900s", d.Blocker.Message)}}
	case now.Reason == reasonComplete && before.Reason != reasonComplete && before.Reason != "":
		d.Events = []Event{{corev1.EventTypeNormal, reasonComplete, fmt.Sprintf("Revision %s: %s", r.Revision, now.Message)}}
	// The pass that started the wave may not have stored its status, so the stamps count too.
	case now.Reason == reasonUpdating && !sameStage &&
		(len(r.started) > 0 || slices.ContainsFunc(r.in(inFlight), func(m *member) bool { return m.stamp.unfinished() })):
		d.Events = []Event{{corev1.EventTypeNormal, "WaveStarted", fmt.Sprintf("Revision %s: started %s", r.Revision, r.stage())}}
	}
}

func (r *pass) progress() metav1.Condition {
	text := r.stage() + ": " + r.tally()
	switch {
	case r.halted:
		return condition.False(Progressing, reasonHalted, "%s", text)
	case r.wave == 0:
		return condition.False(Progressing, reasonComplete, "%s", r.tally())
	case r.holding:
		return condition.False(Progressing, reasonHeld, "%s", text)
	case r.soaking:
		return condition.True(Progressing, reasonSoaking, "%s", text)
	}
	return condition.True(Progressing, reasonUpdating, "%s", text)
}

// stage returns "wave 2 of 3". A halted rollout is in the last wave that it touched.
func (r *pass) stage() string {
	if r.rollingBack() {
		return "rollback"
	}
	wave := r.wave
	if r.halted {
		wave = 0
	}
	for _, m := range r.members {
		if r.halted && m.state == failed {
			wave = max(wave, m.wave)
		}
	}
	return fmt.Sprintf("wave %d of %d", wave, r.waves())
}

// tally returns "14 done, 5 in flight, 2 offline". A pool that needs no update is done.
func (r *pass) tally() string {
	parts := []string{fmt.Sprintf("%d done", len(r.in(done, untouched)))}
	add := func(name string, states ...state) {
		if n := len(r.in(states...)); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, name))
		}
	}
	add("in flight", inFlight)
	add("failed", failed)
	add("pending", pending, returned)
	add("offline", offline)
	add("held", held)
	return strings.Join(parts, ", ")
}

// verdict returns the true Ready condition, or else what blocks it.
func (r *pass) verdict() (metav1.Condition, *condition.Problem) {
	blocked := func(reason, format string, args ...any) (metav1.Condition, *condition.Problem) {
		return metav1.Condition{}, &condition.Problem{Reason: reason, Message: fmt.Sprintf(format, args...), Stalled: reason == reasonHalted}
	}
	if r.halted {
		return blocked(reasonHalted, "%s; %s allows %d; %s", r.failures(), MaxFailedAnnotation, r.Policy.maxFailed.of(len(r.members)), r.cure())
	}
	waiting := r.where(func(m *member) bool { return !m.ready() })
	if len(waiting) == 0 {
		return condition.True(condition.Ready, "AllPoolsReady", "ready in %s", pools(len(r.members))), nil
	}
	soFar := fmt.Sprintf("%d of %s done", len(r.members)-len(waiting), pools(len(r.members)))
	kept := r.where(func(m *member) bool {
		return m.state == held && m.next == nil && (m.Pending || !m.ready() && m.stamp.unfinished())
	})
	cutOff := r.where(func(m *member) bool { return m.Offline && !m.ready() })
	deferred := slices.Concat(kept, r.where(func(m *member) bool { return m.state == offline && !m.ready() }))
	switch {
	case len(deferred) == len(waiting) && slices.ContainsFunc(r.members, func(m *member) bool { return m.ready() && !m.Offline }):
		return condition.True(condition.Ready, "PoolsDeferred", "%s; offline or held, and to catch up later: %s", soFar, names(deferred)), nil
	case r.holding:
		return blocked(reasonHeld, "%s; held after wave %d; raise or remove the annotation %s to go on", soFar, r.Policy.holdAfter, HoldAfterAnnotation)
	case len(kept) > 0:
		return blocked(reasonHeld, "the old pod template stays in %s; remove the annotation %s from each pool to update it", names(kept), HoldAnnotation)
	case len(cutOff) > 0:
		return blocked(string(Offline), "%s; no node is ready in %s", soFar, names(cutOff))
	case len(r.in(failed)) > 0:
		return blocked(Progressing, "%s; %s", soFar, r.failures())
	case r.soaking:
		return blocked(Progressing, "%s; %s starts after a soak of %s", soFar, r.stage(), r.Policy.soak)
	}
	if flying := r.in(inFlight); len(flying) > 0 {
		waiting = flying
	}
	if i := slices.IndexFunc(waiting, func(m *member) bool { return m.Trouble != "" && m.Observed && !m.Pending }); i >= 0 {
		return blocked(Progressing, "%s; waiting for %s; pool %s reports %s", soFar, names(waiting), waiting[i].Name, waiting[i].Trouble)
	}
	return blocked(Progressing, "%s; waiting for %s", soFar, names(waiting))
}

func (r *pass) failures() string {
	all := r.in(failed)
	text := fmt.Sprintf("pool %s %.500s", all[0].Name, all[0].cause)
	if len(all) > 1 {
		text += ", and " + names(all[1:]) + " failed too"
	}
	return text
}

// cure names the revision to go back to: the one that pools still run, or else the one before the target.
func (r *pass) cure() string {
	back := r.previous()
	if !slices.ContainsFunc(r.members, func(m *member) bool { return m.Pending }) {
		for _, name := range r.History {
			if name != r.Revision {
				back = cmp.Or(back, name)
			}
		}
	}
	if back == "" {
		return "fix or undo the last change to the app or its overrider"
	}
	return fmt.Sprintf("fix the change, or go back with the annotation %s=%s", RollbackAnnotation, back)
}

func names(members []*member) string {
	var all []string
	for _, m := range members {
		all = append(all, m.Name)
	}
	return condition.Names(all)
}

func pools(n int) string {
	if n == 1 {
		return "1 pool"
	}
	return fmt.Sprintf("%d pools", n)
}
