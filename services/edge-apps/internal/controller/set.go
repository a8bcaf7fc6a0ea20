package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/unbuilt"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=apps.openyurt.io,resources=yurtappsets,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps.openyurt.io,resources=yurtappsets/status,verbs=update

// SetupSets adds a controller that only says, in each set's Ready, that sets are not
// reconciled. It leaves status.observedGeneration alone: that records how far OpenYurt got.
func SetupSets(_ context.Context, m *manager.Manager) error {
	return m.NewController("yurtappset").
		// Ignoring status changes avoids a fight with OpenYurt's controller, if that still runs.
		For(&v1beta1.YurtAppSet{}, builder.WithPredicates(predicate.Or(
			predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Complete(manager.Reconciler(m, setReconciler{m}))
}

type setReconciler struct{ *manager.Manager }

func (r setReconciler) Reconcile(ctx context.Context, set *v1beta1.YurtAppSet) (reconcile.Result, error) {
	return scope.New(r.GetClient(), set).Report(ctx, condition.Invalid(unbuilt.Reason, "%s", unbuilt.Set))
}
