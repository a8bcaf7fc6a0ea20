package component

import (
	"fmt"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

func node(g layout.Group, field, text string) Component {
	return Component{Group: g, Field: field, After: []string{g.Cluster.Primary().Title()}, Server: &Server{Config: text, Binary: "ytserver-node"}}
}

// DataNodes describes a group of data nodes, local or remote.
func DataNodes(c layout.Cluster, field string, spec *ytv1.DataNodesSpec) Component {
	g := c.Group(layout.DataNode, spec.Name, &spec.InstanceSpec)
	return node(g, field, yson.Marshal(config.NewDataNode(g, spec.NodeGroup)))
}

// TabletNodes describes a group of tablet nodes, local or remote.
func TabletNodes(c layout.Cluster, field string, spec *ytv1.TabletNodesSpec) Component {
	g := c.Group(layout.TabletNode, spec.Name, &spec.InstanceSpec)
	return node(g, field, yson.Marshal(config.NewTabletNode(g, spec.NodeGroup)))
}

// Gateways describes a group of offshore data gateways, which is always remote.
func Gateways(c layout.Cluster, field string, spec *ytv1.InstanceSpec) Component {
	g := c.Group(layout.Gateway, "", spec)
	return Component{Group: g, Field: field, Server: &Server{Config: yson.Marshal(config.NewPeer(g)), Stateless: true}}
}

func nodeGroups[S any](c layout.Cluster, field string, specs []S, describe func(layout.Cluster, string, *S) Component) []Component {
	var all []Component
	for i := range specs {
		all = append(all, describe(c, fmt.Sprintf("%s[%d]", field, i), &specs[i]))
	}
	return all
}

func dataNodes(c layout.Cluster) []Component {
	return nodeGroups(c, "spec.dataNodes", c.Spec.DataNodes, DataNodes)
}

func execNodes(c layout.Cluster) []Component {
	return nodeGroups(c, "spec.execNodes", c.Spec.ExecNodes, ExecNodes)
}

func tabletNodes(c layout.Cluster) []Component {
	all := nodeGroups(c, "spec.tabletNodes", c.Spec.TabletNodes, TabletNodes)
	if len(all) > 0 {
		stores := 0
		for _, group := range c.Spec.DataNodes {
			stores += int(group.InstanceCount)
		}
		all[0].Then = []Task{Setup{Condition: "bundlesTabletNodeInitCompleted", Calls: cypress.Bundles(c.Spec.Bootstrap, stores)}}
	}
	return all
}
