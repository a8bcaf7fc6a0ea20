package standin

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// Cluster is what one cluster's masters hold. It outlives their pods.
type Cluster struct {
	// Identity tells this cluster from a later one in its namespace.
	Identity string

	options Options
	// keep is told of each change.
	keep func(*Cluster)

	mu   sync.Mutex
	root *node
	pods Pods
	// replies are those of the mutations that took effect, by mutation_id.
	replies map[string]yson.Dict
	faults  []Fault
	// started has when each job that is slow was first played.
	started map[string]time.Time
	// propagators are the primary's pods that ran when a cell last registered.
	propagators []pod
	judge       *judge
}

// Pods is what runs of a cluster.
type Pods struct {
	// Quorum is set while enough primary masters are ready.
	Quorum bool
	// These are set while such a pod is ready.
	Proxy, TabletNode, BundleController bool
	// Masters has each cell's peers by its tag. The primary's is 0.
	Masters map[int][]Peer
}

// Peer is one master.
type Peer struct {
	Address string
	Ready   bool
}

// newborn is what masters start with on empty volumes.
func (c *Cluster) newborn() {
	c.root = newNode(mapNode, nil, nil)
	add := func(kind string, attributes yson.Dict, names ...string) {
		path := pathOf(append([]string{"sys"}, names...)...)
		if _, err := c.create(kind, path, attributes.Map(), true, false); err != nil {
			panic(err)
		}
	}
	add(mapNode, yson.Dict{
		"provision_lock": yson.Bool(true), "hydra_read_only": yson.Bool(false), "enable_safe_mode": yson.Bool(false),
		"config":        yson.Dict{"chunk_manager": yson.Map{}, "multicell_manager": yson.Nest(yson.Map{}, "testing")}.Map(),
		registeredCells: yson.List{}, propagatedCells: yson.List{},
	})
	for _, directory := range append([]string{
		"access_control_object_namespaces", "cluster_nodes", "cypress_tokens", "data_nodes", "exec_nodes", "pool_trees",
		"primary_masters", "secondary_masters", "tablet_cells",
	}, chunkCounters...) {
		add(mapNode, nil, directory)
	}
	for _, group := range []string{"everyone", "users", "superusers"} {
		add("group", nil, "groups", group)
	}
	add("user", nil, "users", "owner")
	add(document, nil, "clusters")
	add("domestic_medium", nil, "media", "default")
	add("account", yson.Dict{"resource_limits": yson.Nest(yson.Int(1<<40), "disk_space_per_medium", "default")}, "accounts", "sys")
	add("tablet_cell_bundle", yson.Dict{"options": yson.Dict{
		"changelog_account": yson.String("sys"), "snapshot_account": yson.String("sys"), "changelog_replication_factor": yson.Int(3),
	}.Map()}, "tablet_cell_bundles", "default")
}

// lock takes the cluster, and brings it up to the present.
func (c *Cluster) lock() (unlock func()) {
	c.mu.Lock()
	c.ageCells()
	c.drainExecNodes()
	return c.mu.Unlock
}

// SetPods tells the cluster what runs, where no objects are there to [Cluster.Observe].
func (c *Cluster) SetPods(pods Pods) {
	// Time that has passed counts under the pods that ran then.
	defer c.lock()()
	c.setPods(pods)
}

func (c *Cluster) setPods(pods Pods) {
	c.pods = pods
	secondaries := c.at("sys", "secondary_masters")
	before := maps.Clone(secondaries.children)
	clear(secondaries.children)
	for tag, peers := range pods.Masters {
		directory := c.at("sys", "primary_masters")
		if name := strconv.Itoa(tag); tag != 0 {
			if directory = before[name]; directory == nil {
				directory = newNode(mapNode, pathOf(name), nil)
			}
			secondaries.children[name] = directory
		}
		listPeers(directory, peers, c.has(NoQuorum))
	}
}

// listPeers gives each master its orchid. The first that is ready leads.
func listPeers(directory *node, peers []Peer, split bool) {
	before := directory.children
	directory.children = map[string]*node{}
	leader := slices.IndexFunc(peers, func(peer Peer) bool { return peer.Ready })
	for i, peer := range peers {
		state := "stopped"
		switch {
		case peer.Ready && split:
			state = "elections"
		case i == leader:
			state = "leading"
		case peer.Ready:
			state = "following"
		}
		n := before[peer.Address]
		if n == nil || n.children == nil {
			n = newNode(mapNode, pathOf(peer.Address), nil)
		}
		hydra := yson.Dict{"active": yson.Bool(peer.Ready && !split), "state": yson.String(state)}
		n.children["orchid"] = &node{value: yson.Nest(hydra.Map(), "monitoring", "hydra")}
		directory.children[peer.Address] = n
	}
}

// Tree returns each node's value, or else its type, under its path, and its attributes under
// PATH/@NAME, all as compact YSON with sorted keys. IDs and empty ACLs are left out.
func (c *Cluster) Tree() map[string]string {
	defer c.lock()()
	all := map[string]string{}
	var walk func(path string, n *node)
	walk = func(path string, n *node) {
		all[path] = n.kind()
		if n.children == nil && !yson.Equal(n.value, yson.Entity{}) {
			all[path] = yson.Compact(sorted(n.value))
		}
		for _, attribute := range n.attributes {
			if key := attribute.Key; key != "id" && key != "type" && (key != "acl" || !yson.Equal(attribute.Value, yson.List{})) {
				all[path+"/@"+ytclient.Child("", key)[1:]] = yson.Compact(sorted(attribute.Value))
			}
		}
		for name, child := range n.children {
			walk(ytclient.Child(path, name), child)
		}
	}
	walk("/", c.root)
	return all
}
