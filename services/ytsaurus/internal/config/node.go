package config

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// Node is how the configs of data, exec and tablet nodes begin.
type Node struct {
	Server
	Flavors    []string   `yson:"flavors"`
	Limits     nodeLimits `yson:"resource_limits"`
	Tags       []string   `yson:"tags,omitempty"`
	Rack       string     `yson:"rack,omitempty"`
	SkynetPort int32      `yson:"skynet_http_port"`
}

// nodeLimits counts cores in single precision, whose rounding shows in the file and in the number of slots.
type nodeLimits struct {
	Memory       int64            `yson:"total_memory,omitempty"`
	CPU          *float32         `yson:"total_cpu,omitempty"`
	DedicatedCPU float32          `yson:"node_dedicated_cpu"`
	MemoryLimits *jobMemoryLimits `yson:"memory_limits,omitempty"`
}

type jobMemoryLimits struct {
	UserJobs memoryLimit `yson:"user_jobs"`
}

type memoryLimit struct {
	Type  string `yson:"type"`
	Value int64  `yson:"value"`
}

// emptyCache turns a cache off, since the server's default sizes are meant for whole machines.
type emptyCache struct {
	Capacity int64 `yson:"capacity"`
}

type chunkStorage struct {
	Stores     []storeLocation `yson:"store_locations"`
	Caches     []chunkLocation `yson:"cache_locations"`
	BlockCache struct {
		Compressed   emptyCache `yson:"compressed_data"`
		Uncompressed emptyCache `yson:"uncompressed_data"`
	} `yson:"block_cache"`
	BlocksExtCache emptyCache `yson:"blocks_ext_cache"`
	ChunkMetaCache emptyCache `yson:"chunk_meta_cache"`
	BlockMetaCache emptyCache `yson:"block_meta_cache"`
}

func cores(q resource.Quantity) float32 { return float32(q.AsApproximateFloat64()) }

// newNode returns the settings of a node that keeps its container's resources to itself.
func newNode(g layout.Group, flavor string, group ytv1.NodeGroup) Node {
	const skynetOffset = 2000
	memory, cpu := capacity(g.Spec.Resources, corev1.ResourceMemory), cores(capacity(g.Spec.Resources, corev1.ResourceCPU))
	return Node{
		Server:     NewServer(g),
		Flavors:    []string{flavor},
		Limits:     nodeLimits{Memory: memory.Value(), CPU: &cpu, DedicatedCPU: cpu},
		Tags:       group.Tags,
		Rack:       group.Rack,
		SkynetPort: g.Kind.RPCPort + skynetOffset,
	}
}

// DataNode is a data node's config.
type DataNode struct {
	Node
	Storage chunkStorage `yson:"data_node"`
}

// NewDataNode returns the config of a group of data nodes.
func NewDataNode(g layout.Group, group ytv1.NodeGroup) DataNode {
	return DataNode{newNode(g, "data", group), chunkStorage{Stores: storeLocations(g)}}
}

// TabletNode is a tablet node's config.
type TabletNode struct {
	Node
	Cellar      *cellar    `yson:"cellar_node,omitempty"`
	ObjectCache emptyCache `yson:"caching_object_service"`
}

type cellar struct {
	TagFromBundle bool `yson:"deduce_profiling_tag_from_bundle_name"`
}

// NewTabletNode returns the config of a group of tablet nodes.
func NewTabletNode(g layout.Group, group ytv1.NodeGroup) TabletNode {
	node := TabletNode{Node: newNode(g, "tablet", group)}
	// Without a bundle controller a node serves several bundles, so no one name fits its
	// metrics. A remote group cannot tell whether its cluster has one.
	if controller := g.Cluster.Spec.BundleController; g.Cluster.Remote == "" && (controller == nil || controller.InstanceCount == 0) {
		node.Cellar = &cellar{TagFromBundle: false}
	}
	return node
}
