// Package service is aws-pools as its command and the kubectl plugin see it.
package service

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Published manifests still use it.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/controller"
	"quintet.dev/services/aws-pools/internal/webhook"
	"quintet.dev/shared/manager"
)

// New returns the service, for [manager.Main].
func New() manager.Service {
	var (
		options   controller.Options
		endpoints string
	)
	return manager.Service{
		Name:        "aws-pools",
		AddToScheme: AddToScheme,
		ShardLabel:  clusterv1.WatchLabel,
		AddFlags: func(flags *pflag.FlagSet) {
			flags.StringVar(&endpoints, "service-endpoints", "", "AWS `addresses` to use in place of the usual ones and of AWS_ENDPOINT_URL, as REGION:service=URL,service=URL;REGION2:...")
			flags.StringVar(&options.CAPANamespace, "capa-namespace", "capa-system", "`namespace` of Cluster API Provider AWS, which holds the Secrets of static identities")
			flags.DurationVar(&options.PollInterval, "poll-interval", time.Minute, "how often each pool is compared with AWS")
		},
		Validate: func() (err error) {
			if options.Endpoints, err = cloud.ParseEndpoints(endpoints); err != nil {
				return fmt.Errorf("--service-endpoints: %w", err)
			}
			if faults := validation.IsDNS1123Label(options.CAPANamespace); len(faults) > 0 {
				return fmt.Errorf("--capa-namespace is %q: %s", options.CAPANamespace, strings.Join(faults, "; "))
			}
			if options.PollInterval < time.Second {
				return fmt.Errorf("--poll-interval is %s; use at least 1s", options.PollInterval)
			}
			return nil
		},
		Cache:       controller.Cache,
		Controllers: append([]manager.Controller{controller.Pools(&options)}, controller.Unbuilt()...),
		Webhooks:    webhook.Setup,
	}
}

// AddToScheme registers the pool kinds and the kinds that the service and [Render] read.
// The types of Cluster API Provider AWS's other kinds are partial, so decode them leniently.
func AddToScheme(s *runtime.Scheme) error {
	return errors.Join(infrav1.AddToScheme(s), capa.AddToScheme(s), clusterv1.AddToScheme(s), clusterv1beta1.AddToScheme(s))
}
