package control

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/shared/manager"
)

// sweeper drops the entries that no operation will: someone removed its finalizer, Fluid
// left them, or it now names another Dataset.
type sweeper struct {
	*observer
	client client.Client
}

func setupSweeper(m *manager.Manager, o *observer) error {
	b := m.NewController("operationref").For(&fluid.Dataset{})
	for _, kind := range operation.Kinds {
		object, _ := operation.New(kind)
		b.Watches(object, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
			return []reconcile.Request{request(operation.Of(object).Target())}
		}))
	}
	return b.Complete(manager.Reconciler(m, &sweeper{observer: o, client: m.GetClient()}))
}

func (s *sweeper) Reconcile(ctx context.Context, dataset *fluid.Dataset) (reconcile.Result, error) {
	swept := false
	for _, ref := range operation.Holders(dataset) {
		gone, err := s.abandoned(ctx, ref, dataset)
		if err != nil {
			return reconcile.Result{}, err
		} else if gone {
			operation.SetEntry(dataset, ref, false)
			swept = true
		}
	}
	if !swept {
		return reconcile.Result{}, nil
	}
	if err := saveEntries(ctx, s.client, dataset); !apierrors.IsConflict(err) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: conflictRetry}, nil
}

// abandoned asks the API server too, since the cache may not have a new operation yet.
func (s *sweeper) abandoned(ctx context.Context, ref operation.Ref, dataset *fluid.Dataset) (bool, error) {
	for _, reader := range []client.Reader{s.cache, s.live} {
		if holder, err := s.operation(ctx, reader, ref); err != nil || !operation.Abandons(holder, dataset) {
			return false, err
		}
	}
	return true, nil
}
