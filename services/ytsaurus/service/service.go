// Package service is the ytsaurus service, for its binary and for the command line.
package service

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/webhook"
	"quintet.dev/shared/manager"
)

// AddToScheme registers the service's kinds.
func AddToScheme(scheme *runtime.Scheme) error { return ytv1.AddToScheme(scheme) }

// defaultDomain honours the variable that ytsaurus-k8s-operator reads.
func defaultDomain() string { return cmp.Or(os.Getenv("K8S_CLUSTER_DOMAIN"), layout.DefaultDomain) }

// New describes the service to [manager.Main].
func New() manager.Service {
	var options controller.Options
	return manager.Service{
		Name:        "ytsaurus",
		AddToScheme: AddToScheme,
		AddFlags: func(flags *pflag.FlagSet) {
			flags.StringVar(&options.Domain, "cluster-domain", defaultDomain(), "the Kubernetes cluster's DNS `domain`; $K8S_CLUSTER_DOMAIN sets the default")
			flags.StringVar(&options.Instance, "operator-instance", "", "serve the clusters whose label ytsaurus.tech/operator-instance has this `name` (default: those with none)")
		},
		Validate: func() error {
			if len(validation.IsDNS1123Subdomain(options.Domain)) > 0 {
				return fmt.Errorf("--cluster-domain %q: give a DNS name, such as %s", options.Domain, layout.DefaultDomain)
			}
			if problems := validation.IsValidLabelValue(options.Instance); len(problems) > 0 {
				return fmt.Errorf("--operator-instance %q: %s", options.Instance, problems[0])
			}
			return nil
		},
		Cache: func(manager.Options) map[client.Object]cache.ByObject { return controller.Cache() },
		Controllers: []manager.Controller{{
			Name:  "ytsaurus",
			Needs: []client.Object{&ytv1.Ytsaurus{}},
			Setup: func(_ context.Context, m *manager.Manager) error { return controller.Setup(m, options) },
		}},
		Webhooks: func(_ context.Context, m *manager.Manager) error { return webhook.Setup(m, options) },
	}
}
