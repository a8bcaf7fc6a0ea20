package standin

import (
	"slices"
	"time"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

const (
	imaginary       = "use_imaginary_chunk_locations"
	fenced          = "disable_scheduler_jobs"
	realLocations   = "//sys/@config/node_tracker/enable_real_chunk_locations"
	registeredCells = "registered_master_cell_tags"
	propagatedCells = "dynamically_propagated_masters_cell_tags"
)

// registries say where below //sys the servers of each kind list themselves.
var registries = map[string]struct {
	directory []string
	kind      layout.Kind
}{
	dataNode:        {[]string{"data_nodes"}, layout.DataNode},
	execNode:        {[]string{"exec_nodes"}, layout.ExecNode},
	discovery:       {[]string{"discovery_servers"}, layout.Discovery},
	masterCache:     {[]string{"master_caches"}, layout.MasterCache},
	scheduler:       {[]string{"scheduler", "instances"}, layout.Kind{Short: "sch", Service: "schedulers", RPCPort: 9011}},
	controllerAgent: {[]string{"controller_agents", "instances"}, layout.Kind{Short: "ca", Service: "controller-agents", RPCPort: 9014}},
	queryTracker:    {[]string{"query_tracker", "instances"}, layout.Kind{Short: "qt", Service: "query-trackers", RPCPort: 9028}},
	queueAgent:      {[]string{"queue_agents", "instances"}, layout.Kind{Short: "qa", Service: "queue-agents", RPCPort: 9030}},
	yqlAgent:        {[]string{"yql_agent", "instances"}, layout.Kind{Short: "yqla", Service: "yql-agents", RPCPort: 9019}},
}

// directory returns the map node with these names below //sys, which it makes if need be.
func (c *Cluster) directory(names []string) *node {
	n, path := c.at("sys"), pathOf("sys")
	for _, name := range names {
		if path = append(path, pathOf(name)...); n.children[name] == nil || n.children[name].children == nil {
			n.children[name] = newNode(mapNode, path, nil)
		}
		n = n.children[name]
	}
	return n
}

// listServers keeps an entry for each ready server. A node's entry stays while its pod is away.
func (c *Cluster) listServers(yt *ytv1.Ytsaurus, running map[string][]pod) {
	cluster, listed := layout.Cluster{Ytsaurus: yt, Domain: layout.DefaultDomain}, map[*node]bool{}
	for id, spec := range groupsIn(&yt.Spec) {
		registry, registers := registries[id.kind]
		if !registers {
			continue
		}
		for ordinal, address := range cluster.Group(registry.kind, id.name, spec).Addresses() {
			pods := running[id.String()]
			i := slices.IndexFunc(pods, func(p pod) bool { return p.ready && int(p.ordinal) == ordinal })
			n := c.at("sys").below(registry.directory...).children[address]
			switch {
			case i >= 0:
				if n == nil || n.children == nil {
					n = newNode(mapNode, pathOf(address), nil)
					c.directory(registry.directory).children[address] = n
				}
				c.online(id, n, pods[i])
				listed[n] = true
			case n != nil && id.is(dataNode, execNode):
				n.mark("state", yson.String("offline"))
				listed[n] = true
			}
		}
	}
	for _, registry := range registries {
		entries := c.at("sys").below(registry.directory...).children
		for address, n := range entries {
			if !listed[n] {
				delete(entries, address)
			}
		}
	}
	if leader := c.at("sys", "scheduler"); len(leader.below("instances").children) > 0 {
		leader.children["orchid"] = &node{value: yson.Nest(yson.Bool(true), "scheduler", "service", "connected")}
		if _, has := leader.attributes.Get("alerts"); !has {
			leader.mark("alerts", yson.List{})
		}
	} else {
		delete(leader.children, "orchid")
	}
	c.drainExecNodes()
}

func (c *Cluster) online(id identity, n *node, p pod) {
	// A node keeps the kind of locations that it registered with.
	if _, has := n.attributes.Get(imaginary); id.is(dataNode) && (!has || n.pod != "" && n.pod != p.uid) {
		n.mark(imaginary, yson.Bool(c.read(realLocations) == off))
	}
	if _, has := n.attributes.Get(fenced); id.is(execNode) && !has {
		n.mark(fenced, yson.Bool(false))
	}
	if n.pod = p.uid; id.is(dataNode, execNode) {
		n.mark("state", yson.String("online"))
		return
	}
	orchid := yson.Nest(yson.String(id.kind), "service", "name")
	if id.is(controllerAgent) {
		orchid = yson.Nest(yson.Bool(true), "controller_agent", "service", "connected")
	}
	n.children["orchid"] = &node{value: orchid}
}

// drainExecNodes does what time has done to the jobs on exec nodes.
func (c *Cluster) drainExecNodes() {
	now := c.options.Now()
	for _, n := range c.at("sys", "exec_nodes").children {
		if n.pod == "" {
			continue
		}
		closed := flag(n.attributes, fenced)
		if !closed {
			n.since = time.Time{}
		} else if n.since.IsZero() {
			n.since = now
		}
		var slots yson.Int
		if c.has(BusyExecNodes) && text(n.attributes, "state") == "online" && (!closed || now.Sub(n.since) < c.delay()) {
			slots = 1
		}
		n.mark("resource_usage", yson.Nest(slots, "user_slots"))
	}
}

// imaginaryNode returns an online data node with imaginary chunk locations, or "".
func (c *Cluster) imaginaryNode() string {
	nodes := c.at("sys", "data_nodes")
	for _, address := range nodes.names() {
		if n := nodes.children[address]; flag(n.attributes, imaginary) && text(n.attributes, "state") != "offline" {
			return address
		}
	}
	return ""
}

func (c *Cluster) registered(tag int) bool {
	tags, _ := yson.Field[yson.List](c.at("sys").attributes, registeredCells)
	return slices.Contains(tags, yson.Value(yson.Int(tag)))
}

// registerCells has the primary learn of each secondary cell that runs. One that joins a
// cluster in use is propagated dynamically until the primary's masters have restarted.
func (c *Cluster) registerCells(yt *ytv1.Ytsaurus, running map[string][]pod) {
	sys := c.at("sys")
	note := func(key string, tag int) {
		tags, _ := yson.Field[yson.List](sys.attributes, key)
		sys.mark(key, append(slices.Clone(tags), yson.Int(tag)))
	}
	if !slices.ContainsFunc(running[master], func(p pod) bool { return hasPod(c.propagators, p) }) {
		sys.mark(propagatedCells, yson.List{})
	}
	for _, cell := range (layout.Cluster{Ytsaurus: yt}).LiveSecondaries() {
		if tag := cell.Masters.CellTag; !c.registered(tag) && c.pods.Quorum && slices.ContainsFunc(running[cell.Stem()], isReady) {
			if note(registeredCells, tag); c.judge.update != nil {
				note(propagatedCells, tag)
				c.propagators = running[master]
			}
		}
	}
}

func hasPod(pods []pod, p pod) bool {
	return slices.ContainsFunc(pods, func(other pod) bool { return other.uid == p.uid })
}
