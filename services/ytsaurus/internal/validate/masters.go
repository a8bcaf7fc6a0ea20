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

func (f *Findings) masters(c layout.Cluster) {
	if c.Spec.PrimaryMasters.InstanceCount < 1 {
		f.add(field.Invalid(cellPath(0).Child("instanceCount"), 0, "the primary cell needs at least one master"))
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
		for _, needed := range []ytv1.LocationType{ytv1.LocationMasterChangelogs, ytv1.LocationMasterSnapshots} {
			if cell.Location(needed) == "" {
				f.add(field.Required(path.Child("locations"), fmt.Sprintf("add a location of type %s", needed)))
			}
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

// Change checks what may not change in a cluster that exists.
func Change(before, after *ytv1.Ytsaurus) Findings {
	var f Findings
	if ptr.Deref(before.Spec.UseShortNames, true) != ptr.Deref(after.Spec.UseShortNames, true) {
		f.add(field.Forbidden(specPath.Child("useShortNames"), "it names the masters' claims, so a change would lose their data; change it back"))
	}
	if admin := after.Spec.AdminCredentials; admin != nil && !ptr.Equal(admin, before.Spec.AdminCredentials) {
		f.warn(specPath.Child("adminCredentials"), "is read only while a cluster is first set up; later, make the user with the yt command")
	}

	exceptMasters := func(yt *ytv1.Ytsaurus) bool {
		return yt.Spec.ClusterMaintenance != nil && yt.Spec.ClusterMaintenance.Shutdown == ytv1.ShutdownExceptMasters
	}
	const cure = "this needs clusterMaintenance.shutdown: ExceptMasters, which is not supported yet; change it back"
	maintenance := exceptMasters(before) && exceptMasters(after)
	old := append([]ytv1.MastersSpec{before.Spec.PrimaryMasters}, before.Spec.SecondaryMasters...)
	cells := append([]ytv1.MastersSpec{after.Spec.PrimaryMasters}, after.Spec.SecondaryMasters...)
	for i := range max(len(old), len(cells)) {
		path := cellPath(i)
		switch {
		case i >= len(cells):
			if old[i].InstanceCount > 0 {
				f.add(field.Forbidden(path, "a cell with masters holds data and cannot be removed; put it back"))
			}
		case i >= len(old):
			if cells[i].InstanceCount > 0 {
				f.add(field.Invalid(path.Child("instanceCount"), cells[i].InstanceCount, "a cell joins an existing cluster with 0 instances"))
			}
		case cells[i].CellTag != old[i].CellTag:
			f.add(field.Invalid(path.Child("cellTag"), cells[i].CellTag, fmt.Sprintf("a cell's data is bound to its tag; change it back to %d", old[i].CellTag)))
		case maintenance:
		case cells[i].InstanceCount != old[i].InstanceCount:
			f.add(field.Invalid(path.Child("instanceCount"), cells[i].InstanceCount, cure))
		case (cells[i].Roles == nil) != (old[i].Roles == nil) || !sets.New(cells[i].Roles...).Equal(sets.New(old[i].Roles...)):
			f.add(field.Invalid(path.Child("roles"), cells[i].Roles, cure))
		}
	}
	return f
}
