// Package manager runs a service: its flags, logging, leader election, probes,
// metrics, webhook certificates and shutdown.
package manager

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"

	"quintet.dev/shared/apply"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/roster"
)

// ShardLabel is the label that --watch-filter selects by, unless a service names another.
const ShardLabel = "quintet.dev/shard"

// Service describes one service. Only Name, AddToScheme and Controllers are required.
type Service struct {
	// Name is the binary's. With "quintet-" before it, it also names the lease, the
	// field manager and the webhook configurations.
	Name string
	// AddToScheme adds the service's kinds. Kubernetes' own are already there.
	AddToScheme func(*runtime.Scheme) error
	// SchemeFor takes the place of AddToScheme once the cluster is known, for a service
	// that adapts to the versions that it serves.
	SchemeFor func(scheme *runtime.Scheme, served func(schema.GroupVersionKind) (bool, error)) error
	// AddFlags adds the service's own flags.
	AddFlags func(*pflag.FlagSet)
	// Validate checks them, before anything is started. Its error names the flag.
	Validate func() error
	// ShardLabel replaces the default, [ShardLabel].
	ShardLabel string
	// MaxBackoff is the longest wait before a failed call is retried. It defaults to a minute.
	MaxBackoff time.Duration
	// Cache limits what is cached of some kinds. A transform must keep managedFields on
	// the kinds that are applied.
	Cache func(Options) map[client.Object]cache.ByObject
	// Sieves keeps objects of some kinds out of the cache. They see each before its transform does.
	Sieves func(*Manager) map[client.Object]Sieve
	// Uncached kinds are always read from the API server.
	Uncached []client.Object
	// Controllers are those that --controllers picks from.
	Controllers []Controller
	// Webhooks registers the service's webhooks, unless they are switched off.
	Webhooks func(context.Context, *Manager) error
	// CertificateSecret names the Secret with the webhooks' certificates, if that is not
	// to have the name of their Service.
	CertificateSecret string
	// ConvertedCRDs names the CRDs whose conversion webhook needs the service's CA.
	ConvertedCRDs []string
	// Inspector gives the metrics their kinds, and how each object stands.
	Inspector func() inspect.Service
	// Assigned keeps out of the metrics those objects that [Manager.Serves] admits, but
	// that are another operator's.
	Assigned func(*Manager, client.Object) bool
}

// Controller is one entry in a service's table of controllers.
type Controller struct {
	// Name and Aliases are what --controllers accepts, in any case.
	Name    string
	Aliases []string
	// Needs has an object of each custom kind without which it cannot start.
	Needs []client.Object
	// Setup adds the controller to the manager.
	Setup func(context.Context, *Manager) error
}

// Manager is controller-runtime's, with what every service needs beside it.
type Manager struct {
	ctrlmanager.Manager
	Options Options
	Applier *apply.Applier
	Events  events.EventRecorder

	service     Service
	controllers []Controller
	optional    map[string]*Optional
	metadata    metadata.Interface
	rosters     map[string]*roster.Roster
}

// Runs reports whether --controllers has picked the controller of that name.
func (m *Manager) Runs(name string) bool {
	return slices.ContainsFunc(m.controllers, func(c Controller) bool { return c.Name == name })
}

func (s Service) servesWebhooks(o Options) bool { return s.Webhooks != nil && o.WebhookPort > 0 }

func (s Service) objectName() string { return "quintet-" + s.Name }
