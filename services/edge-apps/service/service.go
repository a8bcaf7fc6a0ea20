// Package service is edge-apps as its command and the kubectl plugin see it.
package service

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/controller"
	"quintet.dev/services/edge-apps/internal/webhook"
	"quintet.dev/shared/manager"
)

// AddToScheme adds every version of the service's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(v1alpha1.AddToScheme(scheme), v1beta1.AddToScheme(scheme))
}

// New describes the service, for [manager.Main].
func New() manager.Service {
	var propagate bool
	return manager.Service{
		Name:        "edge-apps",
		AddToScheme: AddToScheme,
		AddFlags: func(flags *pflag.FlagSet) {
			flags.BoolVar(&propagate, "enable-sync-nodepool-configurations", true, "put each pool's labels, annotations and taints on its nodes")
		},
		Cache: controller.Cache,
		Controllers: []manager.Controller{
			{
				Name:  "nodepool",
				Needs: []client.Object{&v1beta1.NodePool{}},
				Setup: func(ctx context.Context, m *manager.Manager) error { return controller.SetupPools(ctx, m, propagate) },
			},
			{
				Name:  "yurtappdaemon",
				Needs: []client.Object{&v1alpha1.YurtAppDaemon{}, &v1alpha1.YurtAppOverrider{}, &v1beta1.NodePool{}},
				Setup: controller.SetupDaemons,
			},
			{Name: "yurtappset", Needs: []client.Object{&v1beta1.YurtAppSet{}}, Setup: controller.SetupSets},
		},
		Webhooks:      webhook.Setup,
		ConvertedCRDs: []string{"nodepools.apps.openyurt.io", "yurtappsets.apps.openyurt.io"},
	}
}
