package service

import (
	"context"
	"time"

	"quintet.dev/services/workspace-ops/internal/controller"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/grant"
	"quintet.dev/shared/manager"
)

// common is what several lines of the table use, whichever of them is picked first.
type common struct {
	poll    *time.Duration
	servers *servers.Pool
	started bool
}

// pool gives all controllers the same providers, so that they back off together.
func (c *common) pool(m *manager.Manager) *servers.Pool {
	if c.servers == nil {
		c.servers = servers.New(m.GetClient(), m.Options.ServiceNamespace)
	}
	return c.servers
}

// workspaces serves both workspace and member: one controller writes a Workspace's status.
func (c *common) workspaces(_ context.Context, m *manager.Manager) error {
	if c.started {
		return nil
	}
	c.started = true
	return controller.SetupWorkspaces(m, c.pool(m), *c.poll)
}

func (c *common) accounts(_ context.Context, m *manager.Manager) error {
	return grant.SetupAccounts(m, c.pool(m), *c.poll)
}
