package validate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

const maxCellTag = 0xf000

// cellPath is the path of the cell at that place among the primary and the secondaries.
func cellPath(i int) *field.Path {
	if i == 0 {
		return specPath.Child("primaryMasters")
	}
	return specPath.Child("secondaryMasters").Index(i - 1)
}

func cellsOf(spec *ytv1.YtsaurusSpec) []ytv1.MastersSpec {
	return append([]ytv1.MastersSpec{spec.PrimaryMasters}, spec.SecondaryMasters...)
}

func (f *Findings) masters(c layout.Cluster) {
	if c.Spec.PrimaryMasters.InstanceCount < 1 {
		f.add(field.Invalid(cellPath(0).Child("instanceCount"), 0, "the primary cell needs at least one master"))
	}
	if asked := c.Maintenance(); asked.AssignMasterCellsRoles && asked.Shutdown != ytv1.ShutdownExceptMasters {
		f.warn(maintenancePath.Child("assignMasterCellsRoles"), "has no effect unless shutdown is ExceptMasters")
	}
	tags, hosts := sets.New[int](), sets.New[string]()
	for i, cell := range append([]layout.Cell{c.Primary()}, c.Secondaries()...) {
		path, spec := cellPath(i), cell.Masters
		if spec.CellTag < 1 || spec.CellTag > maxCellTag || tags.Has(spec.CellTag) {
			f.add(field.Invalid(path.Child("cellTag"), spec.CellTag, fmt.Sprintf("give each cell its own tag, from 1 to %d", maxCellTag)))
		}
		tags.Insert(spec.CellTag)
		for j, host := range spec.HostAddresses {
			if hosts.Has(host) {
				f.add(field.Invalid(path.Child("hostAddresses").Index(j), host, "another master is on this host; give each its own"))
			}
			hosts.Insert(host)
		}
		if uploader := spec.HydraPersistenceUploader; uploader != nil && ptr.Deref(uploader.Image, "") == "" {
			f.add(field.Required(path.Child("hydraPersistenceUploader", "image"), "name the sidecar's image, or remove hydraPersistenceUploader"))
		}
		if slices.Contains(spec.Roles, ytv1.RoleChunkHost) && slices.Contains(spec.Roles, ytv1.RoleDedicatedChunkHost) {
			f.add(field.Invalid(path.Child("roles"), spec.Roles, "keep only one of chunk_host and dedicated_chunk_host"))
		}
		f.hosts(cell, path)
		if !c.Spec.EphemeralCluster {
			f.quorum(spec, path)
		}
	}
}

func (f *Findings) hosts(cell layout.Cell, path *field.Path) {
	hosts, at := cell.Masters.HostAddresses, path.Child("hostAddresses")
	if len(hosts) == 0 {
		if cell.Masters.HostAddressLabel != "" {
			f.warn(path.Child("hostAddressLabel"), "has no effect without hostAddresses")
		}
		return
	}
	if !*cell.Pod().HostNetwork {
		f.add(field.Invalid(at, hosts, "masters are reached at their hosts only with hostNetwork; set it"))
	}
	if len(hosts) != int(cell.Spec.InstanceCount) {
		f.add(field.Invalid(at, hosts, fmt.Sprintf("list one host for each of the %d instances", cell.Spec.InstanceCount)))
	}
	if a := cell.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		f.warn(at, "does not pin the masters, since the node affinity's own terms are alternatives to it")
	}
}

func (f *Findings) quorum(spec *ytv1.MastersSpec, path *field.Path) {
	count := spec.InstanceCount
	if ready := layout.MinReady(&spec.InstanceSpec, count); count > 0 && ready <= count/2 {
		f.add(field.Invalid(path.Child("minReadyInstanceCount"), ready,
			fmt.Sprintf("%d masters need %d for a quorum; raise it, or set spec.ephemeralCluster", count, count/2+1)))
	}
	if count > 1 && (spec.Affinity == nil || spec.Affinity.PodAntiAffinity == nil) {
		// Not a refusal: ytsaurus-k8s-operator's own demo manifest has three masters and none.
		f.warn(path.Child("affinity", "podAntiAffinity"), "is not set, so losing one node may lose the masters' quorum")
	}
}
