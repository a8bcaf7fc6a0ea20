// Package webhook serves admission and conversion. The rules are in packages admit
// and convert; what is here needs a cluster.
package webhook

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/shared/manager"
)

// The API server converts a v1alpha1 request for the webhooks that ask for v1beta1. An
// overrider's webhook fails open, so that an outage never holds up a namespace's deletion.
//
// +kubebuilder:webhook:name=default.yurtappdaemon.quintet.dev,path=/mutate-apps-openyurt-io-v1alpha1-yurtappdaemon,mutating=true,groups=apps.openyurt.io,versions=v1alpha1,resources=yurtappdaemons,verbs=create;update,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=validate.yurtappdaemon.quintet.dev,path=/validate-apps-openyurt-io-v1alpha1-yurtappdaemon,mutating=false,groups=apps.openyurt.io,versions=v1alpha1,resources=yurtappdaemons,verbs=create;update,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=default.yurtappset.quintet.dev,path=/mutate-apps-openyurt-io-v1beta1-yurtappset,mutating=true,groups=apps.openyurt.io,versions=v1beta1,resources=yurtappsets,verbs=create;update,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=validate.yurtappset.quintet.dev,path=/validate-apps-openyurt-io-v1beta1-yurtappset,mutating=false,groups=apps.openyurt.io,versions=v1beta1,resources=yurtappsets,verbs=create;update,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=validate.yurtappoverrider.quintet.dev,path=/validate-apps-openyurt-io-v1alpha1-yurtappoverrider,mutating=false,groups=apps.openyurt.io,versions=v1alpha1,resources=yurtappoverriders,verbs=create;update;delete,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1

// Setup registers the webhooks of daemons, sets and overriders.
func Setup(_ context.Context, m *manager.Manager) error {
	apps := appHooks{m, observe.NewTurns(longestTurn, turnPatience)}
	m.GetWebhookServer().Register("/mutate-apps-openyurt-io-v1alpha1-yurtappdaemon", mutator(apps.mutateDaemon))
	m.GetWebhookServer().Register("/mutate-apps-openyurt-io-v1beta1-yurtappset", mutator(apps.mutateSet))
	return errors.Join(
		builder.WebhookManagedBy(m, &v1alpha1.YurtAppDaemon{}).
			WithValidator(manager.Validator[*v1alpha1.YurtAppDaemon]{Write: apps.validateDaemon}).Complete(),
		builder.WebhookManagedBy(m, &v1beta1.YurtAppSet{}).
			WithConverter(converter(&v1beta1.YurtAppSet{}, &v1alpha1.YurtAppSet{}, convert.SetDown, convert.SetUp)).
			WithValidator(manager.Validator[*v1beta1.YurtAppSet]{Write: apps.validateSet}).Complete(),
		builder.WebhookManagedBy(m, &v1alpha1.YurtAppOverrider{}).
			WithValidator(manager.Validator[*v1alpha1.YurtAppOverrider]{
				Judged: func(o *v1alpha1.YurtAppOverrider) any { return []any{o.Subject, o.Entries} },
				Write:  apps.validateOverrider, Remove: apps.validateOverriderDelete,
			}).Complete(),
	)
}

func converter[Hub, Spoke client.Object](hub Hub, spoke Spoke, down func(Hub, Spoke), up func(Spoke, Hub)) func(*runtime.Scheme) (conversion.Converter, error) {
	return conversion.NewHubSpokeConverter(hub, conversion.NewSpokeConverter(spoke,
		func(_ context.Context, in Hub, out Spoke) error { down(in, out); return nil },
		func(_ context.Context, in Spoke, out Hub) error { up(in, out); return nil },
	))
}

func refuse(kind, name string, errs field.ErrorList) error {
	return apierrors.NewInvalid(v1beta1.GroupVersion.WithKind(kind).GroupKind(), name, errs)
}

// unchecked is the warning for a lookup that failed. Failing to advise refuses nothing.
func unchecked(what string, err error) []string {
	return []string{what + " was not checked: " + err.Error()}
}
