package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/test/kit/proof"
)

func invariants() []func(context.Context, *proof.Run) error {
	return []func(context.Context, *proof.Run) error{finalizerCoversVolume, boundFollowsClaim()}
}

func keyOf(r *proof.Run) client.ObjectKey { return client.ObjectKey{Namespace: r.Prefix, Name: name} }

// getFluid returns an empty object if there is none. The run's client has none of Fluid's types.
func getFluid(ctx context.Context, r *proof.Run, kind string) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(fluid.GroupVersion.WithKind(kind))
	return live, client.IgnoreNotFound(r.Client.Get(ctx, keyOf(r), live))
}

// finalizerCoversVolume matters because the volume and the claim have no owner: nothing else would remove them.
func finalizerCoversVolume(ctx context.Context, r *proof.Run) error {
	uncovered := func() (bool, error) {
		live, err := getFluid(ctx, r, "ThinRuntime")
		return err == nil && !slices.Contains(live.GetFinalizers(), plan.RuntimeFinalizer), err
	}
	if yes, err := uncovered(); !yes {
		return err
	}
	for key, child := range map[client.ObjectKey]client.Object{
		keyOf(r):                               &corev1.PersistentVolumeClaim{},
		{Name: plan.PlainVolumeName(keyOf(r))}: &corev1.PersistentVolume{},
	} {
		if err := r.Client.Get(ctx, key, child); client.IgnoreNotFound(err) != nil {
			return err
		} else if err != nil {
			continue
		}
		// Another controller's write may have come between the reads.
		if yes, err := uncovered(); !yes {
			return err
		}
		return fmt.Errorf("%T %s exists, and the runtime has no finalizer", child, key.Name)
	}
	return nil
}

// boundFollowsClaim lets a Dataset stay Bound for a moment after its claim has gone, but not be so first.
func boundFollowsClaim() func(context.Context, *proof.Run) error {
	var hadClaim sync.Map
	return func(ctx context.Context, r *proof.Run) error {
		live, err := getFluid(ctx, r, "Dataset")
		phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
		if _, had := hadClaim.Load(live.GetUID()); err != nil || had || phase != string(fluid.DatasetBound) {
			return err
		}
		claim, err := observe.Get[corev1.PersistentVolumeClaim](ctx, r.Client, keyOf(r))
		if claim == nil || claim.Status.Phase != corev1.ClaimBound {
			return errors.Join(errors.New("the Dataset is Bound before its claim"), err)
		}
		hadClaim.Store(live.GetUID(), true)
		return nil
	}
}
