package plan

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/shared/condition"
)

const (
	masterConfig = "ytserver-master.yson"
	// reasonRegistration is the original's, for the second pass and the third.
	reasonRegistration = "CellRegistration"
)

// noteCells works out which cells have yet to register, and whether a first pass is due. Configs
// depend on that, so it goes into a copy of the cluster before they are rendered.
func (p *planner) noteCells() {
	c, step := p.cluster, Step{}
	if c.Status.State == ytv1.ClusterStateUpdating {
		return
	}
	c.Ytsaurus = c.DeepCopy()
	primary, recorded := p.records[c.Primary().Title()]
	var listed []ytv1.MasterCellMaintenance
	for _, cell := range c.Secondaries() {
		// A cell is unknown and not listed if it came with instances while no webhook ran.
		set := p.seen.StatefulSets[cell.StatefulSet()]
		unknown := recorded && !config.Reaches(primary.Config[layout.ClientConfig], cell) && (set == nil || ptr.Deref(set.Spec.Replicas, 1) == 0)
		if cell.Unregistered() || !p.initializing() && (cell.Spec.InstanceCount == 0 || unknown) {
			listed = append(listed, ytv1.MasterCellMaintenance{CellTag: cell.Masters.CellTag, Unregistered: true})
		}
	}
	c.Status.UpdateStatus.MasterCellsMaintenance = listed

	roles := condition.Get(c, layout.CellsInitialized)
	assigned := roles != nil && roles.Reason == layout.RolesAssignment && condition.IsTrue(c, layout.CellsInitialized)
	asked := c.Maintenance().AssignMasterCellsRoles && c.Maintenance().Shutdown == ytv1.ShutdownExceptMasters
	if assigned && !asked {
		step.Conditions = append(step.Conditions, condition.True(layout.CellsInitialized, "CellsRolesAssigned", "the cells have their roles"))
	}
	if !p.initializing() && c.CellPass() == "" && c.Shutdown() == ytv1.ShutdownExceptMasters {
		if asked && !assigned {
			step.Conditions = append(step.Conditions, condition.False(layout.CellsInitialized, layout.RolesAssignment, "the cells' roles are to be assigned"))
		}
		if asked && !assigned || len(c.Joining()) > 0 {
			due := condition.True(layout.CellsPreparation, "ClusterReconfiguration", "the masters are to be prepared for new cells or roles")
			step.Conditions = append(step.Conditions, due)
			meta.SetStatusCondition(&c.Status.Conditions, due)
		}
	}
	p.cluster, p.owner = c, c
	p.Steps = append(p.Steps, step)
}

// cellPass returns the pass of a change of cells that is due or under way, or "".
func (p *planner) cellPass() string {
	if p.cluster.Shutdown() != ytv1.ShutdownExceptMasters {
		return ""
	}
	// The second pass drops its own condition midway, so an update goes by its copies.
	for _, pass := range layout.CellPasses {
		if p.cluster.Status.State == ytv1.ClusterStateUpdating && meta.IsStatusConditionTrue(p.cluster.Status.UpdateStatus.Conditions, pass) {
			return pass
		}
	}
	return p.cluster.CellPass()
}

// planCells fits the masters to a change of cells: all restart in each pass, and a new cell has
// no pods before its turn.
func (p *planner) planCells() {
	primary := p.servers[p.cluster.Primary().Title()]
	// The masters' job must not wait for a cell that was given instances too late for this round.
	round := p.cluster
	round.Ytsaurus = round.DeepCopy()
	for i, cell := range p.cluster.Secondaries() {
		if !cell.Unregistered() {
			continue
		}
		s := p.servers[cell.Title()]
		known := config.Names(primary.applied.Config[masterConfig], cell) && ptr.Deref(s.applied.Workload.Replicas, 0) > 0
		s.unborn = !known || p.cluster.Status.UpdateStatus.State != update.CellsRegistration
		if !known {
			round.Spec.SecondaryMasters[i].InstanceCount = 0
			primary.Updates = component.MasterUpdates(round)
		}
	}
	for i, part := range p.components {
		if part.Kind.Type != ytv1.ComponentMaster {
			continue
		}
		s := p.servers[part.Title()]
		p.components[i].Updates = s.Updates
		if p.cellPass() != "" && part.Spec.InstanceCount > 0 {
			s.outdated = append(s.outdated, "cells or their roles")
		}
	}
}

// wholeCells keeps the masters out of an update that would take only some cells through a pass.
func (p *planner) wholeCells(admitted []layout.Group) ([]layout.Group, error) {
	left := p.groupsWhere(func(s *server) bool {
		return s.Kind.Type == ytv1.ComponentMaster && s.Spec.InstanceCount > 0 &&
			!slices.ContainsFunc(admitted, func(g layout.Group) bool { return g.Title() == s.Title() })
	})
	if p.cellPass() == "" || len(left) == 0 {
		return admitted, nil
	}
	return slices.DeleteFunc(slices.Clone(admitted), func(g layout.Group) bool { return g.Kind.Type == ytv1.ComponentMaster }), condition.Invalid("UpdateBlocked",
		"new master cells or roles need all masters to restart together, and spec.updatePlan does not allow %s; allow type Master, with no name or concurrency", summary(left))
}

// cellAction does the steps that lead from one pass to the next.
func (r *run) cellAction(step update.Step) verdict {
	if step.Action == update.RegisterMasterCells {
		if v := r.startNewCells(); !v.works() {
			return v
		}
	}
	if v := r.runJob(step); !v.works() {
		return v
	}
	switch step.Action {
	case update.OpenRegistration:
		r.work.Forget = append(r.work.Forget, layout.CellsPreparation)
		r.work.Conditions = append(r.work.Conditions, condition.True(layout.CellsRegistration, reasonRegistration, "new cells may register"))
	case update.RegisterMasterCells:
		r.work.Forget = append(r.work.Forget, layout.CellsRegistration)
		r.Update.MasterCellsMaintenance = slices.DeleteFunc(r.Update.MasterCellsMaintenance, func(listed ytv1.MasterCellMaintenance) bool {
			return slices.ContainsFunc(r.newCells(), func(s *server) bool { return s.Name == strconv.Itoa(listed.CellTag) })
		})
	case update.SettleMasterCells:
		r.work.Conditions = append(r.work.Conditions,
			condition.True(layout.CellsInitialized, layout.RolesAssignment, "the cells have their roles"),
			condition.True(layout.CellsCompletion, reasonRegistration, "the masters are to restart, to learn their roles"))
	case update.CompleteMasterCells:
		r.work.Forget = append(r.work.Forget, layout.CellsCompletion)
	}
	return done
}

// newCells returns the cells that register in this step.
func (r *run) newCells() []*server {
	var cells []*server
	for _, cell := range r.cluster.Joining() {
		if s := r.servers[cell.Title()]; !s.unborn {
			cells = append(cells, s)
		}
	}
	return cells
}

// startNewCells starts them as the first pass recorded them, so that they run what the old masters do.
func (r *run) startNewCells() verdict {
	var verdicts []verdict
	for _, g := range r.groupsWhere(func(s *server) bool { return s.ShutDown() && s.started && (len(s.pods) > 0 || s.liveReplicas() > 0) }) {
		r.hold(r.servers[g.Title()], 0)
		verdicts = append(verdicts, pending("%s: its pods must be gone first", g.Title()))
	}
	if len(verdicts) > 0 {
		return verdicts[0]
	}
	for _, s := range r.newCells() {
		r.hold(s, s.replicas())
		verdicts = append(verdicts, r.running(s))
	}
	return firstUndone(verdicts)
}
