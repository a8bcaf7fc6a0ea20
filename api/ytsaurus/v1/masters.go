package v1

// MasterCell identifies a master cell.
type MasterCell struct {
	// CellTag is the cell's number, which never changes.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=61440
	CellTag int `json:"cellTag"`
	// HostAddresses are the hosts that its masters run on.
	// +listType=set
	HostAddresses []string `json:"hostAddresses,omitempty"`
}

// MasterCellRole is a duty of a master cell.
//
// +kubebuilder:validation:Pattern=`^[a-z_]+$`
type MasterCellRole string

// The values of MasterCellRole.
const (
	RoleCypressNodeHost        MasterCellRole = "cypress_node_host"
	RoleTransactionCoordinator MasterCellRole = "transaction_coordinator"
	RoleChunkHost              MasterCellRole = "chunk_host"
	RoleDedicatedChunkHost     MasterCellRole = "dedicated_chunk_host"
)

// MastersSpec describes one master cell.
type MastersSpec struct {
	InstanceSpec `json:",inline"`

	MasterCell `json:",inline"`

	// HostAddressLabel is the node label that hostAddresses match; by default, the host name.
	HostAddressLabel string `json:"hostAddressLabel,omitempty"`
	// Roles replace the cell's default duties. An empty list means none.
	// +listType=set
	Roles []MasterCellRole `json:"roles,omitzero"`
	// MaxSnapshotCountToKeep is 10 unless set.
	MaxSnapshotCountToKeep *int `json:"maxSnapshotCountToKeep,omitempty"`
	// MaxChangelogCountToKeep is 10 unless set.
	MaxChangelogCountToKeep *int `json:"maxChangelogCountToKeep,omitempty"`
	// Sidecars are further containers, each as YAML.
	Sidecars []string `json:"sidecars,omitempty"`
	// HydraPersistenceUploader copies snapshots and changelogs into the cluster.
	HydraPersistenceUploader *HydraPersistenceUploader `json:"hydraPersistenceUploader,omitempty"`
	// Timbertruck delivers this cell's structured logs.
	Timbertruck *Timbertruck `json:"timbertruck,omitempty"`
}

// HydraPersistenceUploader is the sidecar that uploads snapshots and changelogs.
type HydraPersistenceUploader struct {
	// Image is the sidecar's image.
	Image *string `json:"image,omitempty"`
}

// MasterCachesSpec describes the master caches.
type MasterCachesSpec struct {
	InstanceSpec `json:",inline"`

	// HostAddresses are the hosts that the caches run on.
	// +listType=set
	HostAddresses []string `json:"hostAddresses,omitempty"`
	// HostAddressesLabel is the node label that hostAddresses match.
	HostAddressesLabel string `json:"hostAddressesLabel,omitempty"`
	// CellTagMasterCaches has no effect.
	CellTagMasterCaches int `json:"cellTagMasterCaches,omitempty"`
	// HostAddressesMasterCaches is the former name of hostAddresses.
	HostAddressesMasterCaches []string `json:"hostAddressesMasterCaches,omitempty"`
}
