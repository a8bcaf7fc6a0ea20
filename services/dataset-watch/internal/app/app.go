// Package app lets a pod finish whose FUSE sidecars are ordinary containers: once the
// others have ended, it has each sidecar unmount.
package app

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/services/dataset-watch/watch"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// A WebSocket starts as a GET, and the older protocol as a POST.
//
// +kubebuilder:rbac:groups="",resources=pods/exec,verbs=get;create

// Setup adds the controller. Pods have no shard, so every shard serves all; unmounting twice does no harm.
func Setup(_ context.Context, m *manager.Manager) error {
	lingers := predicate.NewPredicateFuncs(func(object client.Object) bool {
		pod, ok := object.(*corev1.Pod)
		return ok && len(stops(pod)) > 0
	})
	r := &reconciler{cache: m.GetCache(), config: m.GetConfig(), events: m.Events}
	return watch.SetupAppWatcherWithReconciler(m, m.ControllerOptions(), r, watch.Widen(&corev1.Pod{}, lingers))
}

type reconciler struct {
	cache  client.Reader
	config *rest.Config
	events events.EventRecorder
}

func (*reconciler) ControllerName() string { return "app" }

func (*reconciler) ManagedResource() client.Object { return &corev1.Pod{} }

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pod := &corev1.Pod{}
	if err := r.cache.Get(ctx, request.NamespacedName, pod); err != nil || scope.Paused(pod) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{}, r.finish(ctx, pod)
}

// finish stops the sidecars in turn. It goes no further than one that fails, which may
// still be writing through the next.
func (r *reconciler) finish(ctx context.Context, pod *corev1.Pod) error {
	for _, next := range stops(pod) {
		if next.command == nil {
			r.warn(pod, fmt.Errorf("container %s has neither a preStop command nor $MOUNT_POINT, so it cannot be stopped; delete the pod", next.container))
			continue
		}
		if err := run(ctx, r.config, pod, next); err != nil {
			err = fmt.Errorf("stopping container %s: %w", next.container, err)
			r.warn(pod, err)
			return err
		}
		log.FromContext(ctx).Info("Unmounted in a sidecar whose application has ended", "container", next.container)
	}
	return nil
}

func (r *reconciler) warn(pod *corev1.Pod, err error) {
	if !errors.Is(err, context.Canceled) {
		r.events.Eventf(pod, nil, corev1.EventTypeWarning, "SidecarNotStopped", "Unmount", "%s", err)
	}
}
