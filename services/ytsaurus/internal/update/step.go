// Package update describes updates as tables of steps. It is plain data: package plan carries the steps out.
package update

import (
	"slices"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

// Facts decide which steps an update has. They are taken once, when it starts.
type Facts struct {
	// Types are those of the groups that are updated.
	Types []ytv1.ComponentType
	// ColdMasters and ColdTablets are set if such a group's pods are stopped, and not left for the user to delete.
	ColdMasters, ColdTablets bool
	// KeepCells is the user's wish that tablet cells stay while their nodes restart.
	KeepCells bool
	Heating   bool
	// Archive is set if the cluster has an operations archive.
	Archive  bool
	Shutdown ytv1.Shutdown
	// Preparation, Registration and Completion are the conditions of a change of master cells.
	Preparation, Registration, Completion bool
}

// Has reports whether a group of one of these types is updated.
func (f Facts) Has(types ...ytv1.ComponentType) bool {
	return slices.ContainsFunc(types, func(t ytv1.ComponentType) bool { return slices.Contains(f.Types, t) })
}

// Rule says when a step applies. The zero Rule always does.
type Rule struct {
	Text  string
	Holds func(Facts) bool
}

// Action names a kind of work. Package plan has a function for each, which also tells when the work is done.
type Action string

// Step is one state of an update.
type Step struct {
	State ytv1.UpdateState
	When  Rule
	// Does says what the step does, in a few words that begin with a verb in -ing.
	Does   string
	Action Action
	// Job is the type of the component whose job or set-up the step runs, if it runs one.
	Job ytv1.ComponentType
	// Exit is the update condition that ends the step, if that is not its state followed by Complete.
	Exit string
	// Undo is the step that takes this one back. An update that is canceled owes it.
	Undo ytv1.UpdateState
	// Checkpoint marks a step from which the update can be repeated safely, up to the next such step.
	Checkpoint bool
}

// Condition is the update condition that is false while the step works, and true once it is done or forced.
func (s Step) Condition() string {
	if s.Exit != "" {
		return s.Exit
	}
	return string(s.State) + "Complete"
}

// Table is steps in their order.
type Table []Step

// For returns the steps that apply.
func (t Table) For(f Facts) Table {
	return slices.DeleteFunc(slices.Clone(t), func(s Step) bool { return s.When.Holds != nil && !s.When.Holds(f) })
}

// Index returns the place of a state, or -1.
func (t Table) Index(state ytv1.UpdateState) int {
	return slices.IndexFunc(t, func(s Step) bool { return s.State == state })
}

// Has reports whether one of the steps has that state.
func (t Table) Has(state ytv1.UpdateState) bool { return t.Index(state) >= 0 }

// Only returns the steps that have these states, in the table's order.
func (t Table) Only(states ...ytv1.UpdateState) Table {
	return slices.DeleteFunc(slices.Clone(t), func(s Step) bool { return !slices.Contains(states, s.State) })
}

// Undoing returns the steps that cancel an update which is at the given place. They take back, last
// first, all that it may have begun. Tablet cells that are on their way out cannot be called back,
// and would be counted as if they stayed, so their removal is finished first.
func (t Table) Undoing(at int) Table {
	var states []ytv1.UpdateState
	if state := t[at].State; state == TabletCellsRemovingStart || state == TabletCellsRemoved {
		states = append(states, state, TabletCellsRemoved)
	}
	for _, step := range t[:at+1] {
		states = append(states, step.Undo)
	}
	return t.Only(states...)
}

// Resume returns the step from which an update that is at the given place goes on if its status is lost.
func (t Table) Resume(at int) Step {
	for at > 0 && !t[at].Checkpoint {
		at--
	}
	return t[at]
}
