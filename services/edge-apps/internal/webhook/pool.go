package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/admit"
	"quintet.dev/services/edge-apps/internal/convert"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/unbuilt"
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
	warnings := admit.PoolWarnings(pool)
	if old != nil && (!maps.Equal(old.Labels, pool.Labels) || unbuilt.Held(old) != unbuilt.Held(pool) ||
		!equality.Semantic.DeepEqual(old.Spec.Taints, pool.Spec.Taints)) {
		warnings = append(warnings, h.cost(ctx, old, *pool)...)
	}
	return warnings, nil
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
	return h.cost(ctx, pool), nil
}

// cost says what the daemons that select old do once the pool is as after has it, or gone.
func (h poolHooks) cost(ctx context.Context, old *v1beta1.NodePool, after ...v1beta1.NodePool) []string {
	const what = "the cost of this change"
	var daemons v1alpha1.YurtAppDaemonList
	if err := h.GetClient().List(ctx, &daemons); err != nil {
		return unchecked(what, err)
	}
	overriders, err := observe.Overriders(ctx, h.GetClient(), metav1.NamespaceAll)
	if err != nil {
		return unchecked(what, err)
	}
	var warnings []string
	for i := range daemons.Items {
		daemon := &daemons.Items[i]
		if !plan.Selects(daemon, old) || len(unbuilt.Daemon(daemon, overriders)) > 0 {
			continue
		}
		app, _ := plan.Parse(daemon)
		if app == nil {
			continue
		}
		workloads, err := observe.Workloads(ctx, h.GetClient(), app, client.MatchingLabels{v1beta1.PoolNameLabel: old.Name})
		if err != nil {
			return unchecked(what, err)
		}
		for _, cost := range app.Plan(plan.Seen{Pools: after, Workloads: workloads}).Cost() {
			warnings = append(warnings, fmt.Sprintf("YurtAppDaemon %s: %s", client.ObjectKeyFromObject(daemon), cost))
		}
	}
	slices.Sort(warnings)
	return warnings
}
