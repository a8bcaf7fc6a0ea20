package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// confirm asks the API server about all that a deletion rests on, but the sources. Each
// kind's cache lags on its own: one may show a namespace's contents going before another
// shows that the namespace itself is, or that an old revision has just been pinned.
func (r *Engine) confirm(ctx context.Context, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass, chain mirror.Chain) error {
	live := r.manager.GetAPIReader()
	if err := part.Confirm(ctx, live, workspace, class); err != nil {
		return err
	}
	for _, stage := range chain.Stages {
		if stage.Unavailable != "" {
			continue
		}
		namespace, err := part.Find[corev1.Namespace](ctx, live, stage.Namespace)
		if err != nil {
			return fmt.Errorf("checking a namespace before pruning: %w", err)
		}
		if namespace == nil || namespace.UID != stage.NamespaceUID || namespace.DeletionTimestamp != nil {
			return condition.Waiting("UpstreamUnavailable", "namespace %s is being deleted; the copies here stay as they are meanwhile", stage.Namespace)
		}
		if stage.Sync != v1alpha1.SyncPromoted {
			continue
		}
		environment, err := environmentOf(ctx, live, stage)
		if err != nil {
			return fmt.Errorf("checking the pins before pruning: %w", err)
		}
		if !maps.Equal(environment.Spec.Revisions, stage.Spec.Revisions) {
			return outdated("Environment", stage.Name)
		}
	}
	return nil
}

func (r *Engine) retire(ctx context.Context, chain mirror.Chain, next mirror.Result) error {
	var errs []error
	for _, object := range next.Prune {
		errs = append(errs, r.delete(ctx, chain, object))
	}
	for _, object := range next.Release {
		err := r.client.Patch(ctx, mirror.Unmarked(object), client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
		if err == nil {
			log.FromContext(ctx).Info("Took the marks off a copy that holds data", "object", client.ObjectKeyFromObject(object))
		} else if client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("taking the marks off %s: %w", object.GetName(), err))
		}
	}
	return errors.Join(errs...)
}

func (r *Engine) delete(ctx context.Context, chain mirror.Chain, object client.Object) error {
	kind, err := r.client.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	if kind.Kind != string(v1alpha1.KindApplication) {
		_, err := r.manager.Applier.Apply(ctx, apply.Set{Existing: []client.Object{object}, Owns: chain.MayWrite})
		return err
	}
	// With addOwnerRef an Application owns its components, and its claims would go with it.
	err = r.client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationOrphan),
		client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Application %s: %w", object.GetName(), err)
	}
	return nil
}
