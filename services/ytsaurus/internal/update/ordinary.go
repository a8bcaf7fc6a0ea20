package update

import ytv1 "quintet.dev/api/ytsaurus/v1"

// The states of the ordinary flow, as ytsaurus-k8s-operator names them.
const (
	None                     ytv1.UpdateState = "None"
	ImageHeater              ytv1.UpdateState = "WaitingForImageHeater"
	PossibilityCheck         ytv1.UpdateState = "PossibilityCheck"
	ImpossibleToStart        ytv1.UpdateState = "ImpossibleToStart"
	SafeModeEnabled          ytv1.UpdateState = "WaitingForSafeModeEnabled"
	TabletCellsSaving        ytv1.UpdateState = "WaitingForTabletCellsSaving"
	TabletCellsRemovingStart ytv1.UpdateState = "WaitingForTabletCellsRemovingStart"
	TabletCellsRemoved       ytv1.UpdateState = "WaitingForTabletCellsRemoved"
	ImaginaryChunksAbsence   ytv1.UpdateState = "WaitingForImaginaryChunksAbsence"
	Snapshots                ytv1.UpdateState = "WaitingForSnapshots"
	PodsRemoval              ytv1.UpdateState = "WaitingForPodsRemoval"
	MasterReady              ytv1.UpdateState = "WaitingForMasterReady"
	MasterExitReadOnly       ytv1.UpdateState = "WaitingForMasterExitReadOnly"
	PodsCreation             ytv1.UpdateState = "WaitingForPodsCreation"
	SidecarsInitialize       ytv1.UpdateState = "WaitingForSidecarsInitialize"
	CypressPatch             ytv1.UpdateState = "WaitingForCypressPatch"
	TabletCellsRecovery      ytv1.UpdateState = "WaitingForTabletCellsRecovery"
	OpArchiveUpdate          ytv1.UpdateState = "WaitingForOpArchiveUpdate"
	QTStatePrepare           ytv1.UpdateState = "WaitingForQTStateUpdatingPrepare"
	QTStateUpdate            ytv1.UpdateState = "WaitingForQTStateUpdate"
	YQLAgentUpdate           ytv1.UpdateState = "WaitingForYqlaUpdate"
	QAStatePrepare           ytv1.UpdateState = "WaitingForQAStateUpdatingPrepare"
	QAStateUpdate            ytv1.UpdateState = "WaitingForQAStateUpdate"
	SafeModeDisabled         ytv1.UpdateState = "WaitingForSafeModeDisabled"
	TimbertruckPrepared      ytv1.UpdateState = "WaitingForTimbertruckPrepared"
)

// The actions of the ordinary flow.
const (
	HeatImages      Action = "HeatImages"
	CheckHealth     Action = "CheckHealth"
	EnterSafeMode   Action = "EnterSafeMode"
	SaveCells       Action = "SaveCells"
	RemoveCells     Action = "RemoveCells"
	AwaitNoCells    Action = "AwaitNoCells"
	MakeChunksReal  Action = "MakeChunksReal"
	RunJob          Action = "RunJob"
	ReplacePods     Action = "ReplacePods"
	StartMasters    Action = "StartMasters"
	LeaveReadOnly   Action = "LeaveReadOnly"
	StartOthers     Action = "StartOthers"
	ApplyPatches    Action = "ApplyPatches"
	RecoverCells    Action = "RecoverCells"
	ForgetTasks     Action = "ForgetTasks"
	RunTasks        Action = "RunTasks"
	RestoreSafeMode Action = "RestoreSafeMode"
)

// KeepCellsAnnotation, set to "true" on a Ytsaurus, has updates restart tablet nodes without removing their cells.
const KeepCellsAnnotation = "quintet.dev/keep-tablet-cells"

const (
	master  = ytv1.ComponentMaster
	data    = ytv1.ComponentDataNode
	tablets = ytv1.ComponentTabletNode
)

var (
	ifHeating = Rule{"heating is on", func(f Facts) bool { return f.Heating }}
	ifMasters = Rule{"masters", func(f Facts) bool { return f.Has(master) }}
	ifCold    = Rule{"masters stop", func(f Facts) bool { return f.ColdMasters }}
	ifState   = Rule{"masters, data or tablet nodes", func(f Facts) bool { return f.Has(master, data, tablets) && f.Shutdown != ytv1.ShutdownEverything }}
	ifChunks  = Rule{"masters or data nodes", func(f Facts) bool { return f.Has(master, data) && f.Shutdown != ytv1.ShutdownEverything }}
	ifCells   = Rule{"tablet nodes stop", func(f Facts) bool {
		return f.ColdTablets && !f.KeepCells && f.Shutdown != ytv1.ShutdownTablets && f.Shutdown != ytv1.ShutdownEverything
	}}
	ifServing = Rule{Holds: func(f Facts) bool { return f.Shutdown != ytv1.ShutdownEverything }}
	ifLogs    = Rule{Holds: func(f Facts) bool { return ifServing.Holds(f) && f.Shutdown != ytv1.ShutdownTablets }}
	ifArchive = Rule{"schedulers", func(f Facts) bool { return f.Archive && f.Has(ytv1.ComponentScheduler) && f.Shutdown == "" }}
	ifQT      = migrating("query trackers", ytv1.ComponentQueryTracker)
	ifYQL     = migrating("YQL agents", ytv1.ComponentYQLAgent)
	ifQA      = migrating("queue agents", ytv1.ComponentQueueAgent)
)

