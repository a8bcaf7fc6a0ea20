// Package config builds the YSON configs of YTsaurus's servers.
//
// The order of each struct's fields is the order of the keys in the file, and is
// ytsaurus-k8s-operator's: see [yson.Format].
package config

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"quintet.dev/services/ytsaurus/internal/layout"
)

// Server is how every server's config begins.
type Server struct {
	AddressResolver    addressResolver   `yson:"address_resolver"`
	Stockpile          stockpile         `yson:"stockpile"`
	SolomonExporter    exporter          `yson:"solomon_exporter"`
	Logging            logging           `yson:"logging"`
	MonitoringPort     int32             `yson:"monitoring_port"`
	RPCPort            int32             `yson:"rpc_port"`
	BusServer          *bus              `yson:"bus_server,omitempty"`
	TimestampProvider  addressList       `yson:"timestamp_provider"`
	ClusterConnection  Connection        `yson:"cluster_connection"`
	CypressAnnotations map[string]string `yson:"cypress_annotations"`
	Jaeger             *jaeger           `yson:"jaeger,omitempty"`
}

type addressResolver struct {
	EnableIPv4            bool   `yson:"enable_ipv4"`
	EnableIPv6            bool   `yson:"enable_ipv6"`
	KeepSocket            *bool  `yson:"keep_socket,omitempty"`
	ForceTCP              *bool  `yson:"force_tcp,omitempty"`
	Retries               int    `yson:"retries"`
	LocalhostNameOverride string `yson:"localhost_name_override,omitempty"`
}

type stockpile struct {
	ThreadCount int `yson:"thread_count"`
}

type exporter struct {
	Host         string                 `yson:"host"`
	InstanceTags map[string]string      `yson:"instance_tags"`
	Shards       map[string]metricShard `yson:"shards,omitempty"`
	GridStep     int32                  `yson:"grid_step,omitempty"`
}

type metricShard struct {
	Filter   []string `yson:"filter,omitempty"`
	GridStep int32    `yson:"grid_step,omitempty"`
}

type jaeger struct {
	Collector   channel           `yson:"collector_channel_config"`
	ServiceName string            `yson:"service_name"`
	MaxMemory   *int64            `yson:"max_memory,omitempty"`
	ProcessTags map[string]string `yson:"process_tags,omitempty"`
}

type channel struct {
	Address string `yson:"address"`
}

// NewServer returns the settings that a group shares with all others. The names in
// braces are filled in by each pod as it starts.
func NewServer(g layout.Group) Server {
	c, transport := g.Cluster, g.Pod().NativeTransport
	s := Server{
		AddressResolver:   newAddressResolver(c),
		SolomonExporter:   newExporter(g),
		Logging:           newLogging(g),
		MonitoringPort:    g.MonitoringPort(),
		RPCPort:           g.Kind.RPCPort,
		BusServer:         busServer(c, transport),
		TimestampProvider: addressList{c.Primary().Peers()},
		ClusterConnection: newConnection(c, busClient(c, transport)),
		CypressAnnotations: map[string]string{
			"k8s_node_name":     "{K8S_NODE_NAME}",
			"k8s_pod_name":      "{K8S_POD_NAME}",
			"k8s_pod_namespace": "{K8S_POD_NAMESPACE}",
			"physical_host":     "{K8S_NODE_NAME}",
		},
	}
	if tracing := c.Spec.Tracing; tracing != nil {
		s.Jaeger = &jaeger{channel{tracing.CollectorAddress}, g.Kind.Stem(), byteCount(tracing.MaxMemory), tracing.ProcessTags}
	}
	return s
}

func newAddressResolver(c layout.Cluster) addressResolver {
	return addressResolver{
		EnableIPv4: c.Spec.UseIPv4 || !c.Spec.UseIPv6,
		EnableIPv6: c.Spec.UseIPv6,
		KeepSocket: c.Spec.KeepSocket,
		ForceTCP:   c.Spec.ForceTCP,
		Retries:    1000,
	}
}

func newExporter(g layout.Group) exporter {
	e := exporter{Host: "{POD_SHORT_HOSTNAME}", InstanceTags: map[string]string{"pod": "{K8S_POD_NAME}"}}
	if spec := g.Spec.MetricExporter; spec != nil {
		e.Host = ptr.Deref(spec.Host, e.Host)
		e.InstanceTags = layout.Merge(e.InstanceTags, spec.InstanceTags)
		e.GridStep = max(spec.GridStep, 0)
		e.Shards = map[string]metricShard{}
		for name, shard := range spec.Shards {
			e.Shards[name] = metricShard{shard.Filter, max(shard.GridStep, 0)}
		}
	}
	return e
}

func byteCount(q *resource.Quantity) *int64 {
	if q == nil {
		return nil
	}
	return new(q.Value())
}

// capacity is how much of a resource a server may count on: its request or, without one, its limit.
func capacity(resources corev1.ResourceRequirements, name corev1.ResourceName) resource.Quantity {
	if request := resources.Requests[name]; !request.IsZero() {
		return request
	}
	return resources.Limits[name]
}

// Peer begins the config of a server that also dials others outside the cluster connection.
// It is the whole config of master caches and Cypress proxies.
type Peer struct {
	Server
	BusClient *bus `yson:"bus_client,omitempty"`
}

// NewPeer returns [NewServer]'s settings, with its TLS client's repeated at the top.
func NewPeer(g layout.Group) Peer {
	server := NewServer(g)
	return Peer{server, server.ClusterConnection.BusClient}
}

// Discovery is a discovery server's config.
type Discovery struct {
	Peer
	DiscoveryServer discoveryServer `yson:"discovery_server"`
}

type discoveryServer struct {
	ServerAddresses []string `yson:"server_addresses"`
}

// NewDiscovery returns the discovery servers' config.
func NewDiscovery(g layout.Group) Discovery {
	return Discovery{NewPeer(g), discoveryServer{g.Addresses()}}
}
