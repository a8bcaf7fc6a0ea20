// Package webhook serves admission for the pool kinds.
package webhook

import (
	"context"
	"errors"

	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/shared/manager"
)

// Setup registers the webhooks of every kind.
func Setup(ctx context.Context, m *manager.Manager, options *link.Options) error {
	return errors.Join(
		setupPools(ctx, m, options),
	)
}
