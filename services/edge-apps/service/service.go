// Package service is edge-apps as its command and the kubectl plugin see it.
package service

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/controller"
	"quintet.dev/services/edge-apps/internal/inspector"
	"quintet.dev/services/edge-apps/internal/webhook"
	"quintet.dev/shared/manager"
)

const (
	poolCRD = "nodepools.apps.openyurt.io"
	setCRD  = "yurtappsets.apps.openyurt.io"
)

// controllerOf names the controller that each kind's admission is switched on and off with.
var controllerOf = map[string]string{
	"Node":             "nodepool",
	"NodePool":         "nodepool",
	"YurtAppDaemon":    "yurtappdaemon",
	"YurtAppSet":       "yurtappset",
	"YurtAppOverrider": "yurtappoverrider",
}

// AddToScheme adds every version of the service's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(v1alpha1.AddToScheme(scheme), v1beta1.AddToScheme(scheme))
}

// schemeFor has pools read as v1beta2 where that is served, as from OpenYurt v1.7 on. It is
// the stored version there, so reading needs no conversion by yurt-manager. It only adds
// fields to v1beta1, so that type can read it, but must never write it.
func schemeFor(scheme *runtime.Scheme, served func(schema.GroupVersionKind) (bool, error)) error {
	v1beta2 := schema.GroupVersion{Group: v1beta1.GroupVersion.Group, Version: "v1beta2"}
	newer, err := served(v1beta2.WithKind("NodePool"))
	if err := errors.Join(err, apiextensionsv1.AddToScheme(scheme)); err != nil {
		return err
	}
	if !newer {
		return AddToScheme(scheme)
	}
	scheme.AddKnownTypes(v1beta2, &v1beta1.NodePool{}, &v1beta1.NodePoolList{})
	scheme.AddKnownTypes(v1beta1.GroupVersion, &v1beta1.YurtAppSet{}, &v1beta1.YurtAppSetList{})
	metav1.AddToGroupVersion(scheme, v1beta2)
	metav1.AddToGroupVersion(scheme, v1beta1.GroupVersion)
	return v1alpha1.AddToScheme(scheme)
}

// New describes the service, for [manager.Main].
func New() manager.Service {
	var propagate bool
	return manager.Service{
		Name:        inspector.ServiceName,
		AddToScheme: AddToScheme,
		SchemeFor:   schemeFor,
		AddFlags: func(flags *pflag.FlagSet) {
			flags.BoolVar(&propagate, "enable-sync-nodepool-configurations", true, "put each pool's labels, annotations and taints on its nodes")
		},
		Cache:     controller.Cache,
		Inspector: Inspector,
		// Apps read pools even where OpenYurt keeps them.
		Assigned: func(m *manager.Manager, object client.Object) bool {
			_, pool := object.(*v1beta1.NodePool)
			return !pool || m.Runs(controllerOf["NodePool"])
		},
		Controllers: []manager.Controller{
			{
				Name:  "nodepool",
				Needs: []client.Object{&v1beta1.NodePool{}},
				Setup: func(ctx context.Context, m *manager.Manager) error {
					return errors.Join(controller.SetupPools(ctx, m, propagate), controller.SetupConversion(m, poolCRD))
				},
			},
			{
				Name:  "yurtappdaemon",
				Needs: []client.Object{&v1alpha1.YurtAppDaemon{}, &v1beta1.NodePool{}},
				Setup: controller.SetupDaemons,
			},
			{
				Name:  "yurtappset",
				Needs: []client.Object{&v1beta1.YurtAppSet{}, &v1beta1.NodePool{}},
				Setup: func(ctx context.Context, m *manager.Manager) error {
					return errors.Join(controller.SetupSets(ctx, m), controller.SetupConversion(m, setCRD))
				},
			},
			{
				// An overrider is part of its subject's plan, so it needs no loop of its own.
				Name:  "yurtappoverrider",
				Needs: []client.Object{&v1alpha1.YurtAppOverrider{}},
				Setup: func(context.Context, *manager.Manager) error { return nil },
			},
		},
		Webhooks: func(ctx context.Context, m *manager.Manager) error {
			gated := webhook.Only(m, func(kind string) bool { return m.Runs(controllerOf[kind]) })
			return errors.Join(webhook.Setup(ctx, gated), webhook.SetupPools(gated, propagate))
		},
		ConvertedCRDs: []string{poolCRD, setCRD},
	}
}
