package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/engine"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// SetupDataset adds the controller of Datasets.
func SetupDataset(m *manager.Manager, settings plan.Settings) error {
	r := &datasetReconciler{base: newBase(m), events: m.Events, autoRuntimeDelay: settings.AutoRuntimeDelay}
	to, sameName := mapper{m.GetCache(), m.Options.Namespaces}, &handler.EnqueueRequestForObject{}
	b := m.NewController("dataset").For(&fluid.Dataset{}).
		Watches(&fluid.Dataset{}, mapped(to.referent)).
		Watches(&fluid.ThinRuntime{}, sameName).
		Watches(&corev1.PersistentVolumeClaim{}, sameName).
		Watches(&corev1.PersistentVolume{}, mapped(to.ofVolume)).
		Watches(&corev1.Pod{}, mapped(to.ofPod), builder.WithPredicates(podChanged()))
	var err error
	if r.engines, err = engine.Follow(m); err != nil {
		return err
	}
	for _, source := range r.engines.Sources(sameName) {
		b.WatchesRawSource(source)
	}
	return b.Complete(manager.Reconciler(m, r))
}

type datasetReconciler struct {
	base
	events           events.EventRecorder
	engines          *engine.Others
	autoRuntimeDelay time.Duration
}

func (r *datasetReconciler) Reconcile(ctx context.Context, dataset *fluid.Dataset) (reconcile.Result, error) {
	if plan.OtherEngine(dataset) != "" {
		return reconcile.Result{}, nil
	}
	s := scope.New(r.client, dataset)
	in, err := r.observer.Complete(ctx, observe.Inputs{Key: client.ObjectKeyFromObject(dataset), Dataset: dataset})
	if err != nil {
		return reconcile.Result{}, err
	}
	if dataset.DeletionTimestamp != nil {
		return r.release(ctx, s, in)
	}
	if in.Runtime != nil || plan.IsReference(dataset) {
		// Another reconciler reports, and stores the finalizer before it makes anything.
		return reconcile.Result{}, nil
	}
	if err := s.AddFinalizer(ctx, plan.DatasetFinalizer); err != nil {
		return s.Report(ctx, err)
	}
	other, err := r.engines.Kind(ctx, in.Key)
	if err == nil && other == "" {
		err = r.autoRuntime(ctx, s, dataset)
	}
	if err != nil {
		return s.Report(ctx, err)
	}
	dataset.Status = plan.UnboundStatus(dataset)
	s.RemoveConditions(conditionNotReady, plan.ConditionRestored)
	return r.report(ctx, s, dataset, plan.WithoutRuntime(dataset, other))
}

func (r *datasetReconciler) release(ctx context.Context, s *scope.Scope, in observe.Inputs) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(in.Dataset, plan.DatasetFinalizer) {
		return reconcile.Result{}, nil
	}
	_, step, err := r.nextStep(ctx, in, plan.TearDownDataset)
	switch {
	case err != nil:
		return s.Report(ctx, err)
	case step.Blocker != nil:
		return r.report(ctx, s, in.Dataset, step.Blocker)
	}
	return s.Report(ctx, s.RemoveFinalizer(ctx, plan.DatasetFinalizer))
}

// eventReasons are those of the Warning events, by the reason of Ready that each announces.
var eventReasons = map[string]string{
	plan.ReasonInUse:              "ErrorDeleteDataset",
	plan.ReasonEngineNotSupported: plan.ReasonEngineNotSupported,
}

// report sends an event only with the write that first gives its reason.
func (r *datasetReconciler) report(ctx context.Context, s *scope.Scope, dataset *fluid.Dataset, blocker error) (reconcile.Result, error) {
	before, version := condition.Get(dataset, condition.Ready), dataset.ResourceVersion
	result, err := s.Report(ctx, blocker)
	problem := condition.AsProblem(blocker)
	if reason, ok := eventReasons[problem.Reason]; ok && dataset.ResourceVersion != version && (before == nil || before.Reason != problem.Reason) {
		r.events.Eventf(dataset, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", problem.Message)
	}
	return result, err
}
