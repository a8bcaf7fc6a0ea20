package watch

import (
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// SetupWebhookWithOptions lets a test give the webhook's controller its own queue.
func SetupWebhookWithOptions(mgr manager.Manager, options controller.Options, _ Controller, extra ...Option) error {
	return setupWebhook(mgr, options, &CertificateBuilder{}, nil, extra)
}
