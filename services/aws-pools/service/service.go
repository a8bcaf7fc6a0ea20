// Package service is aws-pools as its command and the kubectl plugin see it.
package service

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Published manifests still use it.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/controller"
	"quintet.dev/services/aws-pools/internal/fargate"
	"quintet.dev/services/aws-pools/internal/link"
	nodegroups "quintet.dev/services/aws-pools/internal/nodegroup/controller"
	"quintet.dev/services/aws-pools/internal/rosa"
	"quintet.dev/services/aws-pools/internal/webhook"
	"quintet.dev/shared/manager"
)

// New returns the service, for [manager.Main].
func New() manager.Service {
	options := &link.Options{}
	return manager.Service{
		Name:        "aws-pools",
		AddToScheme: AddToScheme,
		Inspector:   Inspector,
		ShardLabel:  clusterv1.WatchLabel,
		AddFlags:    options.AddFlags,
		Validate:    options.Validate,
		Controllers: []manager.Controller{
			controller.Pools(options),
			nodegroups.New(options),
			fargate.Controller(options),
			rosa.Controller(options),
		},
		Webhooks: func(ctx context.Context, m *manager.Manager) error { return webhook.Setup(ctx, m, options) },
	}
}

// AddToScheme registers the pool kinds and the kinds that the service and [Render] read.
// The types of Cluster API Provider AWS's other kinds are partial, so decode them leniently.
func AddToScheme(s *runtime.Scheme) error {
	return errors.Join(infrav1.AddToScheme(s), capa.AddToScheme(s), clusterv1.AddToScheme(s), clusterv1beta1.AddToScheme(s))
}
