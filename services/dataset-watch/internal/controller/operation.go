package controller

import (
	"cmp"
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/unbuilt"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// SetupOperations adds the controllers of the four kinds of data operation. They only
// say that nothing will run.
func SetupOperations(m *manager.Manager) error {
	return errors.Join(
		setupOperation(m, "dataload", &fluid.DataLoad{}, func(o *fluid.DataLoad) *fluid.OperationStatus { return &o.Status }),
		setupOperation(m, "dataprocess", &fluid.DataProcess{}, func(o *fluid.DataProcess) *fluid.OperationStatus { return &o.Status }),
		setupOperation(m, "datamigrate", &fluid.DataMigrate{}, func(o *fluid.DataMigrate) *fluid.OperationStatus { return &o.Status }),
		setupOperation(m, "databackup", &fluid.DataBackup{}, func(o *fluid.DataBackup) *fluid.OperationStatus { return &o.Status }),
	)
}

func setupOperation[T client.Object](m *manager.Manager, name string, kind T, status func(T) *fluid.OperationStatus) error {
	return m.NewController(name).For(kind).Complete(manager.Reconciler[T](m, &operationReconciler[T]{client: m.GetClient(), status: status}))
}

type operationReconciler[T client.Object] struct {
	client client.Client
	status func(T) *fluid.OperationStatus
}

func (r *operationReconciler[T]) Reconcile(ctx context.Context, operation T) (reconcile.Result, error) {
	status := r.status(operation)
	if status.Phase == fluid.OperationComplete || status.Phase == fluid.OperationFailed {
		// Fluid ran it, and its result stands.
		return reconcile.Result{}, nil
	}
	s := scope.New(r.client, operation)
	status.Phase, status.Duration = cmp.Or(status.Phase, fluid.OperationPending), cmp.Or(status.Duration, "Unfinished")
	return s.Report(ctx, condition.Invalid(plan.ReasonNotSupported, unbuilt.Operations))
}
