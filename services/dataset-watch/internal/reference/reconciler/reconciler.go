package reconciler

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/reference"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

type reconciler struct {
	manager  *manager.Manager
	client   client.Client
	observer *observe.Observer
}

func (r *reconciler) Reconcile(ctx context.Context, dataset *fluid.Dataset) (reconcile.Result, error) {
	if plan.OtherEngine(dataset) != "" {
		return reconcile.Result{}, nil
	}
	if err := r.prune(ctx, dataset); apierrors.IsConflict(err) {
		// Not every conflict is followed by an event.
		return reconcile.Result{RequeueAfter: time.Second}, nil
	} else if err != nil || !plan.IsReference(dataset) || dataset.DeletionTimestamp != nil {
		return reconcile.Result{}, err
	}

	s := scope.New(r.client, dataset)
	in, err := r.observer.Complete(ctx, observe.Inputs{Key: client.ObjectKeyFromObject(dataset), Dataset: dataset})
	if err != nil {
		return s.Report(ctx, err)
	}
	if in.Runtime != nil && (in.Runtime.DeletionTimestamp != nil || scope.Paused(in.Runtime)) {
		return reconcile.Result{}, nil
	}
	seen, source, err := r.observe(ctx, in)
	if err != nil {
		return s.Report(ctx, err)
	}
	if source.Dataset != nil && plan.OtherEngine(source.Dataset) != "" && dataset.Status.Phase == fluid.DatasetBound && seen.Bound() {
		// Fluid bound it, and that engine's pods still serve it.
		return reconcile.Result{}, nil
	}
	if err := s.AddFinalizer(ctx, plan.DatasetFinalizer); err != nil {
		return s.Report(ctx, err)
	}
	err = r.usable(dataset, source)
	usable := err == nil
	if usable {
		err = r.make(ctx, s, in, seen, source)
	}
	if apierrors.IsConflict(err) {
		return s.Report(ctx, err)
	}
	return r.report(ctx, s, seen, source, usable, err)
}

// observe leaves the source empty if the reference names none that can be read.
func (r *reconciler) observe(ctx context.Context, in observe.Inputs) (seen, source *plan.Observed, err error) {
	key, _ := plan.Referent(in.Dataset)
	source = &plan.Observed{Key: key}
	if len(plan.ValidateDataset(in.Dataset)) == 0 && watches(r.manager, key.Namespace) {
		if source, err = ObserveSource(ctx, r.observer.Cache, key); err != nil {
			return nil, nil, err
		}
	}
	seen, err = r.observer.Observe(ctx, in)
	return seen, source, err
}

func (r *reconciler) usable(dataset *fluid.Dataset, source *plan.Observed) error {
	if len(plan.ValidateDataset(dataset)) == 0 && !watches(r.manager, source.Key.Namespace) {
		return condition.Invalid(plan.ReasonSourceNotReady, "spec.mounts[0].mountPoint: namespace %s is outside the service's --namespace; have it added, or name another Dataset",
			source.Key.Namespace)
	}
	return reference.Usable(dataset, source)
}

// make stores what holds the source and what will remove the volume, and only then makes that.
// It leaves in seen and source what it planned from.
func (r *reconciler) make(ctx context.Context, s *scope.Scope, in observe.Inputs, seen, source *plan.Observed) error {
	if err := r.enlist(ctx, in.Dataset, source.Dataset); err != nil {
		return err
	}
	if in.Runtime == nil {
		return r.createRuntime(ctx, in)
	}
	if earlier := metav1.GetControllerOfNoCopy(in.Runtime); earlier != nil && earlier.Kind == "Dataset" && earlier.UID != in.Dataset.UID {
		return condition.Waiting(plan.ReasonNoRuntime, "the ThinRuntime of an earlier Dataset with this name has yet to go")
	}
	next, err := reference.Make(seen, source)
	if err == nil && (len(next.Delete) > 0 || !seen.Bound() || in.Dataset.Status.Phase == fluid.DatasetNotBound || in.Dataset.Status.Phase == "") {
		// Nothing is deleted, made or declared bound on a cache's word.
		if err = r.confirm(ctx, in, seen, source); err == nil {
			next, err = reference.Make(seen, source)
		}
	}
	if err != nil {
		return err
	}
	if err := r.bind(ctx, s, seen, next.ID); err != nil {
		return err
	}
	if err := r.apply(ctx, seen, next); err != nil {
		return err
	}
	return next.Blocker
}

