// Package watch connects a reconciler to the events that concern a dataset's runtime,
// an application's pod, a data operation's Job, or the pod webhook's configuration.
//
// Each Setup function makes one controller and adds a fixed set of watches to it.
// An update counts as a change if the two resourceVersions differ, so resyncs are
// dropped, except by [SetupWatcherForWebhook]. Objects of the wrong type are dropped too,
// and generic events always pass. An [Option] adds watches, or lets more events through.
package watch

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

// Controller is a reconciler that knows its name and its kind.
type Controller interface {
	reconcile.Reconciler
	// ControllerName is the controller's name in logs and metrics. It must be unique
	// within the process.
	ControllerName() string
	// ManagedResource returns an object of the kind that is reconciled. The kind must be
	// in the manager's scheme; the object's TypeMeta may be empty.
	ManagedResource() client.Object
}

// Runtime is an object that serves a Dataset, such as a [fluid.ThinRuntime].
type Runtime interface {
	client.Object
	Replicas() int32
	GetStatus() *fluid.RuntimeStatus
}

// SetupWatcherForReconciler runs r, whose managed resource is a [Runtime], when a
// runtime is created, changed or deleted, and when a StatefulSet or DaemonSet that it
// controls is. A StatefulSet that is first seen while it is being deleted is dropped.
func SetupWatcherForReconciler(mgr manager.Manager, options controller.Options, r Controller, extra ...Option) error {
	return SetupWatcherForReconcilerWithDataset(mgr, options, r, "", extra...)
}

// SetupWatcherForReconcilerWithDataset is like [SetupWatcherForReconciler]. Unless
// runtimeType is empty, it also runs r for the Dataset of the runtime's name: when
// that is created or deleted, and when it changes while unbound or bound to runtimeType.
func SetupWatcherForReconcilerWithDataset(mgr manager.Manager, options controller.Options, r Controller, runtimeType string, extra ...Option) error {
	managed := r.ManagedResource()
	kind, err := apiutil.GVKForObject(managed, mgr.GetScheme())
	if err != nil {
		return fmt.Errorf("finding the kind that %s manages: %w", r.ControllerName(), err)
	}
	toOwner := handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), managed, handler.OnlyControllerOwner())
	watches := []watch{
		{managed, &handler.EnqueueRequestForObject{}, runtimeEvents()},
		{&appsv1.StatefulSet{}, toOwner, statefulSetEvents(kind)},
		{&appsv1.DaemonSet{}, toOwner, daemonSetEvents(kind)},
	}
	if runtimeType != "" {
		watches = append(watches, watch{&fluid.Dataset{}, &handler.EnqueueRequestForObject{}, datasetEvents(runtimeType)})
	}
	return setup(mgr, options, r, watches, extra)
}

// SetupAppWatcherWithReconciler runs r, whose managed resource is a Pod, when a pod
// that passes [ShouldInQueue] is created or changed. It never runs r for a deletion.
func SetupAppWatcherWithReconciler(mgr manager.Manager, options controller.Options, r Controller, extra ...Option) error {
	return setup(mgr, options, r, []watch{{r.ManagedResource(), &handler.EnqueueRequestForObject{}, whileLive(ShouldInQueue)}}, extra)
}

// SetupDataOpJobWatcherWithReconciler runs r, whose managed resource is a Job, when a
// Job that passes [JobShouldInQueue] is created or changed. It never runs r for a
// deletion. It does not ask who owns a Job: limit the manager's cache for that.
func SetupDataOpJobWatcherWithReconciler(mgr manager.Manager, options controller.Options, r Controller, extra ...Option) error {
	return setup(mgr, options, r, []watch{{r.ManagedResource(), &handler.EnqueueRequestForObject{}, whileLive(JobShouldInQueue)}}, extra)
}

type watch struct {
	kind    client.Object
	handler handler.EventHandler
	passes  predicate.Predicate
}

func setup(mgr manager.Manager, options controller.Options, r Controller, watches []watch, extra []Option, sources ...source.Source) error {
	all := &settings{builtIn: watches}
	for _, option := range extra {
		if err := option.apply(all); err != nil {
			return fmt.Errorf("setting up %s: %w", r.ControllerName(), err)
		}
	}
	options.Reconciler = r
	c, err := controller.New(r.ControllerName(), mgr, options)
	if err != nil {
		return err
	}
	for _, w := range append(all.builtIn, all.added...) {
		if err := c.Watch(source.Kind(mgr.GetCache(), w.kind, w.handler, w.passes)); err != nil {
			return fmt.Errorf("watching %T for %s: %w", w.kind, r.ControllerName(), err)
		}
	}
	for _, s := range append(sources, all.sources...) {
		if err := c.Watch(s); err != nil {
			return fmt.Errorf("setting up %s: %w", r.ControllerName(), err)
		}
	}
	return nil
}
