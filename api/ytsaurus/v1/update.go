package v1

// ComponentType is a kind of server or task in a cluster.
type ComponentType string

// The values of ComponentType.
const (
	ComponentBundleController     ComponentType = "BundleController"
	ComponentControllerAgent      ComponentType = "ControllerAgent"
	ComponentCypressProxy         ComponentType = "CypressProxy"
	ComponentDataNode             ComponentType = "DataNode"
	ComponentDiscovery            ComponentType = "Discovery"
	ComponentExecNode             ComponentType = "ExecNode"
	ComponentHTTPProxy            ComponentType = "HttpProxy"
	ComponentImageHeater          ComponentType = "ImageHeater"
	ComponentKafkaProxy           ComponentType = "KafkaProxy"
	ComponentMaster               ComponentType = "Master"
	ComponentMasterCache          ComponentType = "MasterCache"
	ComponentOffshoreDataGateway  ComponentType = "OffshoreDataGateway"
	ComponentQueryTracker         ComponentType = "QueryTracker"
	ComponentQueueAgent           ComponentType = "QueueAgent"
	ComponentRPCProxy             ComponentType = "RpcProxy"
	ComponentScheduler            ComponentType = "Scheduler"
	ComponentStrawberryController ComponentType = "StrawberryController"
	ComponentTabletBalancer       ComponentType = "TabletBalancer"
	ComponentTabletNode           ComponentType = "TabletNode"
	ComponentTCPProxy             ComponentType = "TcpProxy"
	ComponentTimbertruck          ComponentType = "Timbertruck"
	ComponentUI                   ComponentType = "UI"
	ComponentYQLAgent             ComponentType = "YqlAgent"
	ComponentYtsaurusClient       ComponentType = "YtsaurusClient"
)

// Component names one group of a type, or all of them.
type Component struct {
	// Type is the component's type.
	Type ComponentType `json:"type,omitempty"`
	// Name is a node group's name, a proxy's role or a cell's tag. Empty means every group.
	Name string `json:"name,omitempty"`
}

// ComponentClass is a set of component types.
//
// +kubebuilder:validation:Enum="";Nothing;Stateless;Everything
type ComponentClass string

// The values of ComponentClass.
const (
	ClassNothing    ComponentClass = "Nothing"
	ClassStateless  ComponentClass = "Stateless"
	ClassEverything ComponentClass = "Everything"
)

// UpdatePlanEntry allows updates of a class or of a component.
type UpdatePlanEntry struct {
	// Class picks many types at once.
	Class ComponentClass `json:"class,omitempty"`
	// Component picks one type or group.
	Component Component `json:"component,omitzero"`
	// Concurrency caps how many groups one update takes through this entry.
	// +kubebuilder:validation:Minimum=0
	Concurrency *int32 `json:"concurrency,omitempty"`
	// Strategy says how pods are replaced; by default, all at once.
	Strategy *UpdateStrategy `json:"strategy,omitempty"`
}

// UpdateStrategy says how a group's pods are replaced.
type UpdateStrategy struct {
	// RunPreChecks set to false skips the group's health checks.
	RunPreChecks *bool `json:"runPreChecks,omitempty"`
	// RollingUpdate replaces a few pods at a time.
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
	// OnDelete waits for a person to delete each pod.
	OnDelete *OnDelete `json:"onDelete,omitempty"`
}

// RollingUpdate selects the rolling strategy.
type RollingUpdate struct{}

// OnDelete selects the on-delete strategy.
type OnDelete struct{}

// Shutdown is the part of a cluster that maintenance stops.
//
// +kubebuilder:validation:Enum=Compute;Everything;ExceptMasters;Tablets
type Shutdown string

// The values of Shutdown.
const (
	ShutdownCompute       Shutdown = "Compute"
	ShutdownEverything    Shutdown = "Everything"
	ShutdownExceptMasters Shutdown = "ExceptMasters"
	ShutdownTablets       Shutdown = "Tablets"
)

// ClusterMaintenance stops part of a cluster.
type ClusterMaintenance struct {
	// Shutdown picks what to stop.
	// +required
	Shutdown Shutdown `json:"shutdown"`
	// AssignMasterCellsRoles applies changed roles to live master cells.
	AssignMasterCellsRoles bool `json:"assignMasterCellsRoles,omitempty"`
}
