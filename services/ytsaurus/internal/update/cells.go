package update

import ytv1 "quintet.dev/api/ytsaurus/v1"

// The states that only the flow under maintenance has.
const (
	CellsPreparation   ytv1.UpdateState = "WaitingForMasterCellsPreparation"
	CellsRegistration  ytv1.UpdateState = "WaitingForMasterCellsRegistration"
	CellsEnterReadOnly ytv1.UpdateState = "WaitingForMasterCellsEnterReadOnly"
	CellsExitReadOnly  ytv1.UpdateState = "WaitingForMasterCellsExitReadOnly"
	CellsAcception     ytv1.UpdateState = "WaitingForMasterCellsAcception"
	CellsSettlement    ytv1.UpdateState = "WaitingForMasterCellsSettlement"
	CellsCompletion    ytv1.UpdateState = "WaitingForMasterCellsCompletion"
)

// The actions that lead a change of master cells from one of its three updates to the next.
const (
	RegisterMasterCells Action = "RegisterMasterCells"
	OpenRegistration    Action = "OpenRegistration"
	SettleMasterCells   Action = "SettleMasterCells"
	CompleteMasterCells Action = "CompleteMasterCells"
)

var (
	ifPreparation  = Rule{"first pass", func(f Facts) bool { return f.Has(master) && f.Preparation }}
	ifRegistration = Rule{"second pass", func(f Facts) bool { return f.Has(master) && f.Registration }}
	ifCompletion   = Rule{"third pass", func(f Facts) bool { return f.Has(master) && f.Completion }}
)

// Maintenance is the flow under a shutdown of all except masters. No proxy runs, so its steps are jobs.
//
// New cells or roles take three such updates. The first tells the old masters of the new cells. The
// second starts those, and assigns roles once all have restarted from a common snapshot. The third
// restarts them again, since masters cache their roles.
var Maintenance = Table{
	{State: CellsPreparation, When: ifPreparation, Does: "turning chunk refresh off", Action: RunJob, Job: master, Checkpoint: true},
	{State: CellsRegistration, When: ifRegistration, Does: "starting the new master cells", Action: RegisterMasterCells, Job: master, Checkpoint: true},
	{State: CellsEnterReadOnly, When: ifMasters, Does: "building read-only snapshots", Action: RunJob, Job: master, Undo: CellsExitReadOnly, Checkpoint: true},
	{State: PodsRemoval, Does: "stopping the old pods", Action: ReplacePods, Checkpoint: true},
	{State: PodsCreation, Does: "giving the stopped groups their new spec", Action: StartOthers},
	{State: MasterReady, Does: "starting the masters", Action: StartMasters, Checkpoint: true},
	{State: CellsExitReadOnly, When: ifMasters, Does: "leaving read-only", Action: LeaveReadOnly, Job: master, Checkpoint: true},
	{State: CellsAcception, When: ifPreparation, Does: "opening the registration of cells", Action: OpenRegistration},
	{State: CellsSettlement, When: ifRegistration, Does: "assigning roles to the cells", Action: SettleMasterCells, Job: master},
	{State: CellsCompletion, When: ifCompletion, Does: "turning chunk refresh on", Action: CompleteMasterCells, Job: master},
}