// migrating is for the steps that bring a server's state to its new version. Those that
// a shutdown skips are made up once it is lifted.
func migrating(text string, componentType ytv1.ComponentType) Rule {
	return Rule{text, func(f Facts) bool { return f.Has(componentType) && f.Shutdown == "" }}
}

// Ordinary is the flow of every update but those under a shutdown of all except masters.
var Ordinary = Table{
	{State: ImageHeater, When: ifHeating, Does: "pulling the new images", Action: HeatImages},
	{State: PossibilityCheck, When: ifState, Does: "checking the cluster's health", Action: CheckHealth},
	{State: SafeModeEnabled, When: ifCold, Does: "turning safe mode on", Action: EnterSafeMode, Exit: "SafeModeEnabled", Undo: SafeModeDisabled, Checkpoint: true},
	{State: TabletCellsSaving, When: ifCells, Does: "saving the counts of tablet cells", Action: SaveCells, Exit: "TabletCellsSaved"},
	{State: TabletCellsRemovingStart, When: ifCells, Does: "removing the tablet cells", Action: RemoveCells, Exit: "TabletCellsRemovingStarted", Undo: TabletCellsRecovery, Checkpoint: true},
	{State: TabletCellsRemoved, When: ifCells, Does: "waiting for the tablet cells to go", Action: AwaitNoCells, Exit: "TabletCellsRemoved"},
	{State: ImaginaryChunksAbsence, When: ifChunks, Does: "looking for imaginary chunk locations", Action: MakeChunksReal, Exit: "DataNodesWithImaginaryChunksAbsent", Undo: PodsCreation},
	// The original spells the condition so.
	{State: Snapshots, When: ifCold, Does: "building read-only snapshots", Action: RunJob, Job: master, Exit: "SnaphotsSaved", Undo: MasterExitReadOnly},
	{State: PodsRemoval, Does: "stopping or rolling the old pods", Action: ReplacePods, Checkpoint: true},
	{State: MasterReady, When: ifMasters, Does: "starting the masters", Action: StartMasters, Checkpoint: true},
	{State: MasterExitReadOnly, When: ifCold, Does: "leaving read-only", Action: LeaveReadOnly, Job: master, Checkpoint: true},
	{State: PodsCreation, Does: "starting the other pods", Action: StartOthers},
	{State: SidecarsInitialize, When: ifMasters, Does: "preparing the masters' sidecars", Action: RunJob, Job: master},
	{State: CypressPatch, When: ifServing, Does: "applying the Cypress patches", Action: ApplyPatches, Exit: "CypressPatchApplied"},
	{State: TabletCellsRecovery, When: ifCells, Does: "making the tablet cells again", Action: RecoverCells, Exit: "TabletCellsRecovered", Checkpoint: true},
	{State: OpArchiveUpdate, When: ifArchive, Does: "updating the operations archive", Action: RunJob, Job: ytv1.ComponentScheduler},
	{State: QTStatePrepare, When: ifQT, Does: "resetting the query tracker's job", Action: ForgetTasks, Job: ytv1.ComponentQueryTracker, Exit: "QTStatePreparedForUpdating"},
	{State: QTStateUpdate, When: ifQT, Does: "updating the query tracker's state", Action: RunTasks, Job: ytv1.ComponentQueryTracker, Exit: "QTStateUpdated"},
	{State: YQLAgentUpdate, When: ifYQL, Does: "updating the YQL agent's environment", Action: RunJob, Job: ytv1.ComponentYQLAgent},
	{State: QAStatePrepare, When: ifQA, Does: "resetting the queue agent's job", Action: ForgetTasks, Job: ytv1.ComponentQueueAgent, Exit: "QAStatePreparedForUpdating"},
	{State: QAStateUpdate, When: ifQA, Does: "updating the queue agent's state", Action: RunTasks, Job: ytv1.ComponentQueueAgent, Exit: "QAStateUpdated"},
	{State: SafeModeDisabled, When: ifCold, Does: "putting safe mode back as it was", Action: RestoreSafeMode, Exit: "SafeModeDisabled"},
	{State: TimbertruckPrepared, When: ifLogs, Does: "preparing the queues for logs", Action: RunTasks, Job: ytv1.ComponentTimbertruck, Exit: "TimbertruckPrepared"},
}
