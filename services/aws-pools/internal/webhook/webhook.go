// Package webhook serves admission for the pool kinds.
package webhook

import (
	"context"
	"errors"

	"quintet.dev/services/aws-pools/internal/fargate"
	"quintet.dev/services/aws-pools/internal/link"
	nodegroups "quintet.dev/services/aws-pools/internal/nodegroup/controller"
	"quintet.dev/services/aws-pools/internal/rosa"
	"quintet.dev/shared/manager"
)

// Setup registers the webhooks of every kind.
func Setup(ctx context.Context, m *manager.Manager, options *link.Options) error {
	return errors.Join(
		setupPools(ctx, m, options),
		nodegroups.SetupWebhooks(ctx, m, options),
		fargate.Setup(ctx, m, options),
		rosa.Setup(ctx, m, options),
	)
}
