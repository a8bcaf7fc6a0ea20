// Package webhook refuses specs that cannot work, and warns of what will not happen.
package webhook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/unbuilt"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/manager"
)

// +kubebuilder:webhook:name=ytsaurus.ytsaurus.quintet.dev,path=/validate-cluster-ytsaurus-tech-v1-ytsaurus,mutating=false,failurePolicy=fail,sideEffects=None,groups=cluster.ytsaurus.tech,resources=ytsaurus,verbs=create;update,versions=v1,admissionReviewVersions=v1
// +kubebuilder:webhook:name=unbuilt.ytsaurus.quintet.dev,path=/warn-unbuilt,mutating=false,failurePolicy=ignore,sideEffects=None,groups=cluster.ytsaurus.tech,resources=chyts;spyts;remoteytsaurus;remotedatanodes;remoteexecnodes;remotetabletnodes;offshoredatagateways,verbs=create;update,versions=v1,admissionReviewVersions=v1

// Setup registers the webhooks.
func Setup(m *manager.Manager, options controller.Options) error {
	m.GetWebhookServer().Register("/warn-unbuilt", &admission.Webhook{
		Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
			return admission.Allowed("").WithWarnings(unbuilt.KindWarnings(request.Kind.Kind, request.Name)...)
		}),
	})
	return builder.WebhookManagedBy(m, &ytv1.Ytsaurus{}).WithValidator(validator{m.GetAPIReader(), options}).Complete()
}

type validator struct {
	// live is not the cache, which may cover other namespaces than the request's.
	live    client.Reader
	options controller.Options
}

func (v validator) cluster(yt *ytv1.Ytsaurus) layout.Cluster {
	return layout.Cluster{Ytsaurus: yt, Domain: v.options.Domain}
}

func (v validator) ValidateCreate(ctx context.Context, yt *ytv1.Ytsaurus) (admission.Warnings, error) {
	var others ytv1.YtsaurusList
	if err := v.live.List(ctx, &others, client.InNamespace(yt.Namespace)); err != nil {
		return nil, fmt.Errorf("looking for another Ytsaurus in namespace %s: %w", yt.Namespace, err)
	}
	found := validate.Cluster(v.cluster(yt))
	for i := range others.Items {
		if err := validate.Neighbour(yt, &others.Items[i]); err != nil {
			found.Errors = append(found.Errors, err)
		}
	}
	return append(found.Warnings, unbuilt.Warnings(yt)...), refusal(yt, found.Errors)
}

func (v validator) ValidateUpdate(ctx context.Context, before, yt *ytv1.Ytsaurus) (admission.Warnings, error) {
	// An empty list of roles differs from none, which only Change can tell.
	change := validate.Change(before, yt)
	if len(change.Errors) == 0 && equality.Semantic.DeepEqual(before.Spec, yt.Spec) {
		return nil, nil
	}
	found := validate.Cluster(v.cluster(yt))
	warnings := slices.Concat(found.Warnings, change.Warnings, unbuilt.Warnings(yt))
	if err := refusal(yt, append(found.Errors, change.Errors...)); err != nil {
		return warnings, err
	}
	return append(warnings, v.cost(ctx, yt)...), nil
}

func (validator) ValidateDelete(context.Context, *ytv1.Ytsaurus) (admission.Warnings, error) {
	return nil, nil
}

// cost says which running groups a spec would leave behind.
func (v validator) cost(ctx context.Context, yt *ytv1.Ytsaurus) []string {
	var outdated []string
	records, err := controller.Records(ctx, v.live, yt)
	if err == nil {
		outdated, err = plan.Outdated(v.cluster(yt), records)
	}
	switch {
	case err != nil:
		return []string{"what this change would restart was not checked: " + err.Error()}
	case len(outdated) > 0:
		return []string{fmt.Sprintf("{%s} would have to restart, and updates are not built yet: no pod is replaced, and the cluster goes to UpdateBlocked", strings.Join(outdated, " "))}
	}
	return nil
}

func refusal(yt *ytv1.Ytsaurus, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(ytv1.GroupVersion.WithKind("Ytsaurus").GroupKind(), yt.Name, errs)
}