func (r *reconciler) confirm(ctx context.Context, in observe.Inputs, seen, source *plan.Observed) error {
	own, err := r.observer.Confirm(ctx, in)
	if err != nil {
		return err
	}
	theirs, err := ObserveSource(ctx, r.observer.Live, source.Key)
	if err != nil {
		return err
	}
	if theirs.Dataset == nil || theirs.Dataset.UID != source.Dataset.UID {
		return apierrors.NewConflict(fluid.GroupVersion.WithResource("datasets").GroupResource(), source.Key.Name, errors.New("the cache is behind"))
	}
	*seen, *source = *own, *theirs
	return nil
}

func (r *reconciler) createRuntime(ctx context.Context, in observe.Inputs) error {
	if _, err := r.observer.Confirm(ctx, in); err != nil {
		return err
	}
	runtime := reference.Runtime(in.Dataset)
	// The runtime's teardown must be in the Dataset's shard.
	if shard, ok := in.Dataset.Labels[manager.ShardLabel]; ok {
		runtime.Labels = map[string]string{manager.ShardLabel: shard}
	}
	if err := r.client.Create(ctx, runtime); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating ThinRuntime %s: %w", runtime.Name, err)
	}
	return condition.Waiting(plan.ReasonClaimNotBound, "PersistentVolumeClaim %s is not bound yet; if this lasts, its events say why", in.Key.Name)
}

func (r *reconciler) bind(ctx context.Context, s *scope.Scope, seen *plan.Observed, id string) error {
	runtime, owners := seen.Runtime, seen.RuntimeOwners()
	if len(owners) != len(runtime.OwnerReferences) {
		// Deleting the Dataset with --cascade=orphan removes the owner, which must then stay removed.
		if _, err := r.observer.Confirm(ctx, observe.Inputs{Key: seen.Key, Dataset: seen.Dataset}); err != nil {
			return err
		}
	}
	err := scope.New(r.client, runtime).Patch(ctx, func() {
		runtime.OwnerReferences = owners
		controllerutil.AddFinalizer(runtime, plan.RuntimeFinalizer)
		metav1.SetMetaDataLabel(&runtime.ObjectMeta, plan.LabelDatasetID, id)
	})
	if err != nil {
		return err
	}
	return s.Patch(ctx, func() { metav1.SetMetaDataLabel(&seen.Dataset.ObjectMeta, plan.LabelDatasetID, id) })
}

func (r *reconciler) apply(ctx context.Context, seen *plan.Observed, next *reference.Plan) error {
	// One at a time: a claim must not be made for a volume that another Dataset has won.
	for _, object := range next.Volume {
		if _, err := r.manager.Applier.Apply(ctx, apply.Set{Objects: []apply.Object{object}, Owns: seen.OwnsVolume}); err != nil {
			return err
		}
	}
	if _, err := r.manager.Applier.Apply(ctx, apply.Set{Existing: next.Delete, Owns: func(client.Object) bool { return true }}); err != nil {
		return err
	}
	_, err := r.manager.Applier.Apply(ctx, apply.Set{Objects: next.Copies, Owns: reference.Owns(seen)})
	return err
}

// report gives the Dataset and its runtime the same outcome.
func (r *reconciler) report(ctx context.Context, s *scope.Scope, seen, source *plan.Observed, usable bool, outcome error) (reconcile.Result, error) {
	var runtimeErr error
	if seen.Runtime != nil {
		runtime := scope.New(r.client, seen.Runtime)
		seen.Runtime.Status = reference.RuntimeStatus(seen, source, usable)
		runtime.SetConditions(condition.True(condition.Ready, plan.ReasonRuntimeReady, "the runtime of Dataset %s serves this reference, so this one's spec has no effect", source.Key))
		var result reconcile.Result
		result, runtimeErr = runtime.Report(ctx, outcome)
		s.WakeAfter(result.RequeueAfter)
	}
	seen.Dataset.Status = reference.DatasetStatus(seen, source, usable)
	s.RemoveConditions("NotReady")
	s.SetConditions(condition.True(condition.Ready, plan.ReasonDatasetReady, "PersistentVolumeClaim %s is bound, and shows Dataset %s", seen.Key.Name, source.Key))
	result, err := s.Report(ctx, outcome)
	if err == nil {
		err = runtimeErr
	}
	return result, err
}
