package config

import (
	"strconv"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// Master is a master's config.
type Master struct {
	Server
	BusClient        *bus         `yson:"bus_client,omitempty"`
	Snapshots        store        `yson:"snapshots"`
	Changelogs       store        `yson:"changelogs"`
	UseNewHydra      bool         `yson:"use_new_hydra"`
	HydraManager     hydraManager `yson:"hydra_manager"`
	CypressManager   replication  `yson:"cypress_manager"`
	PrimaryMaster    masterCell   `yson:"primary_master"`
	SecondaryMasters []masterCell `yson:"secondary_masters"`
	DiscoveryServer  *addressList `yson:"discovery_server,omitempty"`
}

type store struct {
	Path     string    `yson:"path"`
	IOEngine *ioEngine `yson:"io_engine,omitempty"`
}

type ioEngine struct {
	EnableSync bool `yson:"enable_sync"`
}

type hydraManager struct {
	MaxChangelogs int `yson:"max_changelog_count_to_keep"`
	MaxSnapshots  int `yson:"max_snapshot_count_to_keep"`
}

type replication struct {
	Tables      int `yson:"default_table_replication_factor"`
	Files       int `yson:"default_file_replication_factor"`
	Journals    int `yson:"default_journal_replication_factor"`
	ReadQuorum  int `yson:"default_journal_read_quorum"`
	WriteQuorum int `yson:"default_journal_write_quorum"`
}

// NewMaster returns the config of a cell's masters.
func NewMaster(cell layout.Cell) Master {
	server := NewServer(cell.Group)
	// A new cell cannot register unless the masters know of it. Nobody else may, until it has.
	for _, waiting := range secondaries(cell.Cluster, false) {
		server.ClusterConnection.SecondaryMasters = append(server.ClusterConnection.SecondaryMasters, newMasterCell(waiting))
	}
	connection := server.ClusterConnection
	m := Master{
		Server:           server,
		BusClient:        connection.BusClient,
		Snapshots:        store{Path: cell.Location(ytv1.LocationMasterSnapshots)},
		Changelogs:       store{Path: cell.Location(ytv1.LocationMasterChangelogs)},
		UseNewHydra:      true,
		HydraManager:     hydraManager{ptr.Deref(cell.Masters.MaxChangelogCountToKeep, 10), ptr.Deref(cell.Masters.MaxSnapshotCountToKeep, 10)},
		CypressManager:   newReplication(dataNodeCount(cell.Cluster)),
		PrimaryMaster:    connection.PrimaryMaster,
		SecondaryMasters: connection.SecondaryMasters,
	}
	if cell.Cluster.Spec.EphemeralCluster {
		m.Changelogs.IOEngine = &ioEngine{EnableSync: false}
	}
	if len(connection.Discovery.Addresses) > 0 {
		m.DiscoveryServer = &connection.Discovery
	}
	// A master finds itself among its peers by name, and on the host's network it would use the node's.
	if *cell.Pod().HostNetwork && len(cell.Masters.HostAddresses) == 0 {
		m.AddressResolver.LocalhostNameOverride = cell.Host("{K8S_POD_NAME}")
	}
	return m
}

func dataNodeCount(c layout.Cluster) int {
	nodes := 0
	for _, group := range c.Spec.DataNodes {
		nodes += int(group.InstanceCount)
	}
	return nodes
}

// newReplication asks for no more copies than there are nodes to hold them.
func newReplication(nodes int) replication {
	switch {
	case nodes <= 1:
		return replication{1, 1, 1, 1, 1}
	case nodes == 2:
		return replication{2, 2, 2, 2, 2}
	case nodes <= 4:
		return replication{3, 3, 3, 2, 2}
	}
	return replication{3, 3, 5, 3, 3}
}

// CellDescriptor holds a master cell's duties.
type CellDescriptor struct {
	Roles []ytv1.MasterCellRole `yson:"roles"`
}

// CellDescriptors returns the roles to assign, by cell tag. A primary cell that lists
// none is left out, and keeps the server's own defaults.
func CellDescriptors(c layout.Cluster) map[string]CellDescriptor {
	descriptors := map[string]CellDescriptor{}
	if primary := c.Spec.PrimaryMasters; primary.Roles != nil {
		descriptors[strconv.Itoa(primary.CellTag)] = CellDescriptor{primary.Roles}
	}
	for _, cell := range secondaries(c, true) {
		roles := cell.Masters.Roles
		if roles == nil {
			roles = []ytv1.MasterCellRole{ytv1.RoleCypressNodeHost, ytv1.RoleChunkHost}
		}
		descriptors[cell.Name] = CellDescriptor{roles}
	}
	return descriptors
}
