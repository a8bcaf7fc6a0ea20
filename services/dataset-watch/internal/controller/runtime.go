package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/statistics"
	"quintet.dev/services/dataset-watch/watch"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// conditionNotReady is Fluid's mark of a Dataset whose set-up failed.
const conditionNotReady = "NotReady"

// SetupRuntime adds the controller of ThinRuntimes, and those that serve the built-in profile.
func SetupRuntime(m *manager.Manager, settings plan.Settings) error {
	r := &runtimeReconciler{base: newBase(m), applier: m.Applier, settings: settings}
	r.poller = statistics.New(m, r.observer, settings)
	return errors.Join(
		watch.SetupWatcherForReconcilerWithDataset(m, m.ControllerOptions(),
			runtimeController{manager.Reconciler(m, r)}, plan.RuntimeType, append(runtimeWatches(m), watch.From(r.poller.Changes()))...),
		setupStatistics(m, r.poller),
		setupProfile(m, settings),
	)
}

type runtimeController struct{ reconcile.Reconciler }

func (runtimeController) ControllerName() string         { return "thinruntime" }
func (runtimeController) ManagedResource() client.Object { return &fluid.ThinRuntime{} }

type runtimeReconciler struct {
	base
	applier  *apply.Applier
	settings plan.Settings
	poller   *statistics.Poller
}

func (r *runtimeReconciler) Reconcile(ctx context.Context, runtime *fluid.ThinRuntime) (reconcile.Result, error) {
	s := scope.New(r.client, runtime)
	in, err := r.observer.Complete(ctx, observe.Inputs{Key: client.ObjectKeyFromObject(runtime), Runtime: runtime})
	switch {
	case err != nil:
		return s.Report(ctx, err)
	case runtime.DeletionTimestamp != nil:
		return r.tearDown(ctx, s, in)
	case in.Dataset != nil && (scope.Paused(in.Dataset) || plan.IsReference(in.Dataset) && plan.OtherEngine(in.Dataset) == ""):
		return reconcile.Result{}, nil
	}
	seen, err := r.observer.Observe(ctx, in)
	if err == nil {
		err = seen.Bindable()
	}
	if err != nil {
		return s.Report(ctx, err)
	}

	readings, known := r.poller.Of(runtime)
	seen.Readings = readings
	next, err := plan.Runtime(seen, r.settings)
	// The bound claim in a cache may be that of an earlier runtime with this name.
	newlyBound := seen.Bound() && !plan.IsBound(in.Dataset)
	if err == nil && (len(next.Delete) > 0 || newlyBound && !r.observer.ClaimIsCurrent(ctx, seen)) {
		if seen, err = r.observer.Confirm(ctx, in); err != nil {
			return s.Report(ctx, err)
		}
		seen.Readings = readings
		next, err = plan.Runtime(seen, r.settings)
	}
	dataset := scope.New(r.client, in.Dataset)
	if failure := r.bind(ctx, s, dataset, seen, next); failure != nil {
		err = failure
	}
	if err == nil {
		err = r.apply(ctx, seen, next)
	}
	if apierrors.IsConflict(err) {
		return s.Report(ctx, err)
	}
	if !known && len(seen.FusePods()) > 0 && (err == nil || condition.AsProblem(err) != nil) {
		// A report now would wipe the figures of the process before. The poller wakes us.
		return reconcile.Result{}, nil //nolint:nilerr // That pass reports the problem.
	}
	if wait := seen.BindingPatience(next, time.Now()); err == nil && wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if err != nil {
		next = nil
	} else {
		err = next.Blocker
		reportRestore(dataset, next)
	}

	status, conditions := plan.RuntimeStatus(seen, next, time.Now())
	runtime.Status = status
	s.SetConditions(conditions...)
	in.Dataset.Status = plan.DatasetStatus(seen, next != nil)
	datasetErr := reportOnDataset(ctx, s, dataset, in.Dataset, err)
	result, err := s.Report(ctx, err)
	return result, errors.Join(err, datasetErr)
}

func reportRestore(dataset *scope.Scope, next *plan.Plan) {
	if next.Restored != nil {
		dataset.SetConditions(*next.Restored)
	} else {
		dataset.RemoveConditions(plan.ConditionRestored)
	}
}

