package validate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

var maintenancePath = specPath.Child("clusterMaintenance")

const needsMaintenance = "this changes only while nothing but the masters runs; set clusterMaintenance.shutdown: ExceptMasters in an earlier edit, and keep it in this one"

// cellsEdit is a cluster before and after an edit.
type cellsEdit struct{ before, after layout.Cluster }

func (e cellsEdit) underMaintenance() bool {
	return e.before.Maintenance().Shutdown == ytv1.ShutdownExceptMasters && e.after.Maintenance().Shutdown == ytv1.ShutdownExceptMasters
}

func (e cellsEdit) assigning() bool {
	stored := meta.FindStatusCondition(e.before.Status.Conditions, layout.CellsInitialized)
	return e.before.Status.State == ytv1.ClusterStateUpdating || stored != nil && stored.Reason == layout.RolesAssignment
}

func (f *Findings) changedCells(before, after *ytv1.Ytsaurus) {
	e := cellsEdit{layout.Cluster{Ytsaurus: before}, layout.Cluster{Ytsaurus: after}}
	old, cells := cellsOf(&before.Spec), cellsOf(&after.Spec)
	for i := range max(len(old), len(cells)) {
		switch path := cellPath(i); {
		case i >= len(cells):
			if old[i].InstanceCount > 0 {
				f.add(field.Forbidden(path, "a cell with masters holds data and cannot be removed; put it back"))
			}
		case i >= len(old):
			if cells[i].InstanceCount > 0 {
				f.add(field.Invalid(path.Child("instanceCount"), cells[i].InstanceCount, "a cell joins an existing cluster with 0 instances; raise the count in a later edit"))
			}
		case cells[i].CellTag != old[i].CellTag:
			f.add(field.Invalid(path.Child("cellTag"), cells[i].CellTag, fmt.Sprintf("a cell's data is bound to its tag; change it back to %d", old[i].CellTag)))
		default:
			if problem := e.countProblem(i, &old[i].InstanceSpec, cells[i].InstanceCount); problem != "" {
				f.add(field.Invalid(path.Child("instanceCount"), cells[i].InstanceCount, problem))
			}
			if problem := e.rolesProblem(i); problem != "" && old[i].InstanceCount > 0 {
				f.add(field.Invalid(path.Child("roles"), cells[i].Roles, problem))
			}
		}
	}
	f.changedShutdown(e)
}

var stoppedBy = map[ytv1.Shutdown]string{
	ytv1.ShutdownCompute:       "exec nodes, YQL agents and Strawberry",
	ytv1.ShutdownTablets:       "tablet nodes and Strawberry",
	ytv1.ShutdownExceptMasters: "every server but the masters",
	ytv1.ShutdownEverything:    "every server, the masters with no snapshot",
}

func (f *Findings) changedShutdown(e cellsEdit) {
	switch path, asked := maintenancePath.Child("shutdown"), e.after.Maintenance().Shutdown; {
	case asked == e.before.Maintenance().Shutdown:
	case asked != e.after.Shutdown():
		f.warn(path, "takes effect only once the update, or the change of master cells, that is under way has ended")
	case asked != "":
		f.warn(path, "stops %s, whatever the update plan", stoppedBy[asked])
	}
}

// countProblem says why the cell at that place cannot have a count. Every quorum of the
// new masters must include one that was ready before, or they could elect a leader with no data.
func (e cellsEdit) countProblem(i int, old *ytv1.InstanceSpec, count int32) string {
	was := old.InstanceCount
	ready := layout.MinReady(old, was)
	switch {
	case count == was:
	case count == 0:
		return "a cell with masters holds data, and cannot go back to 0; to stop it, set clusterMaintenance.shutdown: Everything"
	case !e.underMaintenance():
		return needsMaintenance
	case was == 0 && i > 0 && !e.before.Secondaries()[i-1].Unregistered():
		return "status.updateStatus.masterCellsMaintenance does not list the cell as unregistered yet; try again once it does"
	case count/2 < was-ready:
		return fmt.Sprintf("%d of the %d masters may be behind, and could be a quorum of %d; raise minReadyInstanceCount in an earlier edit", was-ready, was, count)
	case was > 1 && count > 2*ready-1:
		return fmt.Sprintf("the %d masters that must be ready are a quorum of at most %d; grow in steps, or raise minReadyInstanceCount in an earlier edit", ready, max(2*ready-1, 0))
	}
	return ""
}

// rolesProblem says why the live cell at that place cannot have its new roles.
func (e cellsEdit) rolesProblem(i int) string {
	if i == 0 && e.after.Spec.PrimaryMasters.Roles == nil && len(e.before.Spec.SecondaryMasters) == 0 && len(e.after.Spec.SecondaryMasters) > 0 {
		return "beside secondary cells the primary would lose chunk_host; list the roles that it has: cypress_node_host, transaction_coordinator, chunk_host"
	}
	old, roles := rolesOf(&e.before.Spec, i), rolesOf(&e.after.Spec, i)
	lost := old.Difference(roles)
	if roles.HasAny(ytv1.RoleChunkHost, ytv1.RoleDedicatedChunkHost) {
		lost.Delete(ytv1.RoleChunkHost, ytv1.RoleDedicatedChunkHost)
	}
	switch {
	case roles.Equal(old):
	case len(lost) > 0:
		return fmt.Sprintf("a cell may hold objects of each role that it has had; put back %v", sets.List(lost))
	case !e.underMaintenance():
		return needsMaintenance
	case e.before.Maintenance().AssignMasterCellsRoles || !e.after.Maintenance().AssignMasterCellsRoles:
		return "a live cell's roles change only in the edit that turns clusterMaintenance.assignMasterCellsRoles on; if it is on, turn it off first"
	case e.assigning():
		return "an update or the last assignment of roles has not ended, and could miss these; try again in state Maintenance"
	}
	return ""
}

// rolesOf returns the roles of the cell at that place, which are the server's defaults if it lists none.
func rolesOf(spec *ytv1.YtsaurusSpec, i int) sets.Set[ytv1.MasterCellRole] {
	switch listed := cellsOf(spec)[i].Roles; {
	case listed != nil:
		return sets.New(listed...)
	case i > 0:
		return sets.New(ytv1.RoleCypressNodeHost, ytv1.RoleChunkHost)
	case len(spec.SecondaryMasters) > 0:
		return sets.New(ytv1.RoleCypressNodeHost, ytv1.RoleTransactionCoordinator)
	}
	return sets.New(ytv1.RoleCypressNodeHost, ytv1.RoleTransactionCoordinator, ytv1.RoleChunkHost)
}
