// Package remote runs groups of nodes and gateways that join a cluster which runs elsewhere.
// They are built like a cluster's own groups, but have no jobs and no update plan: a change rolls at once.
package remote

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// group is any of the four kinds.
type group struct {
	client.Object
	kind     string
	common   *ytv1.CommonSpec
	cluster  *corev1.LocalObjectReference
	status   *ytv1.RemoteStatus
	describe func(layout.Cluster) component.Component
	newList  func() client.ObjectList
}

// groupOf panics on another kind, which no input can cause.
func groupOf(object client.Object) group {
	switch o := object.(type) {
	case *ytv1.RemoteDataNodes:
		return group{
			Object: o, kind: "RemoteDataNodes", common: &o.Spec.CommonSpec, cluster: o.Spec.RemoteClusterSpec, status: &o.Status,
			describe: func(c layout.Cluster) component.Component {
				return component.DataNodes(c, "spec", &o.Spec.DataNodesSpec)
			},
			newList: func() client.ObjectList { return &ytv1.RemoteDataNodesList{} },
		}
	case *ytv1.RemoteExecNodes:
		return group{
			Object: o, kind: "RemoteExecNodes", common: &o.Spec.CommonSpec, cluster: o.Spec.RemoteClusterSpec, status: &o.Status,
			describe: func(c layout.Cluster) component.Component {
				return component.ExecNodes(c, "spec", &o.Spec.ExecNodesSpec)
			},
			newList: func() client.ObjectList { return &ytv1.RemoteExecNodesList{} },
		}
	case *ytv1.RemoteTabletNodes:
		return group{
			Object: o, kind: "RemoteTabletNodes", common: &o.Spec.CommonSpec, cluster: o.Spec.RemoteClusterSpec, status: &o.Status,
			describe: func(c layout.Cluster) component.Component {
				return component.TabletNodes(c, "spec", &o.Spec.TabletNodesSpec)
			},
			newList: func() client.ObjectList { return &ytv1.RemoteTabletNodesList{} },
		}
	case *ytv1.OffshoreDataGateways:
		return group{
			Object: o, kind: "OffshoreDataGateways", common: &o.Spec.CommonSpec, cluster: o.Spec.RemoteClusterSpec, status: &o.Status,
			describe: func(c layout.Cluster) component.Component { return component.Gateways(c, "spec", &o.Spec.InstanceSpec) },
			newList:  func() client.ObjectList { return &ytv1.OffshoreDataGatewaysList{} },
		}
	}
	panic(fmt.Sprintf("a %T is no remote group", object))
}

// Inputs returns the names of the RemoteYtsaurus and of the overrides that a group refers to. Either may be "".
func Inputs(object client.Object) (cluster, overrides string) {
	g := groupOf(object)
	none := corev1.LocalObjectReference{}
	return ptr.Deref(g.cluster, none).Name, ptr.Deref(g.common.ConfigOverrides, none).Name
}

// component describes the group as part of a cluster that has only what the RemoteYtsaurus tells.
func (g group) component(remote *ytv1.RemoteYtsaurus, domain string) component.Component {
	cell := func(cell ytv1.MasterCell) ytv1.MastersSpec {
		return ytv1.MastersSpec{MasterCell: cell, InstanceSpec: ytv1.InstanceSpec{InstanceCount: int32(len(cell.HostAddresses))}}
	}
	spec := remote.Spec
	yt := &ytv1.Ytsaurus{
		ObjectMeta: metav1.ObjectMeta{Name: remote.Name, Namespace: g.GetNamespace(), Generation: g.GetGeneration()},
		Spec: ytv1.YtsaurusSpec{
			CommonSpec:     *g.common,
			PrimaryMasters: cell(ptr.Deref(spec.PrimaryMaster, ytv1.MasterCell{CellTag: spec.CellTag, HostAddresses: spec.HostAddresses})),
			MasterCaches:   &ytv1.MasterCachesSpec{},
		},
	}
	yt.Spec.MasterCaches.HostAddresses = ptr.Deref(spec.MasterCaches, ytv1.RemoteMasterCaches{HostAddresses: spec.HostAddressesMasterCaches}).HostAddresses
	for _, secondary := range spec.SecondaryMasters {
		yt.Spec.SecondaryMasters = append(yt.Spec.SecondaryMasters, cell(secondary))
	}
	return g.describe(layout.Cluster{Ytsaurus: yt, Domain: domain, Owner: g.Object, OwnerKind: g.kind, Remote: g.GetName()})
}