// bind ties the runtime to its Dataset. next is nil if the inputs have a problem; then
// nothing is about to be made, and the runtime needs no finalizer.
func (r *runtimeReconciler) bind(ctx context.Context, s, dataset *scope.Scope, seen *plan.Observed, next *plan.Plan) error {
	owners, err := r.owners(ctx, seen)
	if err != nil {
		return err
	}
	err = s.Patch(ctx, func() {
		seen.Runtime.OwnerReferences = owners
		if next != nil {
			controllerutil.AddFinalizer(seen.Runtime, plan.RuntimeFinalizer)
			metav1.SetMetaDataLabel(&seen.Runtime.ObjectMeta, plan.LabelDatasetID, next.ID)
		}
	})
	if err != nil || seen.Dataset.DeletionTimestamp != nil {
		return err
	}
	return dataset.Patch(ctx, func() {
		controllerutil.AddFinalizer(seen.Dataset, plan.DatasetFinalizer)
		if next != nil {
			metav1.SetMetaDataLabel(&seen.Dataset.ObjectMeta, plan.LabelDatasetID, next.ID)
			seen.Dataset.OwnerReferences = seen.DatasetOwners(seen.SourceClaim)
		}
	})
}

// owners asks the API server before it adds the Dataset. Deleting that with
// --cascade=orphan removes the reference, and putting it back would delete the runtime.
func (r *runtimeReconciler) owners(ctx context.Context, seen *plan.Observed) ([]metav1.OwnerReference, error) {
	owners := seen.RuntimeOwners()
	if equality.Semantic.DeepEqual(owners, seen.Runtime.OwnerReferences) {
		return owners, nil
	}
	live, err := observe.Get[fluid.Dataset](ctx, r.observer.Live, seen.Key)
	if live == nil || live.UID != seen.Dataset.UID || live.DeletionTimestamp != nil {
		return seen.Runtime.OwnerReferences, err
	}
	return owners, nil
}

func (r *runtimeReconciler) apply(ctx context.Context, seen *plan.Observed, next *plan.Plan) error {
	// One at a time: a claim must not be made for a volume that another Dataset has won.
	for _, object := range next.Volume {
		if _, err := r.applier.Apply(ctx, apply.Set{Objects: []apply.Object{object}, Owns: seen.OwnsVolume}); err != nil {
			return err
		}
	}
	for _, workload := range next.TakeOver {
		if err := r.takeOver(ctx, workload); err != nil {
			return err
		}
	}
	if _, err := r.applier.Apply(ctx, apply.Set{Objects: next.Objects, Owns: seen.Owns}); err != nil {
		return err
	}
	if err := r.edit(ctx, next.Edits...); err != nil {
		return err
	}
	return r.remove(ctx, next.Delete...)
}

// takeOver makes ours the fields of whoever wrote a workload's template. Otherwise an
// apply would leave what it does not mention, such as a variable that the user has removed.
func (r *runtimeReconciler) takeOver(ctx context.Context, workload client.Object) error {
	writers := sets.New(fieldManager)
	for _, entry := range workload.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		if fields, _ := entry.FieldsV1.MarshalJSON(); strings.Contains(string(fields), `"f:template"`) {
			writers.Insert(entry.Manager)
		}
	}
	after := workload.DeepCopyObject().(client.Object)
	// The upgrade only looks at updates, and a writer may have applied.
	entries := after.GetManagedFields()
	for i, entry := range entries {
		if entry.Manager != fieldManager && writers.Has(entry.Manager) {
			entries[i].Operation = metav1.ManagedFieldsOperationUpdate
		}
	}
	after.SetManagedFields(entries)
	if err := csaupgrade.UpgradeManagedFields(after, writers, fieldManager); err != nil {
		return fmt.Errorf("taking over %s: %w", r.describe(workload), err)
	}
	return r.edit(ctx, plan.Edit{Before: workload, After: after})
}

// reportOnDataset writes the Dataset's status, with outcome as the reason if it is not
// ready. It does not return outcome, which the runtime's report does.
func reportOnDataset(ctx context.Context, runtime, s *scope.Scope, dataset *fluid.Dataset, outcome error) error {
	if dataset.DeletionTimestamp != nil || plan.IsReference(dataset) {
		return nil
	}
	s.SetConditions(condition.True(condition.Ready, plan.ReasonDatasetReady, "PersistentVolumeClaim %s is bound", dataset.Name))
	if problem := condition.AsProblem(outcome); problem != nil && problem.Stalled && !plan.IsBound(dataset) {
		s.SetConditions(condition.True(conditionNotReady, "DatasetFailedToSetup", "%s", problem.Message))
	} else {
		s.RemoveConditions(conditionNotReady)
	}
	result, err := s.Report(ctx, outcome)
	runtime.WakeAfter(result.RequeueAfter)
	if outcome != nil && errors.Is(err, outcome) {
		return nil
	}
	return err
}
