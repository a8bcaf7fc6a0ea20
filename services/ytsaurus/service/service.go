// Package service is the ytsaurus service, for its binary and for the command line.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/release"
	"quintet.dev/services/ytsaurus/internal/remote"
	"quintet.dev/services/ytsaurus/internal/webhook"
	"quintet.dev/shared/manager"
)

// AddToScheme registers the service's kinds.
func AddToScheme(scheme *runtime.Scheme) error { return ytv1.AddToScheme(scheme) }

// defaultDomain honours the variable that ytsaurus-k8s-operator reads.
func defaultDomain() string { return cmp.Or(os.Getenv("K8S_CLUSTER_DOMAIN"), layout.DefaultDomain) }

// checkProxy does not quote the address, which may have a password in it.
func checkProxy(address string) error {
	if address == "" {
		return nil
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return errors.New("--proxy-address: give HOST[:PORT], or an http or https URL with no user in it")
	}
	return nil
}

// New describes the service to [manager.Main].
func New() manager.Service {
	var options controller.Options
	// setup gives each controller the flags, and the one watch on users' ConfigMaps and Secrets.
	setup := func(add func(*manager.Manager, controller.Options) error) func(context.Context, *manager.Manager) error {
		return func(_ context.Context, m *manager.Manager) error {
			if options.Inputs == nil {
				options.Inputs = controller.NewInputs(m)
			}
			return add(m, options)
		}
	}
	return manager.Service{
		Name:        "ytsaurus",
		AddToScheme: AddToScheme,
		AddFlags: func(flags *pflag.FlagSet) {
			flags.StringVar(&options.Domain, "cluster-domain", defaultDomain(), "the Kubernetes cluster's DNS `domain`; $K8S_CLUSTER_DOMAIN sets the default")
			flags.StringVar(&options.Instance, "operator-instance", os.Getenv("WATCH_OPERATOR_INSTANCE"),
				"serve the resources whose label ytsaurus.tech/operator-instance has this `name`, or those with none; $WATCH_OPERATOR_INSTANCE sets the default")
			flags.StringVar(&options.Proxy, "proxy-address", os.Getenv("YTOP_PROXY"),
				"reach every cluster at this `address`, HOST[:PORT] or a URL, in place of its own HTTP proxies; $YTOP_PROXY sets the default")
		},
		Validate: func() error {
			if len(validation.IsDNS1123Subdomain(options.Domain)) > 0 {
				return fmt.Errorf("--cluster-domain %q: give a DNS name, such as %s", options.Domain, layout.DefaultDomain)
			}
			if problems := validation.IsValidLabelValue(options.Instance); len(problems) > 0 {
				return fmt.Errorf("--operator-instance %q: %s", options.Instance, problems[0])
			}
			return checkProxy(options.Proxy)
		},
		Cache:     func(manager.Options) map[client.Object]cache.ByObject { return controller.Cache() },
		Inspector: Inspector,
		Assigned:  func(_ *manager.Manager, object client.Object) bool { return options.Assigned(object) },
		Controllers: slices.Concat([]manager.Controller{{
			Name:  "ytsaurus",
			Needs: []client.Object{&ytv1.Ytsaurus{}},
			Setup: setup(controller.Setup),
		}}, release.Controllers(setup), remote.Controllers(setup)),
		Webhooks: func(_ context.Context, m *manager.Manager) error { return webhook.Setup(m, options) },
	}
}
