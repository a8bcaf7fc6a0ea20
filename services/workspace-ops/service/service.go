// Package service is workspace-ops as its main function and the command line see it.
package service

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/controller"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/webhook"
	"quintet.dev/shared/manager"
)

const name = "workspace-ops"

// AddToScheme adds the custom kinds that the service reads.
func AddToScheme(scheme *runtime.Scheme) error { return v1alpha1.AddToScheme(scheme) }

// New describes the service to [manager.Main].
func New() manager.Service {
	var poll time.Duration
	return manager.Service{
		Name:        name,
		AddToScheme: AddToScheme,
		AddFlags: func(flags *pflag.FlagSet) {
			flags.DurationVar(&poll, "poll-interval", 5*time.Minute, "how often the Git servers are read again")
		},
		Validate: func() error {
			if poll < time.Second {
				return fmt.Errorf("--poll-interval %s: it must be at least 1s", poll)
			}
			return nil
		},
		MaxBackoff:  15 * time.Second,
		Cache:       caching,
		Controllers: registry(&poll),
		Webhooks:    webhook.Setup,
	}
}

// registry is the table that --controllers picks from. Each alias is iceberg's name.
func registry(poll *time.Duration) []manager.Controller {
	kinds := []client.Object{&v1alpha1.WorkspaceClass{}, &v1alpha1.Workspace{}, &v1alpha1.Environment{}}
	engine := &controller.Mirror{FieldManager: "quintet-" + name}
	mirroring := func(rules mirror.Rules) func(context.Context, *manager.Manager) error {
		return func(ctx context.Context, m *manager.Manager) error { return engine.Add(ctx, m, rules) }
	}
	return []manager.Controller{
		{Name: "workspace", Aliases: []string{"WorkspaceTemplateToGroup"}, Needs: kinds, Setup: func(_ context.Context, m *manager.Manager) error {
			return controller.SetupWorkspaces(m, *poll)
		}},
		{Name: "deployment", Aliases: []string{"DeploymentToEnv"}, Needs: kinds, Setup: mirroring(mirror.Deployments{})},
	}
}

func caching(options manager.Options) map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{
		&corev1.Secret{}: {Namespaces: map[string]cache.Config{options.ServiceNamespace: {}}},
		// --namespace limits only where we mirror: every namespace still gets its Environment.
		&v1alpha1.Environment{}: {Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
	}
}
