// Package link is what the controllers of all four pool kinds share: the way from a pool
// to its Cluster, parent and AWS account, pausing, and what wakes a pool.
package link

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/identity"
	"quintet.dev/services/aws-pools/internal/ocm"
	"quintet.dev/shared/manager"
)

// Options are the service's own flags.
type Options struct {
	Endpoints            cloud.Endpoints
	CAPANamespace        string
	PollInterval         time.Duration
	EnableIAM            bool
	AllowAdditionalRoles bool
	MachinePoolMachines  bool
	ROSAExclusive        bool
	OCMTokenURL          string

	endpoints string
	env       *Env
}

// AddFlags adds the flags. Call [Options.Validate] once they are parsed.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.endpoints, "service-endpoints", "", "AWS `addresses` to use in place of the usual ones and of AWS_ENDPOINT_URL, as REGION:service=URL,service=URL;REGION2:...")
	flags.StringVar(&o.CAPANamespace, "capa-namespace", "capa-system", "`namespace` of Cluster API Provider AWS, which holds the Secrets of static identities and ROSA's shared credentials")
	flags.DurationVar(&o.PollInterval, "poll-interval", time.Minute, "how often pools are compared with AWS")
	flags.BoolVar(&o.EnableIAM, "enable-iam", false, "create and delete the IAM roles of node groups and Fargate profiles")
	flags.BoolVar(&o.AllowAdditionalRoles, "allow-additional-roles", false, "permit spec.roleAdditionalPolicies; needs --enable-iam")
	flags.BoolVar(&o.MachinePoolMachines, "machine-pool-machines", false, "make an AWSMachine for each instance of an AWSMachinePool")
	flags.BoolVar(&o.ROSAExclusive, "rosa-exclusive", false, "serve every ROSAMachinePool, not only those handed over; use it only if no other controller serves them")
	flags.StringVar(&o.OCMTokenURL, "ocm-token-url", ocm.DefaultTokenURL, "`address` that trades ROSA credentials for OCM tokens; OCM_TOKEN_URL replaces the default")
	flags.Bool("tag-unmanaged-network-resources", true, "has no effect on pools, as in Cluster API Provider AWS: no network resource is ever tagged")
}

// Validate checks the flags. Its error names the flag.
func (o *Options) Validate() (err error) {
	if o.Endpoints, err = cloud.ParseEndpoints(o.endpoints); err != nil {
		return fmt.Errorf("--service-endpoints: %w", err)
	}
	if faults := validation.IsDNS1123Label(o.CAPANamespace); len(faults) > 0 {
		return fmt.Errorf("--capa-namespace is %q: %s", o.CAPANamespace, strings.Join(faults, "; "))
	}
	if o.PollInterval < time.Second {
		return fmt.Errorf("--poll-interval is %s; use at least 1s", o.PollInterval)
	}
	if o.AllowAdditionalRoles && !o.EnableIAM {
		return errors.New("--allow-additional-roles needs --enable-iam; set both or neither")
	}
	if err := ocm.CheckURL(o.OCMTokenURL); err != nil {
		return fmt.Errorf("--ocm-token-url %w", err)
	}
	return nil
}

// Env is what all passes share, whatever their kind.
type Env struct {
	Options *Options
	Client  client.Client
	// Live reads past the cache. It is the only way to a Secret's content.
	Live   client.Reader
	Events events.EventRecorder

	identities identity.Resolver
	sessions   *cloud.Sessions
	poller     *cloud.Poller
}

// environment makes the one Env when the first controller asks for it.
func (o *Options) environment(m *manager.Manager) (*Env, error) {
	if o.env != nil {
		return o.env, nil
	}
	o.env = &Env{
		Options: o, Client: m.GetClient(), Live: m.GetAPIReader(), Events: m.Events,
		identities: identity.Resolver{Cache: m.GetClient(), Live: m.GetAPIReader(), SecretNamespace: o.CAPANamespace},
		sessions:   cloud.NewSessions(o.Endpoints), poller: cloud.NewPoller(o.PollInterval),
	}
	return o.env, m.Add(o.env.poller)
}
