package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/condition"
)

// rivalWebhook is OpenYurt's, which rewrites a daemon's Deployments on every write.
const rivalWebhook = "mutate.apps.v1.deployment"

// ReasonRival is that of an app's Ready condition while OpenYurt's webhook is registered.
const ReasonRival = "OpenYurtActive"

// Rival returns the MutatingWebhookConfiguration that has OpenYurt's Deployment webhook,
// with the problem that this is. Any other error comes with no name.
func Rival(ctx context.Context, reader client.Reader) (name string, err error) {
	var configurations admissionv1.MutatingWebhookConfigurationList
	if err := reader.List(ctx, &configurations, client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("looking for OpenYurt's webhook: %w", err)
	}
	i := slices.IndexFunc(configurations.Items, HasRivalWebhook)
	if i < 0 {
		return "", nil
	}
	name = configurations.Items[i].Name
	return name, condition.Invalid(ReasonRival, "the webhook %s in MutatingWebhookConfiguration %s would rewrite every Deployment, "+
		"so no workload is written; start yurt-manager with --controllers=-nodepool,-yurtappdaemon,-yurtappset,-yurtappoverrider,*", rivalWebhook, name)
}

// HasRivalWebhook reports whether this is a configuration that [Rival] would name.
func HasRivalWebhook(c admissionv1.MutatingWebhookConfiguration) bool {
	return slices.ContainsFunc(c.Webhooks, func(w admissionv1.MutatingWebhook) bool { return strings.HasPrefix(w.Name, rivalWebhook) })
}
