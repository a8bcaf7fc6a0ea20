package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/shared/condition"
)

const (
	// stepsFixed is the update condition that lists an update's states. They follow from the plan
	// and the spec at its start, so that no later edit can skip a step or its undoing.
	stepsFixed                   = "StepsFixed"
	reasonForward, reasonUndoing = "Updating", "Canceling"
)

// run is one pass over an update. It works on the step that the stored status names, and at most
// names the next: so each state is saved before its work starts.
type run struct {
	*planner
	steps update.Table
	// groups are those in the update that the spec still has.
	groups []*server
	// work is the step's own. The update moves on only if it is done.
	work *Step
	// touched has the titles of the groups that the step has planned for.
	touched map[string]bool
}

func (p *planner) newRun() *run {
	r := &run{planner: p, work: &Step{Vital: true}, touched: map[string]bool{}}
	for _, g := range p.groupsWhere(r.includes) {
		r.groups = append(r.groups, p.servers[g.Title()])
	}
	if fixed := r.noted(stepsFixed); fixed != nil {
		r.steps = slices.DeleteFunc(slices.Clone(r.table()), func(step update.Step) bool {
			return !slices.Contains(strings.Fields(fixed.Message), string(step.State))
		})
	}
	return r
}

func (r *run) includes(s *server) bool {
	return slices.ContainsFunc(r.Update.UpdatingComponents, func(c ytv1.Component) bool {
		return r.groupOf(c).Title() == s.Title()
	})
}

// groupOf returns a group with no more than the names of one in the update.
func (r *run) groupOf(c ytv1.Component) layout.Group {
	return r.cluster.Group(layout.Kind{Type: c.Type}, c.Name, &ytv1.InstanceSpec{})
}

// note sets update conditions.
func (p *planner) note(conditions ...metav1.Condition) {
	for _, c := range conditions {
		c.LastTransitionTime = metav1.NewTime(p.seen.Now.Truncate(time.Second))
		meta.SetStatusCondition(&p.Update.Conditions, c)
	}
}

func (p *planner) noted(conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(p.Update.Conditions, conditionType)
}

func (p *planner) isNoted(conditionType string) bool {
	return meta.IsStatusConditionTrue(p.Update.Conditions, conditionType)
}

func (r *run) table() update.Table {
	if layout.MastersAlone(r.cluster.Shutdown()) {
		return update.Maintenance
	}
	return update.Ordinary
}

func (r *run) facts() update.Facts {
	f := update.Facts{
		KeepCells: r.cluster.Annotations[update.KeepCellsAnnotation] == "true",
		Archive:   len(r.cluster.Spec.TabletNodes) > 0,
		Shutdown:  r.cluster.Shutdown(),

		Preparation: r.isNoted(layout.CellsPreparation), Registration: r.isNoted(layout.CellsRegistration), Completion: r.isNoted(layout.CellsCompletion),
	}
	_, f.Heating = r.first(ytv1.ComponentImageHeater)
	for _, s := range r.groups {
		f.Types = append(f.Types, s.Kind.Type)
		if strategy.Pinned(s.Group).Mode != strategy.OnDelete {
			f.ColdMasters = f.ColdMasters || s.Kind.Type == ytv1.ComponentMaster
			f.ColdTablets = f.ColdTablets || s.Kind.Type == ytv1.ComponentTabletNode
		}
	}
	return f
}

func (r *run) fix(steps update.Table, reason string) {
	states := make([]string, len(steps))
	for i, step := range steps {
		states[i] = string(step.State)
	}
	r.steps = steps
	r.note(condition.True(stepsFixed, reason, "%s", strings.Join(states, " ")))
}

func (r *run) undoing() bool { return r.noted(stepsFixed).Reason == reasonUndoing }

func (r *run) blocked() string {
	return summary(r.groupsWhere(func(s *server) bool { return len(s.outdated) > 0 && !r.includes(s) }))
}

// updating plans a pass in state Updating. Groups that the step does not work on are kept as they are.
func (p *planner) updating() {
	r := p.newRun()
	p.State, p.Blocked = ytv1.ClusterStateUpdating, r.blocked()
	for _, part := range p.components {
		// The order of the steps says what may run, so no task waits for another component.
		p.verdicts[part.Title()] = done
		var step Step
		p.secrets(part, &step)
		if s := p.servers[part.Title()]; s != nil && r.includes(s) {
			step.Conditions = append(step.Conditions, verdict{status: statusUpdating, message: "it is part of the update"}.condition(s.Title()))
		}
		p.Steps = append(p.Steps, step)
	}

	progress := r.advance()
	p.Steps = append(p.Steps, *r.work)
	for _, g := range p.groupsWhere(func(s *server) bool { return s.started && !r.touched[s.Title()] }) {
		s, step := p.servers[g.Title()], Step{}
		p.keep(s, r.untouchedSize(s), &step)
		p.Steps = append(p.Steps, step)
	}
	p.storeDigests()
	for _, s := range r.groups {
		p.stall(s.refusal())
	}
	p.stall(progress)
	p.report()
}

// untouchedSize is that of a group which the step does not work on. One that the update has stopped
// stays so until its turn, even if its workload is lost and must be made again.
func (r *run) untouchedSize(s *server) int32 {
	turn := update.PodsCreation
	if s.Kind.Type == ytv1.ComponentMaster {
		turn = update.MasterReady
	}
	stopped := r.isNoted(s.Title()+"PodsRemovingStarted") || s.Kind.Type == ytv1.ComponentDataNode && r.isNoted(dataNodesStopped)
	if s.live == nil && stopped && r.steps.Index(r.Update.State) <= r.steps.Index(turn) {
		return 0
	}
	return s.liveReplicas()
}

