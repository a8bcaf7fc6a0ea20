// Package controller holds the reconcilers of dataset-watch.
//
// A Dataset's status has one writer at a time. While the Dataset has a ThinRuntime, that
// is the runtime's reconciler, which knows what it has made. The Dataset's own
// reconciler reports on one that has no runtime or is being deleted. References have a
// controller of their own.
package controller

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/manager"
)

// Nothing deletes a Dataset or a runtime, but a cluster may let only those who could set their owners.
//
// +kubebuilder:rbac:groups=data.fluid.io,resources=datasets;thinruntimes,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=data.fluid.io,resources=thinruntimes/finalizers,verbs=update
// +kubebuilder:rbac:groups=data.fluid.io,resources=thinruntimeprofiles,verbs=list;watch
// +kubebuilder:rbac:groups=data.fluid.io,resources=datasets/status;thinruntimes/status,verbs=update
// +kubebuilder:rbac:groups=data.fluid.io,resources=alluxioruntimes;efcruntimes;goosefsruntimes;jindoruntimes;juicefsruntimes;vineyardruntimes,verbs=list;watch
// +kubebuilder:rbac:groups=apps,resources=daemonsets;statefulsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumes;persistentvolumeclaims;configmaps;secrets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;patch

// fieldManager is the name under which the manager's Applier writes.
const fieldManager = "quintet-dataset-watch"

// base is what the reconcilers of Datasets and runtimes share.
type base struct {
	client   client.Client
	observer *observe.Observer
}

func newBase(m *manager.Manager) base {
	return base{client: m.GetClient(), observer: observe.New(m)}
}

// edit patches each object that differs, if it is still as it was observed.
func (b base) edit(ctx context.Context, edits ...plan.Edit) error {
	for _, edit := range edits {
		if equality.Semantic.DeepEqual(edit.Before, edit.After) {
			continue
		}
		patch := client.MergeFromWithOptions(edit.Before, client.MergeFromWithOptimisticLock{})
		if err := b.client.Patch(ctx, edit.After, patch, client.FieldOwner(fieldManager)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("updating %s: %w", b.describe(edit.After), err)
		}
	}
	return nil
}

// remove deletes each object, if it is still as it was observed.
func (b base) remove(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		err := b.client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground),
			client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", b.describe(object), err)
		}
		log.FromContext(ctx).Info("Deleted an object", "object", b.describe(object))
	}
	return nil
}

func (b base) describe(object client.Object) string {
	kind, _ := b.client.GroupVersionKindFor(object)
	return kind.Kind + " " + object.GetName()
}

// nextStep plans a step of a deletion, again from the API server unless it only waits,
// and deletes what it says.
func (b base) nextStep(ctx context.Context, in observe.Inputs, planner func(*plan.Observed) plan.Teardown) (*plan.Observed, plan.Teardown, error) {
	seen, err := b.observer.Observe(ctx, in)
	if err != nil {
		return nil, plan.Teardown{}, err
	}
	if step := planner(seen); step.OnlyWaits() {
		return seen, step, nil
	}
	if seen, err = b.observer.Confirm(ctx, in); err != nil {
		return nil, plan.Teardown{}, err
	}
	step := planner(seen)
	return seen, step, b.remove(ctx, step.Delete...)
}
