package plan

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// The ledger is a ConfigMap with the update's status as of its last checkpoint. It exists while the
// update owes the cluster something, since a status can be lost, as by a restore from a backup.
const ledgerKey = "status.json"

func (p *planner) ledgerName() string { return p.cluster.Qualify("yt-update") }

func (p *planner) ledgerObject() *corev1.ConfigMap { return p.seen.ConfigMaps[p.ledgerName()] }

// ledger returns nil if there is none that can be read.
func (p *planner) ledger() *ytv1.UpdateStatus {
	var status ytv1.UpdateStatus
	if live := p.ledgerObject(); live == nil || json.Unmarshal([]byte(live.Data[ledgerKey]), &status) != nil || status.State == "" {
		return nil
	}
	return &status
}

// ownLedger returns the ledger if it is this update's.
func (r *run) ownLedger() *ytv1.UpdateStatus {
	ledger := r.ledger()
	if ledger == nil {
		return nil
	}
	if fixed := meta.FindStatusCondition(ledger.Conditions, stepsFixed); fixed == nil || !fixed.LastTransitionTime.Equal(&r.noted(stepsFixed).LastTransitionTime) {
		return nil
	}
	return ledger
}

// checkpoint reports whether the ledger has all that the step at a place relies on. If not, it has that written.
func (r *run) checkpoint(at int) bool {
	if !r.owes(at) && r.ledgerObject() == nil || r.Update.State == update.SafeModeEnabled && r.noted(safeModeBefore) == nil {
		return true
	}
	wanted := *r.Update.DeepCopy()
	wanted.State = r.steps.Resume(at).State
	if have := r.ownLedger(); have != nil && have.State == wanted.State &&
		meta.FindStatusCondition(have.Conditions, stepsFixed).Reason == r.noted(stepsFixed).Reason &&
		(r.Update.State == update.TabletCellsSaving || equality.Semantic.DeepEqual(have.TabletCellBundles, wanted.TabletCellBundles)) {
		return true
	}
	text, err := json.Marshal(wanted)
	if err != nil {
		panic(fmt.Sprintf("encoding the update's status: %v", err)) // API types always encode
	}
	ledger := &corev1.ConfigMap{ObjectMeta: component.Meta(component.Client(r.cluster), r.ledgerName()), Data: map[string]string{ledgerKey: string(text)}}
	r.work.Apply, r.Risky = append(r.work.Apply, apply.Object{Object: carry(ledger, r.ledgerObject())}), true
	return false
}

// owes reports whether an update that was forgotten at a place would leave something half done. Stopped
// groups come back by themselves, but one that is halfway through a roll would look up to date.
func (r *run) owes(at int) bool {
	gradual := slices.ContainsFunc(r.groups, func(s *server) bool { return strategy.Pinned(s.Group).Mode != strategy.Bulk })
	return slices.ContainsFunc(r.steps[:at+1], func(step update.Step) bool {
		return step.Undo != "" && step.Undo != update.PodsCreation || gradual && step.State == update.PodsRemoval
	})
}

// recallCells puts back counts of tablet cells that have gone from the status.
func (r *run) recallCells() {
	if ledger := r.ownLedger(); ledger != nil && len(r.Update.TabletCellBundles) == 0 {
		r.Update.TabletCellBundles = ledger.TabletCellBundles
		if r.Update.BundleController == nil {
			r.Update.BundleController = ledger.BundleController
		}
	}
}

// resume goes back to an update that the status has lost, and reports whether there is one. A
// ledger in a cluster that is simply running is of an update that another operator finished.
func (p *planner) resume() bool {
	ledger, state, midway := p.ledger(), p.cluster.Status.State, len(p.Update.UpdatingComponents) > 0
	switch {
	case ledger == nil || state == ytv1.ClusterStateUpdating && midway:
		return false
	case midway && p.noted(stepsFixed) != nil:
	case p.initializing() || state == ytv1.ClusterStateUpdating:
		p.Update = *ledger
	default:
		return false
	}
	p.State, p.Blocked, p.Risky = ytv1.ClusterStateUpdating, p.Update.BlockedComponentsSummary, true
	p.event(corev1.EventTypeWarning, "UpdateResumed", "the status had lost an update that is not finished; it goes on from %s", p.Update.State)
	p.stall(condition.Waiting(reasonForward, "the update of %s goes on from %s", p.Update.UpdatingComponentsSummary, p.Update.State))
	p.report()
	return true
}

// takeOver fixes the steps of an update that ytsaurus-k8s-operator began. The plan may have changed
// since, so whatever the status shows to have begun is in the update, with its undoing.
func (r *run) takeOver() error {
	switch r.Update.State {
	case "WaitingForMasterEnterReadOnly":
		r.Update.State = update.Snapshots
	case "WaitingForSidecarsInitializingPrepare":
		r.Update.State = update.SidecarsInitialize
	}
	begun := func(states ...ytv1.UpdateState) bool {
		return slices.ContainsFunc(r.table().Only(states...), func(step update.Step) bool {
			return step.State == r.Update.State || r.isNoted(step.Condition())
		})
	}
	facts := r.facts()
	if begun(update.SafeModeEnabled, update.Snapshots, update.MasterExitReadOnly, update.SafeModeDisabled) {
		facts.ColdMasters = true
		// It did not look, and would have ended with safe mode off.
		r.note(condition.False(safeModeBefore, "Assumed", "another operator began the update"))
	}
	states := []ytv1.UpdateState{r.Update.State}
	if cells := []ytv1.UpdateState{update.TabletCellsSaving, update.TabletCellsRemovingStart, update.TabletCellsRemoved, update.TabletCellsRecovery}; begun(cells...) {
		states = append(states, cells...)
	}
	for _, step := range r.table().For(facts) {
		states = append(states, step.State)
	}
	for _, s := range r.groups {
		r.note(strategy.Pin(s.Group))
	}
	r.fix(r.table().Only(states...), reasonForward)
	r.Risky = true
	r.event(corev1.EventTypeNormal, "UpdateTakenOver", "another operator began the update of %s; it goes on from %s", r.Update.UpdatingComponentsSummary, r.Update.State)
	// A step that it had finished was not forced.
	if at := r.steps.Index(r.Update.State); at >= 0 && r.isNoted(r.steps[at].Condition()) {
		return r.enter(at + 1)
	}
	return r.starting()
}