// advance takes the update one move further, and returns what Ready is to say.
func (r *run) advance() error {
	state := r.Update.State
	if state == update.ImpossibleToStart {
		return r.end(ytv1.ClusterStateUpdateCanceled, "the cluster is not healthy, and nothing was changed")
	}
	if r.noted(stepsFixed) == nil {
		return r.takeOver()
	}
	r.recallCells()
	at := r.steps.Index(state)
	switch {
	case state != "" && state != update.None && at < 0:
		return condition.Invalid("UnknownUpdateState", "status.updateStatus.state: %s is no step of this update; set it to one of those in the update condition %s", state, stepsFixed)
	case r.reverted(at):
		return r.cancel(at)
	case at < 0:
		return r.enter(0)
	}

	step := r.steps[at]
	if r.isNoted(step.Condition()) {
		r.event(corev1.EventTypeWarning, "StepForced", "%s is passed over, since its condition %s is true", state, step.Condition())
		return r.enter(at + 1)
	}
	v := underWay
	if r.checkpoint(at) {
		v = r.act(step)
	}
	switch {
	case r.Update.State == update.ImpossibleToStart:
		return condition.Waiting("ClusterUnhealthy", "%s", v.message)
	case r.Update.State != state:
		return r.enter(r.steps.Index(r.Update.State))
	case v.works():
		r.note(condition.True(step.Condition(), "Done", "%s is done", step.Does))
		return r.enter(at + 1)
	case !v.routine:
		r.rescue(at)
	}
	return r.waiting(at, v)
}

// reverted reports whether the update has lost its purpose before it has replaced any pod.
func (r *run) reverted(at int) bool {
	if r.undoing() || at >= r.steps.Index(update.PodsRemoval) {
		return false
	}
	return !slices.ContainsFunc(r.groups, func(s *server) bool { return len(s.outdated) > 0 || s.badOverride != nil })
}

func (r *run) cancel(at int) error {
	var undo update.Table
	if at >= 0 {
		undo = r.steps.Undoing(at)
	}
	r.event(corev1.EventTypeNormal, "UpdateReverted", "the spec's changes were taken back, and so is what the update has done")
	r.fix(undo, reasonUndoing)
	return r.enter(0)
}

// enter names the step at a place as the one to work on, or ends the update after its last.
func (r *run) enter(at int) error {
	r.Risky = true
	switch {
	case at == len(r.steps) && r.undoing():
		return r.end(ytv1.ClusterStateUpdateCanceled, "the spec's changes were taken back")
	case at == len(r.steps):
		return r.end(ytv1.ClusterStateUpdateFinished, "every step is done")
	}
	step := r.steps[at]
	r.Update.State = step.State
	// The job's last run may have been for this same state, in an earlier update.
	if part, job, ok := r.jobOf(step); ok {
		r.work.Forget = append(r.work.Forget, JobCondition(part, job))
	}
	r.event(corev1.EventTypeNormal, string(step.State), "step %d of %d for %s: %s", at+1, len(r.steps), r.Update.UpdatingComponentsSummary, step.Does)
	return r.waiting(at, underWay)
}

func (r *run) end(state ytv1.ClusterState, why string) error {
	r.State, r.Risky = state, true
	r.event(corev1.EventTypeNormal, string(state), "the update of %s has ended: %s", r.Update.UpdatingComponentsSummary, why)
	return condition.Waiting(string(state), "the update has ended: %s", why)
}

func (r *run) starting() error {
	return condition.Waiting(reasonForward, "the update of %s is starting", r.Update.UpdatingComponentsSummary)
}

// waiting says which step the update is in, since when, and what it waits for.
func (r *run) waiting(at int, v verdict) error {
	step := r.steps[at]
	message := step.Does
	if !v.routine {
		message += ": " + v.message
	}
	if !r.isNoted(step.Condition()) {
		r.note(condition.False(step.Condition(), "Waiting", "%s", message))
	}
	if patch := condition.Get(r.owner, patchApplied); patch != nil && patchFailed(*patch) {
		message += ". Besides, " + patch.Message
	}
	since := r.noted(step.Condition()).LastTransitionTime.UTC().Format(time.RFC3339)
	return condition.Waiting(r.noted(stepsFixed).Reason, "%s: step %d of %d, %s, since %s: %s",
		r.Update.UpdatingComponentsSummary, at+1, len(r.steps), step.State, since, message)
}

// ended clears an update away. Its ledger goes first: one that outlived the status would bring the update back.
func (p *planner) ended() {
	step := Step{Vital: true}
	if ledger := p.ledgerObject(); ledger != nil {
		p.discard(&step, ledger)
	}
	p.Steps, p.Risky = append(p.Steps, step), true
	p.State, p.Blocked = ytv1.ClusterStatePreparing, p.Update.BlockedComponentsSummary
	p.Update = ytv1.UpdateStatus{MasterCellsMaintenance: p.Update.MasterCellsMaintenance}
	p.stall(condition.Waiting("Preparing", "the update has ended"))
	p.report()
}

func (p *planner) event(eventType, reason, format string, args ...any) {
	p.Events = append(p.Events, Event{eventType, reason, fmt.Sprintf(format, args...)})
}
