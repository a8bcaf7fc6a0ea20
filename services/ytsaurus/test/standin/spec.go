package standin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// This file reads a spec anew. Were it to ask the planner, the two would share their mistakes.

// The kinds of group, as their pods' labels have them.
const (
	master          = "yt-master"
	dataNode        = "yt-data-node"
	execNode        = "yt-exec-node"
	tabletNode      = "yt-tablet-node"
	httpProxy       = "yt-http-proxy"
	rpcProxy        = "yt-rpc-proxy"
	tcpProxy        = "yt-tcp-proxy"
	cypressProxy    = "yt-cypress-proxy"
	discovery       = "yt-discovery"
	masterCache     = "yt-master-cache"
	scheduler       = "yt-scheduler"
	controllerAgent = "yt-controller-agent"
	queryTracker    = "yt-query-tracker"
	queueAgent      = "yt-queue-agent"
	yqlAgent        = "yt-yql-agent"
	strawberry      = "yt-strawberry-controller"
)

var rollable = []string{httpProxy, rpcProxy, tcpProxy, cypressProxy, discovery, masterCache, dataNode, execNode, scheduler, controllerAgent}

// identity names a group. The default group has no name.
type identity struct{ kind, name string }

func (id identity) String() string { return strings.TrimSuffix(id.kind+"-"+id.name, "-") }

func (id identity) is(kinds ...string) bool { return slices.Contains(kinds, id.kind) }

// wish is one generation of a spec.
type wish struct {
	generation int64
	groups     map[identity]*ytv1.InstanceSpec
	plan       []ytv1.UpdatePlanEntry
	shutdown   ytv1.Shutdown
}

func wishOf(yt *ytv1.Ytsaurus) *wish {
	spec := yt.Spec.DeepCopy()
	return &wish{yt.Generation, groupsIn(spec), spec.UpdatePlan, ptr.Deref(spec.ClusterMaintenance, ytv1.ClusterMaintenance{}).Shutdown}
}

func groupsIn(spec *ytv1.YtsaurusSpec) map[identity]*ytv1.InstanceSpec {
	groups := map[identity]*ytv1.InstanceSpec{}
	add := func(kind, name string, instances *ytv1.InstanceSpec) {
		if name == layout.DefaultGroup {
			name = ""
		}
		if instances != nil {
			groups[identity{kind, name}] = instances
		}
	}
	for kind, instances := range map[string]*ytv1.InstanceSpec{
		master: &spec.PrimaryMasters.InstanceSpec, discovery: &spec.Discovery, scheduler: spec.Schedulers, controllerAgent: spec.ControllerAgents,
		queryTracker: spec.QueryTrackers, queueAgent: spec.QueueAgents, "yt-bundle-controller": spec.BundleController, "yt-tablet-balancer": spec.TabletBalancers,
	} {
		add(kind, "", instances)
	}
	for _, g := range spec.SecondaryMasters {
		add(master, strconv.Itoa(g.CellTag), &g.InstanceSpec)
	}
	for _, g := range spec.HTTPProxies {
		add(httpProxy, g.Role, &g.InstanceSpec)
	}
	for _, g := range spec.RPCProxies {
		add(rpcProxy, g.Role, &g.InstanceSpec)
	}
	for _, g := range spec.TCPProxies {
		add(tcpProxy, g.Role, &g.InstanceSpec)
	}
	for _, g := range spec.KafkaProxies {
		add("yt-kafka-proxy", g.Role, &g.InstanceSpec)
	}
	for _, g := range spec.DataNodes {
		add(dataNode, g.Name, &g.InstanceSpec)
	}
	for _, g := range spec.ExecNodes {
		add(execNode, g.Name, &g.InstanceSpec)
	}
	for _, g := range spec.TabletNodes {
		add(tabletNode, g.Name, &g.InstanceSpec)
	}
	if g := spec.MasterCaches; g != nil {
		add(masterCache, "", &g.InstanceSpec)
	}
	if g := spec.CypressProxies; g != nil {
		add(cypressProxy, "", &g.InstanceSpec)
	}
	if g := spec.YQLAgents; g != nil {
		add(yqlAgent, "", &g.InstanceSpec)
	}
	if g := spec.UI; g != nil {
		add("yt-ui", "", &ytv1.InstanceSpec{InstanceCount: g.InstanceCount})
	}
	if spec.Strawberry != nil {
		add(strawberry, "", &ytv1.InstanceSpec{InstanceCount: 1})
	}
	return groups
}

func (w *wish) instances(id identity) *ytv1.InstanceSpec {
	return cmp.Or(w.groups[id], &ytv1.InstanceSpec{})
}

// size is how many pods a group is to have.
func (w *wish) size(id identity) int32 {
	switch {
	case w.shutdown == ytv1.ShutdownEverything,
		w.shutdown == ytv1.ShutdownExceptMasters && !id.is(master),
		w.shutdown == ytv1.ShutdownTablets && id.is(tabletNode, strawberry),
		w.shutdown == ytv1.ShutdownCompute && id.is(execNode, yqlAgent, strawberry):
		return 0
	}
	return w.instances(id).InstanceCount
}

func (id identity) namedBy(component ytv1.Component) bool {
	return strings.EqualFold(string(component.Type), strings.ReplaceAll(strings.TrimPrefix(id.kind, "yt-"), "-", "")) &&
		(component.Name == "" || component.Name == cmp.Or(id.name, layout.DefaultGroup))
}

func (w *wish) allows(id identity) bool {
	return slices.ContainsFunc(w.plan, func(entry ytv1.UpdatePlanEntry) bool {
		return ptr.Deref(entry.Concurrency, 1) > 0 && (entry.Class == ytv1.ClassEverything || id.namedBy(entry.Component) ||
			entry.Class == ytv1.ClassStateless && !id.is(master, dataNode, tabletNode))
	})
}

// strategy has pre-checks only if the plan gives the group a strategy.
func (w *wish) strategy(id identity) (s struct{ rolling, onDelete, preChecks bool }) {
	for _, entry := range w.plan {
		if asked := entry.Strategy; asked != nil && id.namedBy(entry.Component) {
			s.rolling = asked.RollingUpdate != nil && id.is(rollable...)
			s.onDelete = asked.OnDelete != nil && asked.RollingUpdate == nil
			s.preChecks = ptr.Deref(asked.RunPreChecks, true) && !s.onDelete
			break
		}
	}
	return s
}

// wishes are the generations that the operator may be acting on: an update keeps the plan
// that it began with, and a pass may have read the spec just before an edit. A nil stands
// for generations that were not seen.
type wishes []*wish

func (all wishes) some(holds func(*wish) bool) bool {
	return slices.ContainsFunc(all, func(w *wish) bool { return w == nil || holds(w) })
}

func (all wishes) every(holds func(*wish) bool) bool {
	return !all.some(func(w *wish) bool { return !holds(w) })
}

func (all wishes) latest() *wish { return all[len(all)-1] }
