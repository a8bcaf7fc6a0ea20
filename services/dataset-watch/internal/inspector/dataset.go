package inspector

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/services/dataset-watch/internal/reference"
	references "quintet.dev/services/dataset-watch/internal/reference/reconciler"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// dataset plans for the Dataset and the runtime of one name, either of which may be missing.
func (p *planner) dataset(ctx context.Context, o *outcome, key types.NamespacedName) error {
	seen, err := p.observer.Look(ctx, key)
	if err != nil {
		return err
	}
	if seen.Dataset == nil && seen.Runtime != nil {
		o.about.Kind = "ThinRuntime"
	}
	o.served = seen.Claim != nil && seen.Claim.Annotations[apply.HashAnnotation] != ""
	switch {
	case seen.Dataset == nil && seen.Runtime == nil:
		return nil
	case isDeleted(seen.Dataset) || isDeleted(seen.Runtime):
		o.hold("it or its runtime is being deleted, which goes on once no pod uses it; nothing is made meanwhile")
		return nil
	case seen.Dataset != nil && scope.Paused(seen.Dataset) || seen.Runtime != nil && scope.Paused(seen.Runtime):
		o.hold("nothing is done while it or its runtime has the annotation %s", scope.PausedAnnotation)
		return nil
	case seen.Dataset == nil:
		return seen.Bindable()
	case plan.OtherEngine(seen.Dataset) != "":
		return condition.Invalid(plan.ReasonEngineNotSupported, "%s", boundTo(plan.OtherEngine(seen.Dataset)))
	case plan.IsReference(seen.Dataset):
		return p.reference(ctx, o, seen)
	case seen.Runtime == nil:
		if err := p.autoRuntime(ctx, o, seen); err != nil {
			return err
		}
	}
	return p.runtime(ctx, o, seen)
}

func (p *planner) autoRuntime(ctx context.Context, o *outcome, seen *plan.Observed) error {
	other, err := p.otherEngine(ctx, seen.Key)
	if err != nil {
		return err
	}
	if seen.Runtime = plan.AutoRuntime(seen.Dataset); seen.Runtime == nil || other != "" {
		return plan.WithoutRuntime(seen.Dataset, other)
	}
	return p.change(o, nil, seen.Runtime, "has the built-in profile; made after a short wait for a runtime of your own")
}

func (p *planner) reference(ctx context.Context, o *outcome, seen *plan.Observed) error {
	if len(plan.ValidateDataset(seen.Dataset)) > 0 {
		return reference.Usable(seen.Dataset, nil)
	}
	key, _ := plan.Referent(seen.Dataset)
	source, err := references.ObserveSource(ctx, p.world, key)
	switch {
	case err != nil:
		return err
	case p.couldNotRead("PersistentVolume"):
		return fmt.Errorf("%w: its volume is a copy of its source's", errUnknown)
	}
	if err := reference.Usable(seen.Dataset, source); err != nil {
		return err
	}
	if seen.Runtime == nil {
		seen.Runtime = reference.Runtime(seen.Dataset)
		if err := p.change(o, nil, seen.Runtime, "runs nothing: the FUSE pods of Dataset "+key.String()+" serve it"); err != nil {
			return err
		}
	}
	var next *reference.Plan
	seen, _, err = p.settleVolume(ctx, o, seen, func(seen *plan.Observed) (_ *plan.Plan, err error) {
		if next, err = reference.Make(seen, source); err != nil {
			return nil, err
		}
		return next.Plan, nil
	})
	if err != nil {
		return err
	}
	for _, object := range next.Copies {
		change, err := p.keep(ctx, o, object, reference.Owns(seen))
		if err != nil {
			return err
		}
		if change != nil && change.Kind == "DaemonSet" && change.Action == inspect.Update && o.served {
			warnOfSidecars(o, seen)
		}
	}
	if problem := condition.AsProblem(next.Blocker); problem != nil && problem.Reason == plan.ReasonSourceNotReady {
		o.hold("%v", problem)
	}
	return p.removeRest(o, next.Plan)
}

