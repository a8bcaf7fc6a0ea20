package webhook

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// +kubebuilder:webhook:name=default.nodepool.quintet.dev,path=/mutate-apps-openyurt-io-v1beta1-nodepool,mutating=true,groups=apps.openyurt.io,versions=v1beta1,resources=nodepools,verbs=create,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=validate.nodepool.quintet.dev,path=/validate-apps-openyurt-io-v1beta1-nodepool,mutating=false,groups=apps.openyurt.io,versions=v1beta1,resources=nodepools,verbs=create;update;delete,failurePolicy=fail,sideEffects=None,admissionReviewVersions=v1

// SetupPools registers the webhooks of pools and of nodes.
func SetupPools(m *manager.Manager, propagate bool) error {
	pools, nodes := poolHooks{m}, nodeHooks{m, propagate}
	m.GetWebhookServer().Register("/mutate--v1-node", &admission.Webhook{Handler: admission.HandlerFunc(nodes.mutate)})
	return errors.Join(
		builder.WebhookManagedBy(m, &corev1.Node{}).WithValidator(manager.Validator[*corev1.Node]{Write: nodes.validate}).Complete(),
		// The paths are spelt out, since the scheme may have the type under a newer version.
		builder.WebhookManagedBy(m, &v1beta1.NodePool{}).
			WithConverter(converter(&v1beta1.NodePool{}, &v1alpha1.NodePool{}, convert.PoolDown, convert.PoolUp)).
			WithDefaulter(pools).WithDefaulterCustomPath("/mutate-apps-openyurt-io-v1beta1-nodepool").
			WithValidator(manager.Validator[*v1beta1.NodePool]{Write: pools.validate, Remove: pools.validateDelete}).
			WithValidatorCustomPath("/validate-apps-openyurt-io-v1beta1-nodepool").Complete(),
	)
}

type poolHooks struct{ *manager.Manager }

func (poolHooks) Default(_ context.Context, pool *v1beta1.NodePool) error {
	admit.DefaultPool(pool)
	return nil
}

func (h poolHooks) validate(ctx context.Context, pool, old *v1beta1.NodePool) (admission.Warnings, error) {
	if errs := admit.Pool(pool, old); len(errs) > 0 {
		return nil, refuse("NodePool", pool.Name, errs)
	}
	return append(admit.PoolWarnings(pool), h.effects(ctx, old, pool)...), nil
}

func (h poolHooks) validateDelete(ctx context.Context, pool *v1beta1.NodePool) (admission.Warnings, error) {
	// A stored pool's name may be too long for any node's label, and for a selector.
	if len(validation.IsValidLabelValue(pool.Name)) > 0 {
		return nil, nil
	}
	// Not from the cache: a node that has just left must not block, nor one just joined be missed.
	var nodes metav1.PartialObjectMetadataList
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := h.GetAPIReader().List(ctx, &nodes, client.MatchingLabels{v1beta1.NodePoolLabel: pool.Name}); err != nil {
		return nil, fmt.Errorf("listing the pool's nodes: %w", err)
	}
	var names []string
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	if len(names) > 0 {
		return nil, fmt.Errorf("pool %s still has the nodes %s; delete them, or annotate them %s=true and remove their labels %s and %s",
			pool.Name, condition.Names(names), admit.AllowPoolChange, v1beta1.NodePoolLabel, v1beta1.DesiredNodePoolLabel)
	}
	return h.effects(ctx, pool, nil), nil
}
