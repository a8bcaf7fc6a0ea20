package layout

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

// ConditionMaintenance has the shutdown that is in force as its reason.
const ConditionMaintenance = "ClusterMaintenance"

// A change of cells or roles is three updates. Each of these conditions says that one of them is due.
const (
	CellsPreparation  = "MasterCellsPreparation"
	CellsRegistration = "MasterCellsRegistration"
	CellsCompletion   = "MasterCellsCompletion"
)

// CellsInitialized is true once the cells have their roles. Its reason is RolesAssignment from when
// new ones are asked for, until they are assigned and the spec no longer asks.
const (
	CellsInitialized = "MasterCellsInitialized"
	RolesAssignment  = "CellsRolesAssignment"
)

// CellPasses are the conditions of the three updates, in order.
var CellPasses = []string{CellsPreparation, CellsRegistration, CellsCompletion}

// Maintenance returns what the spec asks to have stopped or reassigned.
func (c Cluster) Maintenance() ytv1.ClusterMaintenance {
	return ptr.Deref(c.Spec.ClusterMaintenance, ytv1.ClusterMaintenance{})
}

// Shutdown is the level of maintenance in force, or "". An edit of the spec's waits for the
// end of an update, whose steps were picked for one level. Nor does anything start while the
// cells change: a node that came up then would miss the new cell.
func (c Cluster) Shutdown() ytv1.Shutdown {
	var reported ytv1.Shutdown
	if stored := meta.FindStatusCondition(c.Status.Conditions, ConditionMaintenance); stored != nil {
		reported = ytv1.Shutdown(stored.Reason)
	}
	asked := c.Maintenance().Shutdown
	switch {
	case c.Status.State == ytv1.ClusterStateUpdating:
		return reported
	case asked != ytv1.ShutdownEverything && MastersAlone(reported) && (c.CellPass() != "" || len(c.Joining()) > 0):
		return ytv1.ShutdownExceptMasters
	}
	return asked
}

// MastersAlone reports whether a shutdown leaves nothing running but, at most, the masters.
func MastersAlone(level ytv1.Shutdown) bool {
	return level == ytv1.ShutdownExceptMasters || level == ytv1.ShutdownEverything
}

// CellPass returns the first of [CellPasses] that is due, or "".
func (c Cluster) CellPass() string {
	for _, pass := range CellPasses {
		if meta.IsStatusConditionTrue(c.Status.Conditions, pass) {
			return pass
		}
	}
	return ""
}

// Joining returns the secondary cells that have been given instances, and have yet to register.
func (c Cluster) Joining() []Cell {
	return slices.DeleteFunc(c.LiveSecondaries(), func(cell Cell) bool { return !cell.Unregistered() })
}
