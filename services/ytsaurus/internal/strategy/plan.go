// Package strategy reads a cluster's updatePlan, and decides how the pods of the groups in
// an update are replaced. It has no client or clock: calls are returned, not made.
package strategy

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// Admit splits one cluster's outdated groups into those that the next update may take, and the rest.
func Admit(outdated []layout.Group) (admitted, blocked []layout.Group) {
	taken := map[int]int32{}
	admit := func(g layout.Group) bool {
		for i, entry := range g.Cluster.Spec.UpdatePlan {
			if Selects(entry, g) && (entry.Concurrency == nil || taken[i] < *entry.Concurrency) {
				taken[i]++
				return true
			}
		}
		return false
	}
	for _, g := range outdated {
		if admit(g) {
			admitted = append(admitted, g)
		} else {
			blocked = append(blocked, g)
		}
	}
	return admitted, blocked
}

var stateful = []ytv1.ComponentType{ytv1.ComponentMaster, ytv1.ComponentDataNode, ytv1.ComponentTabletNode}

// Selects reports whether an entry of a plan speaks of a group.
func Selects(entry ytv1.UpdatePlanEntry, g layout.Group) bool {
	switch entry.Class {
	case ytv1.ClassEverything:
		return true
	case ytv1.ClassStateless:
		return !slices.Contains(stateful, g.Kind.Type)
	case ytv1.ClassNothing:
		return false
	}
	name := entry.Component.Name
	return entry.Component.Type == g.Kind.Type && (name == "" || name == cmp.Or(g.Name, layout.DefaultGroup))
}

// Mode is a way to replace a group's pods.
type Mode string

const (
	// Bulk stops all the pods, and starts them again later in the update.
	Bulk Mode = "Bulk"
	// Rolling replaces them from the last to the first, within a budget.
	Rolling Mode = "Rolling"
	// OnDelete waits for a person to delete each.
	OnDelete Mode = "OnDelete"
)

var rollable = []ytv1.ComponentType{
	ytv1.ComponentHTTPProxy, ytv1.ComponentRPCProxy, ytv1.ComponentTCPProxy, ytv1.ComponentCypressProxy,
	ytv1.ComponentDiscovery, ytv1.ComponentMasterCache, ytv1.ComponentDataNode, ytv1.ComponentExecNode,
	ytv1.ComponentScheduler, ytv1.ComponentControllerAgent,
}

// Supports reports whether a type can be updated in a mode. One that cannot is updated in bulk.
func Supports(kind ytv1.ComponentType, mode Mode) bool {
	return mode == Bulk || slices.Contains(rollable, kind) ||
		mode == OnDelete && (kind == ytv1.ComponentMaster || kind == ytv1.ComponentTabletNode)
}

// Asked returns the mode that an entry's strategy names.
func Asked(strategy *ytv1.UpdateStrategy) Mode {
	switch {
	case strategy != nil && strategy.RollingUpdate != nil:
		return Rolling
	case strategy != nil && strategy.OnDelete != nil:
		return OnDelete
	}
	return Bulk
}

// Choice is how one group is updated.
type Choice struct {
	Mode Mode
	// PreChecks is set if they are on, and the type has any in this mode.
	PreChecks bool
}

// For returns what the plan, as it is now, has for a group.
func For(g layout.Group) Choice {
	// With no proxy there is nobody to ask, and no client to keep serving.
	if layout.MastersAlone(g.Cluster.Shutdown()) {
		return Choice{Mode: Bulk}
	}
	strategy := given(g)
	mode := Asked(strategy)
	if !Supports(g.Kind.Type, mode) {
		mode = Bulk
	}
	return choose(g, mode, strategy != nil && ptr.Deref(strategy.RunPreChecks, true))
}

func choose(g layout.Group, mode Mode, preChecks bool) Choice {
	return Choice{mode, preChecks && HasPreChecks(g.Kind.Type, mode)}
}

// given returns the strategy of the group's first entry that has one, or nil.
func given(g layout.Group) *ytv1.UpdateStrategy {
	for _, entry := range g.Cluster.Spec.UpdatePlan {
		if entry.Strategy != nil && entry.Class == "" && Selects(entry, g) {
			return entry.Strategy
		}
	}
	return nil
}

const withPreChecks = "WithPreChecks"

// Pin returns the update condition that keeps a group's choice for a whole update. Without
// it, emptying the plan midway would turn a roll into a stop of every pod.
func Pin(g layout.Group) metav1.Condition {
	choice := For(g)
	reason := string(choice.Mode)
	if choice.PreChecks {
		reason += withPreChecks
	}
	return condition.True(g.Title()+pinned, reason, "the strategy holds until this update ends")
}

// Pinned returns a group's choice in the update that is under way. Only runPreChecks: false
// still has an effect, since that is how a person gets past a check that cannot pass.
func Pinned(g layout.Group) Choice {
	pin := stored(g, pinned)
	if pin == nil {
		return For(g)
	}
	mode, preChecks := strings.CutSuffix(pin.Reason, withPreChecks)
	if strategy := given(g); strategy != nil {
		preChecks = preChecks && ptr.Deref(strategy.RunPreChecks, true)
	}
	if mode := Mode(mode); (mode == Rolling || mode == OnDelete) && Supports(g.Kind.Type, mode) {
		return choose(g, mode, preChecks)
	}
	return choose(g, Bulk, preChecks)
}

// A group's update conditions are named by its title and one of these. All but the first
// are ytsaurus-k8s-operator's too.
const (
	pinned          = "UpdateStrategy"
	bulkStarted     = "BulkUpdateModeStarted"
	scalingDown     = "ScalingDown"
	scalingUp       = "ScalingUp"
	removingStarted = "PodsRemovingStarted"
	podsRemoved     = "PodsRemoved"
	podsUpdated     = "PodsUpdated"
	checksRunning   = "PreChecksRunning"
	checksPassed    = "Ready"
	budgetExhausted = "RollingBudgetExhausted"
	waitingOnDelete = "WaitingOnDeleteUpdate"
)

func stored(g layout.Group, suffix string) *metav1.Condition {
	return meta.FindStatusCondition(g.Cluster.Status.UpdateStatus.Conditions, g.Title()+suffix)
}

func isTrue(g layout.Group, suffix string) bool {
	return meta.IsStatusConditionTrue(g.Cluster.Status.UpdateStatus.Conditions, g.Title()+suffix)
}
