package resource

// The states of a node group, as EKS names them.
const (
	NodegroupCreating     = "CREATING"
	NodegroupActive       = "ACTIVE"
	NodegroupUpdating     = "UPDATING"
	NodegroupDegraded     = "DEGRADED"
	NodegroupDeleting     = "DELETING"
	NodegroupCreateFailed = "CREATE_FAILED"
	NodegroupDeleteFailed = "DELETE_FAILED"
)

// NodegroupKey names a node group within a region.
type NodegroupKey struct{ Cluster, Name string }

// NodegroupBase is what only the creation of a node group sets.
type NodegroupBase struct {
	Subnets      []string      `json:"subnets"`
	CapacityType string        `json:"capacityType,omitempty"`
	AMIType      string        `json:"amiType,omitempty"`
	InstanceType string        `json:"instanceType,omitempty"`
	DiskSize     *int32        `json:"diskSize,omitempty"`
	RemoteAccess *RemoteAccess `json:"remoteAccess,omitempty"`
}

// RemoteAccess with no sources lets any address connect.
type RemoteAccess struct {
	SSHKeyName string   `json:"sshKeyName"`
	Sources    []string `json:"sourceSecurityGroups,omitempty"`
}

// NodegroupConfig is what changes without replacing a node.
type NodegroupConfig struct {
	Scaling     Scaling           `json:"scaling"`
	Labels      map[string]string `json:"labels,omitempty"`
	Taints      []NodegroupTaint  `json:"taints,omitempty"`
	Unavailable Unavailable       `json:"updateConfig"`
	Repair      bool              `json:"nodeRepair,omitempty"`
}

type Scaling struct {
	Min     int32 `json:"minSize"`
	Max     int32 `json:"maxSize"`
	Desired int32 `json:"desiredSize"`
}

type NodegroupTaint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// Unavailable is how many nodes an update takes away at once. One field is set.
type Unavailable struct {
	Nodes   int32 `json:"maxUnavailable,omitempty"`
	Percent int32 `json:"maxUnavailablePercentage,omitempty"`
}

// NodegroupVersion is what a node group's nodes run. A request has either the template
// or the other two: a template has an image, beside which EKS refuses them.
type NodegroupVersion struct {
	Kubernetes      string `json:"version,omitempty"`
	Release         string `json:"releaseVersion,omitempty"`
	TemplateID      string `json:"launchTemplateID,omitempty"`
	TemplateVersion int64  `json:"launchTemplateVersion,omitempty"`
}

// Nodegroup is a node group as EKS has it.
type Nodegroup struct {
	NodegroupBase
	NodegroupConfig

	ARN, Status string
	RoleARN     string
	Runs        NodegroupVersion
	Tags        map[string]string
	// Groups are the names of its Auto Scaling groups.
	Groups []string
	// Issues are the faults that EKS sees in its health.
	Issues []string
}

// NodegroupChange is one update of a [NodegroupConfig]. What is nil stays.
type NodegroupChange struct {
	Scaling *Scaling
	// KeepDesired leaves Scaling.Desired unsent, so as not to overrule an autoscaler.
	KeepDesired             bool
	Labels                  TagChange
	SetTaints, RemoveTaints []NodegroupTaint
	Unavailable             *Unavailable
	Repair                  *bool
}

// The states of an update of a node group, but for the two in which it has failed.
const (
	UpdateInProgress = "InProgress"
	UpdateSuccessful = "Successful"
)

// NodegroupUpdate is an update as EKS has it.
type NodegroupUpdate struct {
	Status string
	Errors []string
}
