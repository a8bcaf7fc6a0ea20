package config

import (
	"slices"

	"quintet.dev/services/ytsaurus/internal/layout"
)

// Connection tells a client or server where the cluster is.
type Connection struct {
	ClusterName      string       `yson:"cluster_name"`
	PrimaryMaster    masterCell   `yson:"primary_master"`
	SecondaryMasters []masterCell `yson:"secondary_masters,omitempty"`
	Discovery        addressList  `yson:"discovery_connection"`
	BusClient        *bus         `yson:"bus_client,omitempty"`
	MasterCache      masterCache  `yson:"master_cache"`
	CypressProxy     *addressList `yson:"cypress_proxy,omitempty"`
}

type addressList struct {
	Addresses []string `yson:"addresses"`
}

type masterCell struct {
	Addresses []string `yson:"addresses"`
	Peers     []peer   `yson:"peers"`
	CellID    string   `yson:"cell_id"`
}

type peer struct {
	Address string `yson:"address"`
	Voting  bool   `yson:"voting"`
}

type masterCache struct {
	Addresses       []string `yson:"addresses"`
	CellID          string   `yson:"cell_id"`
	EnableDiscovery bool     `yson:"enable_master_cache_discovery"`
}

func newMasterCell(cell layout.Cell) masterCell {
	m := masterCell{Addresses: cell.Peers(), CellID: cell.ID()}
	for _, address := range m.Addresses {
		m.Peers = append(m.Peers, peer{address, true})
	}
	return m
}

// secondaries returns the live secondary cells that have registered with the primary, or those that have yet to.
func secondaries(c layout.Cluster, registered bool) []layout.Cell {
	return slices.DeleteFunc(c.LiveSecondaries(), func(cell layout.Cell) bool { return cell.Unregistered() == registered })
}

func newConnection(c layout.Cluster, client *bus) Connection {
	primary := newMasterCell(c.Primary())
	connection := Connection{
		ClusterName:   c.Name,
		PrimaryMaster: primary,
		Discovery:     addressList{c.Discovery().Addresses()},
		BusClient:     client,
		MasterCache:   masterCache{Addresses: primary.Addresses, CellID: primary.CellID},
	}
	for _, cell := range secondaries(c, true) {
		connection.SecondaryMasters = append(connection.SecondaryMasters, newMasterCell(cell))
	}
	if caches := c.Spec.MasterCaches; caches != nil {
		hosts := caches.HostAddresses
		if len(hosts) == 0 {
			hosts = caches.HostAddressesMasterCaches
		}
		if addresses := c.Group(layout.MasterCache, "", &caches.InstanceSpec).Addresses(hosts...); len(addresses) > 0 {
			connection.MasterCache.Addresses = addresses
		}
	}
	if proxies := c.Spec.CypressProxies; proxies != nil && !proxies.Disable {
		connection.CypressProxy = &addressList{c.Group(layout.CypressProxy, "", &proxies.InstanceSpec).Addresses()}
	}
	return connection
}

// PublishedConnection returns the value of //sys/@cluster_connection, which users' jobs read too.
func PublishedConnection(c layout.Cluster) Connection { return newConnection(c, jobBusClient(c)) }

// Client is the config with which the yt command reaches the masters without a proxy.
type Client struct {
	AddressResolver addressResolver `yson:"address_resolver"`
	Logging         logging         `yson:"logging"`
	Driver          nativeDriver    `yson:"driver"`
}

type nativeDriver struct {
	APIVersion int `yson:"api_version"`
	Driver
	Connection
}

// Driver is what the drivers of clients and of HTTP proxies share.
type Driver struct {
	RPCProxyAddressType string `yson:"default_rpc_proxy_address_type,omitempty"`
}

func newDriver(c layout.Cluster) Driver {
	if c.Features().RPCProxyHavePublicAddress {
		return Driver{"public_rpc"}
	}
	return Driver{}
}

// NewClient returns the config of init jobs.
func NewClient(c layout.Cluster) Client {
	return Client{
		AddressResolver: newAddressResolver(c),
		Driver:          nativeDriver{4, newDriver(c), newConnection(c, busClient(c, c.Spec.NativeTransport))},
	}
}