// settleVolume follows the passes that delete an outdated claim and volume, and then
// makes or keeps both. It returns the last pass.
func (p *planner) settleVolume(ctx context.Context, o *outcome, seen *plan.Observed, pass func(*plan.Observed) (*plan.Plan, error)) (*plan.Observed, *plan.Plan, error) {
	p.put(seen.Runtime)
	for {
		seen, err := p.observer.Look(ctx, seen.Key)
		if err != nil {
			return nil, nil, err
		}
		next, err := pass(seen)
		if err != nil {
			return nil, nil, err
		}
		// Each round takes one of the two out of the world, so there are at most three.
		i := slices.IndexFunc(next.Delete, isVolume)
		if i < 0 {
			return seen, next, p.keepVolume(ctx, o, seen, next)
		}
		if pods := seen.FinishedUsers(); pods != "" && seen.Claim != nil {
			o.hold("Kubernetes keeps the old claim until these finished pods are deleted: %s", pods)
		}
		if err := p.remove(o, next.Delete[i], "cannot be edited, so it is made again; no pod has it mounted, and the data is not touched"); err != nil {
			return nil, nil, err
		}
	}
}

func isVolume(object client.Object) bool {
	switch object.(type) {
	case *corev1.PersistentVolume, *corev1.PersistentVolumeClaim:
		return true
	}
	return false
}

func (p *planner) keepVolume(ctx context.Context, o *outcome, seen *plan.Observed, next *plan.Plan) error {
	if problem := condition.AsProblem(next.Blocker); problem != nil && problem.Reason == plan.ReasonInUse {
		o.hold("%v", problem)
	}
	for _, object := range next.Volume {
		_, isClaim := object.Object.(*corev1.PersistentVolumeClaim)
		if !isClaim && seen.Claim != nil && p.couldNotRead("PersistentVolume") {
			continue
		}
		if _, err := p.keep(ctx, o, object, seen.OwnsVolume); err != nil {
			return err
		}
	}
	return nil
}

// keep writes a child, and leaves it in the world as the API server and Kubernetes will.
func (p *planner) keep(ctx context.Context, o *outcome, object apply.Object, owns func(client.Object) bool) (*inspect.Change, error) {
	change, err := p.write(ctx, o, object, owns)
	if change == nil || err != nil {
		return change, err
	}
	var after client.Object
	switch object.Object.(type) {
	case *corev1.PersistentVolume:
		after = &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{VolumeMode: new(corev1.PersistentVolumeFilesystem)}}
	case *corev1.PersistentVolumeClaim:
		after = &corev1.PersistentVolumeClaim{Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound}}
	case *corev1.ConfigMap:
		after = &corev1.ConfigMap{}
	case *appsv1.DaemonSet:
		after = &appsv1.DaemonSet{}
	default:
		return change, nil
	}
	if err := json.Unmarshal(change.After, after); err != nil {
		return nil, fmt.Errorf("reading what %s will be: %w", change.Ref, err)
	}
	p.put(after)
	return change, nil
}

// removeRest deletes what a plan does, but for FUSE pods, whose fate [planner.fusePods] tells.
func (p *planner) removeRest(o *outcome, next *plan.Plan) error {
	for _, object := range next.Delete {
		note := ""
		switch object := object.(type) {
		case *corev1.Pod:
			if slices.Contains(next.Felt.Replaced, object) {
				continue
			}
		case *appsv1.StatefulSet:
			note = "stops " + inspect.Count(int(object.Status.Replicas), "worker")
		}
		if err := p.remove(o, object, note); err != nil {
			return err
		}
	}
	return nil
}

// bind leaves a Dataset in the world as its references and operations will find it.
func (p *planner) bind(dataset *fluid.Dataset) {
	if !plan.IsBound(dataset) {
		dataset.Status.Phase = fluid.DatasetBound
	}
	condition.Set(dataset, time.Time{}, condition.True(condition.Ready, plan.ReasonDatasetReady, ""))
	p.planned[p.cluster.Ref(dataset)] = dataset
}
