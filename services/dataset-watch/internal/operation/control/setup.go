// Package control holds the controllers and webhooks of the data operations.
package control

import (
	"context"
	"errors"
	"maps"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/operation"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/watch"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/owner"
)

// +kubebuilder:rbac:groups=data.fluid.io,resources=dataloads;dataprocesses;datamigrates;databackups,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=data.fluid.io,resources=dataloads/finalizers;dataprocesses/finalizers;datamigrates/finalizers;databackups/finalizers,verbs=update
// +kubebuilder:rbac:groups=data.fluid.io,resources=dataloads/status;dataprocesses/status;datamigrates/status;databackups/status,verbs=update
// +kubebuilder:rbac:groups=data.fluid.io,resources=thinruntimeprofiles,verbs=get
// +kubebuilder:rbac:groups=batch,resources=jobs;cronjobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch

// The cache's indexes of operations.
const (
	indexDatasets = "datasets"
	indexAwaits   = "awaits"
	indexRelease  = "release"
	// indexNeeds says to whose changes an operation listens beyond its own surroundings.
	indexNeeds = "needs"
	needsNodes = "nodes"
)

var indexes = map[string]func(*operation.Operation) []string{
	indexDatasets: func(o *operation.Operation) (values []string) {
		for _, key := range o.Datasets() {
			values = append(values, key.String())
		}
		return values
	},
	indexAwaits: func(o *operation.Operation) (values []string) {
		for _, ref := range o.Awaits() {
			values = append(values, ref.String())
		}
		return values
	},
	indexRelease: func(o *operation.Operation) []string { return []string{o.GetNamespace() + "/" + o.Release()} },
	indexNeeds: func(o *operation.Operation) (values []string) {
		if o.Finished() {
			return nil
		}
		for _, name := range o.Secrets() {
			values = append(values, o.GetNamespace()+"/"+name)
		}
		if o.Kind == fluid.DataLoadKind && (o.IsCron() || o.Status.Phase != fluid.OperationExecuting) {
			values = append(values, needsNodes)
		}
		return values
	},
}

// AddIndexes adds the indexes that [Observe] and the controllers' watches need.
func AddIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	for _, kind := range operation.Kinds {
		for name, values := range indexes {
			object, _ := operation.New(kind)
			if err := indexer.IndexField(ctx, object, name, func(o client.Object) []string { return values(operation.Of(o)) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// Setup adds a controller for each kind, one that records where Jobs ran, and one that
// drops the entries of operations that have gone.
func Setup(ctx context.Context, m *manager.Manager, settings plan.Settings) error {
	if err := AddIndexes(ctx, m.GetFieldIndexer()); err != nil {
		return err
	}
	o := newObserver(m, settings)
	return errors.Join(
		setupKind(m, o, &fluid.DataLoad{}), setupKind(m, o, &fluid.DataProcess{}), setupKind(m, o, &fluid.DataMigrate{}), setupKind(m, o, &fluid.DataBackup{}),
		setupSweeper(m, o),
		watch.SetupDataOpJobWatcherWithReconciler(m, m.ControllerOptions(), &placementReconciler{manager: m, observer: o}),
	)
}

func setupKind[T operation.Object](m *manager.Manager, o *observer, object T) error {
	to := mapper{cache: m.GetCache(), kind: operation.Of(object).Kind}
	keyOf := func(o client.Object) string { return client.ObjectKeyFromObject(o).String() }
	byDataset := to.indexed(indexDatasets, keyOf)
	byRelease := to.indexed(indexRelease, func(o client.Object) string { return o.GetNamespace() + "/" + o.GetLabels()[operation.LabelRelease] })
	b := m.NewController(strings.ToLower(string(to.kind))).For(object).
		Watches(&fluid.Dataset{}, byDataset).
		Watches(&fluid.ThinRuntime{}, byDataset).
		Watches(&corev1.PersistentVolumeClaim{}, byDataset).
		Watches(&batchv1.Job{}, byRelease).
		Watches(&batchv1.CronJob{}, byRelease).
		Watches(&corev1.Pod{}, byRelease, builder.WithPredicates(predicate.NewPredicateFuncs(func(o client.Object) bool { return operation.IsPod(o.(*corev1.Pod)) })))
	for _, kind := range operation.Kinds {
		other, _ := operation.New(kind)
		b.Watches(other, handler.EnqueueRequestsFromMapFunc(to.ofOperation))
	}
	switch to.kind {
	case fluid.DataLoadKind:
		b.Watches(&corev1.Node{}, to.indexed(indexNeeds, func(client.Object) string { return needsNodes }), builder.WithPredicates(nodeChanged()))
	case fluid.DataProcessKind:
		b.Watches(&corev1.ConfigMap{}, owner.Enqueue(m.GetClient(), object))
	case fluid.DataMigrateKind:
		b.WatchesRawSource(m.Secrets().Source(to.requests(indexNeeds, keyOf), &fluid.DataMigrateList{}))
	}
	return b.Complete(manager.Reconciler[T](m, typed[T]{&reconciler{client: m.GetClient(), applier: m.Applier, events: m.Events, observer: o}}))
}

type typed[T operation.Object] struct{ *reconciler }

func (t typed[T]) Reconcile(ctx context.Context, object T) (reconcile.Result, error) {
	return t.reconcile(ctx, operation.Of(object))
}

func nodeChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
		return !maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
	}}
}

// mapper finds the operations of one kind that an object matters to.
type mapper struct {
	cache client.Reader
	kind  fluid.OperationKind
}

func (m mapper) indexed(index string, value func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(m.requests(index, value))
}

func (m mapper) requests(index string, value func(client.Object) string) handler.MapFunc {
	return func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
		for _, o := range m.find(ctx, index, value(object)) {
			requests = append(requests, request(o.Ref().NamespacedName))
		}
		return requests
	}
}

// ofOperation wakes those that await an operation, those whose time to live waits for it,
// and those that wait for their turn on its Dataset.
func (m mapper) ofOperation(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	changed := operation.Of(object)
	for _, o := range m.find(ctx, indexAwaits, changed.Ref().String()) {
		requests = append(requests, request(o.Ref().NamespacedName))
	}
	for _, ref := range changed.Awaits() {
		if ref.Kind == m.kind {
			requests = append(requests, request(ref.NamespacedName))
		}
	}
	for _, o := range m.find(ctx, indexDatasets, changed.Target().String()) {
		if !o.Finished() {
			requests = append(requests, request(o.Ref().NamespacedName))
		}
	}
	return requests
}

func (m mapper) find(ctx context.Context, index, value string) []*operation.Operation {
	found, err := list(ctx, m.cache, m.kind, client.MatchingFields{index: value})
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find the operations that an event concerns", "index", index, "value", value)
	}
	return found
}

func request(key types.NamespacedName) reconcile.Request {
	return reconcile.Request{NamespacedName: key}
}
