package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/shared/owner"
)

// The kinds whose addresses are in every server's config. Others are declared with their components.
var (
	Master       = Kind{Type: ytv1.ComponentMaster, Name: "master", Short: "ms", Service: "masters", RPCPort: 9010, MonitoringPort: 10010}
	Discovery    = Kind{Type: ytv1.ComponentDiscovery, Name: "discovery", Short: "ds", Service: "discovery", RPCPort: 9020, MonitoringPort: 10020}
	MasterCache  = Kind{Type: ytv1.ComponentMasterCache, Name: "master-cache", Short: "msc", Service: "master-caches", RPCPort: 9018, MonitoringPort: 10018}
	CypressProxy = Kind{Type: ytv1.ComponentCypressProxy, Name: "cypress-proxy", Short: "cyp", Service: "cypress-proxies", RPCPort: 9031, MonitoringPort: 10031}
)

// DefaultDomain is the DNS domain of most Kubernetes clusters.
const DefaultDomain = "cluster.local"

// Cluster is a Ytsaurus, and the DNS domain that it runs in.
type Cluster struct {
	*ytv1.Ytsaurus
	Domain string
	// Owner and OwnerKind are set where objects belong to another resource: a remote group or a release.
	Owner     metav1.Object
	OwnerKind string
	// Remote is the name of a remote group's resource. It takes the cluster's place in names and selectors.
	Remote string
}

func (c Cluster) resource() string { return cmp.Or(c.Remote, c.Name) }

// Owners returns the owner references of the objects that are made for the cluster.
func (c Cluster) Owners() []metav1.OwnerReference {
	if c.Owner != nil {
		return owner.Reference(c.Owner, ytv1.GroupVersion.WithKind(c.OwnerKind))
	}
	return owner.Reference(c.Ytsaurus, ytv1.GroupVersion.WithKind("Ytsaurus"))
}

// Qualify adds the cluster's name to an object's, unless short names are in use.
func (c Cluster) Qualify(name string) string {
	if ptr.Deref(c.Spec.UseShortNames, true) {
		return name
	}
	return name + "-" + c.resource()
}

// Features returns the cluster's switches.
func (c Cluster) Features() ytv1.ClusterFeatures {
	return ptr.Deref(c.Spec.ClusterFeatures, ytv1.ClusterFeatures{})
}

// Group returns one of the cluster's groups.
func (c Cluster) Group(kind Kind, name string, spec *ytv1.InstanceSpec) Group {
	return Group{Cluster: c, Kind: kind, Name: name, Spec: spec}
}

// Discovery returns the discovery servers.
func (c Cluster) Discovery() Group { return c.Group(Discovery, "", &c.Spec.Discovery) }

// Primary returns the primary master cell.
func (c Cluster) Primary() Cell {
	return Cell{c.Group(Master, "", &c.Spec.PrimaryMasters.InstanceSpec), &c.Spec.PrimaryMasters}
}

// Secondaries returns every secondary cell, even one with no instances.
func (c Cluster) Secondaries() []Cell {
	var cells []Cell
	for i := range c.Spec.SecondaryMasters {
		spec := &c.Spec.SecondaryMasters[i]
		cells = append(cells, Cell{c.Group(Master, strconv.Itoa(spec.CellTag), &spec.InstanceSpec), spec})
	}
	return cells
}

// LiveSecondaries returns the secondary cells that have instances. No config names the others.
func (c Cluster) LiveSecondaries() []Cell {
	var cells []Cell
	for _, cell := range c.Secondaries() {
		if cell.Spec.InstanceCount > 0 {
			cells = append(cells, cell)
		}
	}
	return cells
}

// Cell is a group of masters.
type Cell struct {
	Group
	Masters *ytv1.MastersSpec
}

// ID is the cell's GUID. Masters' data is bound to it, so the formula never changes.
func (c Cell) ID() string {
	return fmt.Sprintf("65726e65-ad6b7562-%x-79747361", int64(c.Masters.CellTag)<<16|0x259)
}

// Unregistered reports whether the status lists the cell as one that the primary has yet to accept.
func (c Cell) Unregistered() bool {
	waiting := ytv1.MasterCellMaintenance{CellTag: c.Masters.CellTag, Unregistered: true}
	return slices.Contains(c.Cluster.Status.UpdateStatus.MasterCellsMaintenance, waiting)
}

// Peers are the addresses of the cell's masters.
func (c Cell) Peers() []string { return c.Addresses(c.Masters.HostAddresses...) }
