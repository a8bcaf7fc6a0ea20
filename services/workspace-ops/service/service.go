// Package service is workspace-ops as its main function and the command line see it.
package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/application"
	"quintet.dev/services/workspace-ops/internal/iceberg"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/kubesphere/cluster"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/mirror/engine"
	"quintet.dev/services/workspace-ops/internal/plan"
	repositories "quintet.dev/services/workspace-ops/internal/repository/reconciler"
	"quintet.dev/services/workspace-ops/internal/vhost"
	"quintet.dev/services/workspace-ops/internal/webhook"
	"quintet.dev/shared/manager"
)

const name = "workspace-ops"

// AddToScheme adds the custom kinds that the service reads.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(v1alpha1.AddToScheme(scheme), application.AddToScheme(scheme), kubesphere.AddToScheme(scheme))
}

// New describes the service to [manager.Main].
func New() manager.Service {
	var poll time.Duration
	var legacy iceberg.File
	mirrors := &engine.Engine{FieldManager: "quintet-" + name}
	return manager.Service{
		Name:        name,
		AddToScheme: AddToScheme,
		Inspector:   Inspector,
		AddFlags: func(flags *pflag.FlagSet) {
			flags.DurationVar(&poll, "poll-interval", 5*time.Minute, "how often the Git servers are read again")
			legacy.AddFlag(flags)
		},
		Validate: func() error {
			if poll < time.Second {
				return fmt.Errorf("--poll-interval %s: it must be at least 1s", poll)
			}
			return legacy.Validate()
		},
		MaxBackoff: 15 * time.Second,
		Cache:      caching,
		Sieves: func(m *manager.Manager) map[client.Object]manager.Sieve {
			return mirrors.Sieves(m.GetCache(), needed(m.Options))
		},
		Controllers: registry(&poll, &legacy, mirrors),
		Webhooks:    webhook.Setup,
	}
}

// registry is the table that --controllers picks from. Each alias is iceberg's name.
func registry(poll *time.Duration, legacy *iceberg.File, mirrors *engine.Engine) []manager.Controller {
	kinds := []client.Object{&v1alpha1.WorkspaceClass{}, &v1alpha1.Workspace{}, &v1alpha1.Environment{}}
	mirroring := func(rules ...mirror.Rules) func(context.Context, *manager.Manager) error {
		return func(ctx context.Context, m *manager.Manager) error { return mirrors.Add(ctx, m, rules...) }
	}
	shared := &common{poll: poll}
	return []manager.Controller{
		{Name: "workspace", Aliases: []string{"WorkspaceTemplateToGroup"}, Needs: kinds, Setup: func(ctx context.Context, m *manager.Manager) error {
			return errors.Join(shared.workspaces(ctx, m), cluster.Setup(m), legacy.Setup(m))
		}},
		{Name: "member", Aliases: []string{"RolebindingToMember"}, Needs: kinds, Setup: shared.workspaces},
		{Name: "user", Aliases: []string{"UserToUser"}, Needs: kinds, Setup: shared.accounts},
		{Name: "application", Aliases: []string{"AppToProject"}, Needs: append(kinds, &v1alpha1.Repository{}), Setup: func(ctx context.Context, m *manager.Manager) error {
			if err := mirrors.Add(ctx, m, mirror.Applications{}); err != nil {
				return err
			}
			return repositories.Setup(ctx, m, shared.pool(m), *poll)
		}},
		{Name: "deployment", Aliases: []string{"DeploymentToEnv"}, Needs: kinds, Setup: mirroring(mirror.Deployments{})},
		{Name: "service", Aliases: []string{"ServiceToEnv"}, Needs: kinds, Setup: mirroring(mirror.Services{})},
		{Name: "ingress", Aliases: []string{"PatchIngress"}, Needs: kinds, Setup: func(ctx context.Context, m *manager.Manager) error {
			if err := vhost.Setup(ctx, m); err != nil {
				return err
			}
			return mirrors.Add(ctx, m, mirror.Ingresses{})
		}},
		{Name: "secret", Aliases: []string{"SecretToEnv"}, Needs: kinds, Setup: mirroring(mirror.Secrets{}, mirror.ConfigMaps{})},
		{Name: "volume", Aliases: []string{"PersistentVolume"}, Needs: kinds, Setup: mirroring(mirror.Claims{})},
	}
}

// needed picks the Secrets that the service reads for other ends than mirroring.
func needed(options manager.Options) func(*corev1.Secret) bool {
	return func(secret *corev1.Secret) bool {
		return secret.Namespace == options.ServiceNamespace || secret.Name == plan.PullSecretName
	}
}

func caching(options manager.Options) map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{
		&corev1.Secret{}:             engine.SecretCache(needed(options)),
		&appsv1.ControllerRevision{}: engine.RevisionCache(),
		// --namespace limits only where we mirror: every namespace still gets its Environment.
		&corev1.ServiceAccount{}: {Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
		&v1alpha1.Environment{}:  {Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
		&v1alpha1.Repository{}:   {Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
		&rbacv1.RoleBinding{}:    {Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
	}
}
