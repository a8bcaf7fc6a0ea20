package service

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/inspector"
	"quintet.dev/shared/inspect"
)

// Inspector returns what the kubectl plugin's plan, why, status and check need of the service.
func Inspector() inspect.Service {
	return inspect.Service{
		Name:    inspector.ServiceName,
		Kinds:   []client.Object{&v1beta1.NodePool{}, &v1alpha1.YurtAppDaemon{}, &v1beta1.YurtAppSet{}, &v1alpha1.YurtAppOverrider{}},
		Plan:    inspector.Plan,
		Why:     inspector.Why,
		Summary: inspector.Summary,
		Check:   inspector.Check,
	}
}
