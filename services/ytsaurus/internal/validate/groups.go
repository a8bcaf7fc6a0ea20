package validate

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// group is a group of servers as a spec has it. The rules work on these and not on
// components, which are described only for a spec that has passed.
type group struct {
	kind ytv1.ComponentType
	path *field.Path
	spec *ytv1.InstanceSpec
	// name tells it from others of its kind, and is in the field nameField.
	name, nameField string
	// initContainers and sidecars are YAML.
	initContainers, sidecars []string
	// timbertruck is the group's own log sidecar.
	timbertruck *ytv1.Timbertruck
}

func (g group) is(other group) bool { return g.kind == other.kind && g.name == other.name }

// lenient reports whether ytsaurus-k8s-operator checks no more than the group's loggers.
// Such manifests apply today, so their other faults get warnings.
func (g group) lenient() bool {
	return slices.Contains([]ytv1.ComponentType{
		ytv1.ComponentMasterCache, ytv1.ComponentKafkaProxy, ytv1.ComponentCypressProxy, ytv1.ComponentBundleController, ytv1.ComponentTabletBalancer,
	}, g.kind)
}

func (g group) has(location ytv1.LocationType) bool {
	return layout.Group{Spec: g.spec}.Location(location) != ""
}

func nodeGroup(kind ytv1.ComponentType, path *field.Path, spec *ytv1.InstanceSpec, node ytv1.NodeGroup) group {
	return group{kind: kind, path: path, spec: spec, name: cmp.Or(node.Name, layout.DefaultGroup), nameField: "name"}
}

func execGroup(path *field.Path, spec *ytv1.ExecNodesSpec) group {
	g := nodeGroup(ytv1.ComponentExecNode, path, &spec.InstanceSpec, spec.NodeGroup)
	g.initContainers, g.sidecars = spec.InitContainers, spec.Sidecars
	return g
}

func groupsOf(spec *ytv1.YtsaurusSpec) []group {
	var groups []group
	for i, cell := range cellsOf(spec) {
		g := group{kind: ytv1.ComponentMaster, path: cellPath(i), spec: &cell.InstanceSpec, sidecars: cell.Sidecars, timbertruck: cell.Timbertruck}
		g.name = strconv.Itoa(cell.CellTag)
		groups = append(groups, g)
	}

	proxy := func(kind ytv1.ComponentType, list string, i int, role string, spec *ytv1.InstanceSpec) {
		groups = append(groups, group{kind: kind, path: specPath.Child(list).Index(i), spec: spec, name: cmp.Or(role, layout.DefaultGroup), nameField: "role"})
	}
	for i, p := range spec.HTTPProxies {
		proxy(ytv1.ComponentHTTPProxy, "httpProxies", i, p.Role, &p.InstanceSpec)
	}
	for i, p := range spec.RPCProxies {
		proxy(ytv1.ComponentRPCProxy, "rpcProxies", i, p.Role, &p.InstanceSpec)
	}
	for i, p := range spec.TCPProxies {
		proxy(ytv1.ComponentTCPProxy, "tcpProxies", i, p.Role, &p.InstanceSpec)
	}
	for i, p := range spec.KafkaProxies {
		proxy(ytv1.ComponentKafkaProxy, "kafkaProxies", i, p.Role, &p.InstanceSpec)
	}
	for i, n := range spec.DataNodes {
		groups = append(groups, nodeGroup(ytv1.ComponentDataNode, specPath.Child("dataNodes").Index(i), &n.InstanceSpec, n.NodeGroup))
	}
	for i, n := range spec.ExecNodes {
		groups = append(groups, execGroup(specPath.Child("execNodes").Index(i), &n))
	}
	for i, n := range spec.TabletNodes {
		groups = append(groups, nodeGroup(ytv1.ComponentTabletNode, specPath.Child("tabletNodes").Index(i), &n.InstanceSpec, n.NodeGroup))
	}

	single := func(kind ytv1.ComponentType, name string, spec *ytv1.InstanceSpec) {
		if spec != nil {
			groups = append(groups, group{kind: kind, path: specPath.Child(name), spec: spec})
		}
	}
	single(ytv1.ComponentDiscovery, "discovery", &spec.Discovery)
	single(ytv1.ComponentScheduler, "schedulers", spec.Schedulers)
	single(ytv1.ComponentControllerAgent, "controllerAgents", spec.ControllerAgents)
	single(ytv1.ComponentQueryTracker, "queryTrackers", spec.QueryTrackers)
	single(ytv1.ComponentQueueAgent, "queueAgents", spec.QueueAgents)
	single(ytv1.ComponentBundleController, "bundleController", spec.BundleController)
	single(ytv1.ComponentTabletBalancer, "tabletBalancers", spec.TabletBalancers)
	if spec.YQLAgents != nil {
		single(ytv1.ComponentYQLAgent, "yqlAgents", &spec.YQLAgents.InstanceSpec)
	}
	if spec.MasterCaches != nil {
		single(ytv1.ComponentMasterCache, "masterCaches", &spec.MasterCaches.InstanceSpec)
	}
	if spec.CypressProxies != nil {
		single(ytv1.ComponentCypressProxy, "cypressProxies", &spec.CypressProxies.InstanceSpec)
	}
	return groups
}
