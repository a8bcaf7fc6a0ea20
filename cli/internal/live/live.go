// Package live connects to the cluster that kubectl's flags name.
package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	dialTimeout = 5 * time.Second
	// requestTimeout holds where --request-timeout gives none.
	requestTimeout = time.Minute
	// guessedServer is what client-go tries when it finds no configuration.
	guessedServer = "http://localhost:8080"
)

// Connection is a cluster that has answered.
type Connection struct {
	client.Client
	// Dynamic has no time limit of its own, so that it can watch.
	Dynamic dynamic.Interface
	// Timeout is the time limit of one request.
	Timeout time.Duration
	// Namespace is that of -n, in which case Explicit is set, or else the context's.
	Namespace string
	Explicit  bool

	groups []*restmapper.APIGroupResources
	// names also knows short names.
	names meta.RESTMapper
}

// Connect asks the API server which kinds it has. It does not use kubectl's cache of them,
// which for hours would hide a service that was just installed.
func Connect(ctx context.Context, flags *genericclioptions.ConfigFlags, scheme *runtime.Scheme) (*Connection, error) {
	config, err := configure(flags)
	if err != nil {
		return nil, err
	}
	c := &Connection{Timeout: config.Timeout}
	if c.Namespace, c.Explicit, err = flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	limited, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfigAndClient(config, limited)
	if err != nil {
		return nil, err
	}
	host := withoutLogin(config.Host)
	if err := greet(ctx, server, host); err != nil {
		return nil, err
	}
	kinds := memory.NewMemCacheClient(server)
	if c.groups, err = restmapper.GetAPIGroupResources(kinds); err != nil {
		return nil, fmt.Errorf("asking %s for its kinds: %w", host, err)
	}
	mapper := restmapper.NewDiscoveryRESTMapper(c.groups)
	c.names = restmapper.NewShortcutExpander(mapper, kinds, nil)
	if c.Client, err = client.New(config, client.Options{HTTPClient: limited, Scheme: scheme, Mapper: mapper}); err != nil {
		return nil, err
	}
	c.Dynamic, err = dynamic.NewForConfigAndClient(config, &http.Client{Transport: limited.Transport})
	return c, err
}

func configure(flags *genericclioptions.ConfigFlags) (*rest.Config, error) {
	config, err := flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	if config.Host == guessedServer && *flags.APIServer == "" {
		raw, err := flags.ToRawKubeConfigLoader().RawConfig()
		if err != nil || len(raw.Clusters) == 0 || raw.CurrentContext+*flags.Context+*flags.ClusterName == "" {
			return nil, errors.New("no cluster is chosen; set KUBECONFIG, or give --kubeconfig or --context")
		}
	}
	config.QPS = -1
	config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
	config.WarningHandlerWithContext = listener{}
	if config.Timeout == 0 {
		config.Timeout = requestTimeout
	}
	return config, nil
}

// withoutLogin returns a server's address with no user or password, for messages.
func withoutLogin(host string) string {
	address, err := url.Parse(host)
	if err != nil || address.User == nil {
		return host
	}
	address.User = nil
	return address.String()
}

// greet tries once, where discovery would go on trying for many seconds.
func greet(ctx context.Context, server discovery.DiscoveryInterface, host string) error {
	err := server.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the cluster at %s: %w", host, failed.Err)
	}
	switch {
	case err == nil, apierrors.IsForbidden(err):
		return nil
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept your credentials; log in again", host)
	}
	return fmt.Errorf("cannot use the cluster at %s: %w", host, err)
}
