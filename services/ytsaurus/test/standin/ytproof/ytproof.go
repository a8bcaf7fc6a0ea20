// Package ytproof shows the stand-in to the proof kit.
package ytproof

import (
	"context"
	"errors"
	"strings"

	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/test/kit/proof"
)

// System is the stand-in at url. Its state is the tree of the cluster in the run's
// namespace, in lines such as "ytsaurus //sys/users/admin is=user".
func System(url string) proof.System {
	return proof.System{
		Name: "ytsaurus", URL: url, Describe: standin.Describe,
		State: func(ctx context.Context, run *proof.Run) (map[string]any, error) {
			tree, err := standin.Tree(ctx, url, run.Prefix)
			state := map[string]any{}
			for path, value := range tree {
				// Tokens are random, and one that was replaced stays, so only their users count.
				if strings.HasPrefix(path, "//sys/cypress_tokens/") {
					if !strings.HasSuffix(path, "/@user") {
						continue
					}
					path = "//sys/cypress_tokens/" + strings.Trim(value, `"`)
				}
				state[path] = value
			}
			return state, err
		},
	}
}

// NoBreach is the invariant that the stand-in at url finds nothing wrong in the run's namespace.
func NoBreach(url string) func(context.Context, *proof.Run) error {
	return func(ctx context.Context, run *proof.Run) error {
		breaches, err := standin.Breaches(ctx, url, run.Prefix)
		return errors.Join(err, standin.Join(breaches))
	}
}
