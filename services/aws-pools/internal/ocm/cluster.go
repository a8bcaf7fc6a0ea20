package ocm

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

const pageSize = 100

// upgradeLead is a minute more than the least notice that OCM takes.
const upgradeLead = 6 * time.Minute

// Cluster is one login's access to one cluster. It can be a map's key.
type Cluster struct {
	client *Client
	ID     string
}

// Cluster makes no call.
func (c *Client) Cluster(id string) Cluster { return Cluster{client: c, ID: id} }

func (c Cluster) path(parts ...string) string {
	path := "/api/clusters_mgmt/v1/clusters/" + url.PathEscape(c.ID) + "/node_pools"
	for _, part := range parts {
		path += "/" + url.PathEscape(part)
	}
	return path
}

func list[T any](ctx context.Context, c *Client, operation, path string) (all []T, err error) {
	for page := 1; ; page++ {
		var reply struct {
			Items []T
			Total int
		}
		if err := c.get(ctx, operation, fmt.Sprintf("%s?page=%d&size=%d", path, page, pageSize), &reply); err != nil {
			return nil, err
		}
		if all = append(all, reply.Items...); len(reply.Items) == 0 || len(all) >= reply.Total {
			return all, nil
		}
	}
}

func (c Cluster) NodePools(ctx context.Context) ([]NodePool, error) {
	return list[NodePool](ctx, c.client, "list node pools", c.path())
}

// NodePool returns nil if the pool or the cluster does not exist.
func (c Cluster) NodePool(ctx context.Context, name string) (*NodePool, error) {
	var pool NodePool
	if err := c.client.get(ctx, "get node pool", c.path(name), &pool); err != nil {
		return nil, ignoreNotFound(err)
	}
	if pool.ID != name {
		return nil, &Error{Operation: "get node pool", Reason: "the reply is not that node pool; check ocmApiUrl"}
	}
	return &pool, nil
}

func (c Cluster) Create(ctx context.Context, pool NodePool) error {
	pool.Kind = "NodePool"
	return c.client.send(ctx, "create node pool", http.MethodPost, c.path(), pool)
}

// Update sends the fields that change has set.
func (c Cluster) Update(ctx context.Context, name string, change NodePool) error {
	change.Kind, change.ID = "NodePool", name
	return c.client.send(ctx, "update node pool", http.MethodPatch, c.path(name), change)
}

func (c Cluster) Delete(ctx context.Context, name string) error {
	_, err := c.client.call(ctx, request{operation: "delete node pool", method: http.MethodDelete, path: c.path(name)})
	return ignoreNotFound(err)
}

func (c Cluster) Upgrades(ctx context.Context, name string) ([]UpgradePolicy, error) {
	return list[UpgradePolicy](ctx, c.client, "list upgrades", c.path(name, "upgrade_policies"))
}

// ScheduleUpgrade asks for an upgrade as soon as OCM allows.
func (c Cluster) ScheduleUpgrade(ctx context.Context, name, version string) error {
	return c.client.send(ctx, "schedule upgrade", http.MethodPost, c.path(name, "upgrade_policies"), UpgradePolicy{
		Kind: "NodePoolUpgradePolicy", NodePoolID: name, UpgradeType: UpgradeNodePool, ScheduleType: "manual",
		Version: version, NextRun: time.Now().Add(upgradeLead).UTC().Truncate(time.Second), AllowMinor: true,
	})
}

func (c Cluster) DeleteUpgrade(ctx context.Context, name, policy string) error {
	_, err := c.client.call(ctx, request{operation: "delete upgrade", method: http.MethodDelete, path: c.path(name, "upgrade_policies", policy)})
	return ignoreNotFound(err)
}
