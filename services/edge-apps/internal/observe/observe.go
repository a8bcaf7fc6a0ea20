// Package observe reads what an app's plan needs. The objects that it returns may
// be the cache's own: copy one before changing it.
package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/revision"
	"quintet.dev/services/edge-apps/internal/workload"
)

// ownerless stands for a UID in the index of workloads that have no controller.
const ownerless = "none"

// App reads the pools, and the workloads, revisions and overriders of the app's namespace.
// Any failure is an error: "no pools" would delete every workload.
func App(ctx context.Context, reader client.Reader, app *plan.App) (plan.Seen, error) {
	workloads, err := Workloads(ctx, reader, app, client.UnsafeDisableDeepCopy)
	if err != nil {
		return plan.Seen{}, err
	}
	return around(ctx, reader, app, workloads)
}

// IndexWorkloads prepares a cache for [Indexed], for one kind of app.
func IndexWorkloads(ctx context.Context, indexer client.FieldIndexer, appKind string) error {
	var errs []error
	for _, kind := range workload.Kinds {
		errs = append(errs, indexer.IndexField(ctx, kind.New().Object(), appKind, func(w client.Object) []string {
			switch controller := metav1.GetControllerOfNoCopy(w); {
			case controller == nil:
				return []string{ownerless}
			case controller.Kind == appKind:
				return []string{string(controller.UID)}
			}
			return nil
		}))
	}
	return errors.Join(errs...)
}

// Indexed is [App] without the workloads of other owners, so that a pass costs no more
// for the apps beside it. Their names are needed to make a workload: see [Fresh].
func Indexed(ctx context.Context, cache client.Reader, app *plan.App) (plan.Seen, error) {
	var workloads []workload.Workload
	for _, controller := range []string{string(app.UID), ownerless} {
		found, err := Workloads(ctx, cache, app, client.MatchingFields{app.Kind(): controller}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return plan.Seen{}, err
		}
		workloads = append(workloads, found...)
	}
	// One that was adopted or released between the two reads may be in both.
	names := sets.New[string]()
	workloads = slices.DeleteFunc(workloads, func(w workload.Workload) bool {
		defer names.Insert(w.GetName())
		return names.Has(w.GetName())
	})
	return around(ctx, cache, app, workloads)
}

// Fresh is [App] as the API server has it, which includes objects that have lost the labels
// by which they are cached. Only workloads that the app does not match come from the cache.
func Fresh(ctx context.Context, live, cache client.Reader, app *plan.App) (plan.Seen, error) {
	cached, cacheErr := Workloads(ctx, cache, app, client.UnsafeDisableDeepCopy)
	fresh, liveErr := Workloads(ctx, live, app, client.MatchingLabelsSelector{Selector: app.Selector})
	if err := errors.Join(cacheErr, liveErr); err != nil {
		return plan.Seen{}, err
	}
	names := sets.New[string]()
	for _, w := range fresh {
		names.Insert(w.GetName())
	}
	// One that the cache shows as matching, and the server does not, is gone or changed.
	others := slices.DeleteFunc(cached, func(w workload.Workload) bool { return names.Has(w.GetName()) || app.Matches(w) })
	seen, err := around(ctx, live, app, append(fresh, others...))
	if err == nil && !app.StoredIn(seen.Revisions) {
		// Before one is made: it may be there with other labels, or its name be taken.
		seen.Revisions, err = revisions(ctx, live, app, labels.Everything())
	}
	return seen, err
}

// around reads all but the workloads.
func around(ctx context.Context, reader client.Reader, app *plan.App, workloads []workload.Workload) (plan.Seen, error) {
	var pools v1beta1.NodePoolList
	if err := reader.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return plan.Seen{}, fmt.Errorf("listing NodePools: %w", err)
	}
	history, historyErr := revisions(ctx, reader, app, revision.Selector)
	overriders, overridersErr := Overriders(ctx, reader, app.Namespace)
	if err := errors.Join(historyErr, overridersErr); err != nil {
		return plan.Seen{}, err
	}
	return plan.Seen{Pools: pools.Items, Workloads: workloads, Revisions: history, Overriders: overriders, Now: time.Now()}, nil
}

func revisions(ctx context.Context, reader client.Reader, app *plan.App, selector labels.Selector) ([]appsv1.ControllerRevision, error) {
	var list appsv1.ControllerRevisionList
	err := reader.List(ctx, &list, client.InNamespace(app.Namespace), client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing ControllerRevisions: %w", err)
	}
	return list.Items, nil
}

// Workloads lists those of the app's kind and namespace.
func Workloads(ctx context.Context, reader client.Reader, app *plan.App, options ...client.ListOption) ([]workload.Workload, error) {
	kind := app.Template.Kind()
	list := kind.NewList()
	if err := reader.List(ctx, list, append(options, client.InNamespace(app.Namespace))...); err != nil {
		return nil, fmt.Errorf("listing %ss: %w", kind.Name, err)
	}
	var workloads []workload.Workload
	err := meta.EachListItem(list, func(item runtime.Object) error {
		workloads = append(workloads, workload.Wrap(item))
		return nil
	})
	return workloads, err
}

// Overriders lists those of a namespace. A cluster without their CRD has none.
func Overriders(ctx context.Context, reader client.Reader, namespace string) ([]v1alpha1.YurtAppOverrider, error) {
	var list v1alpha1.YurtAppOverriderList
	if err := reader.List(ctx, &list, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing YurtAppOverriders: %w", err)
	}
	return list.Items, nil
}

// Apps lists the daemons and sets of a namespace, or of all.
func Apps(ctx context.Context, reader client.Reader, namespace string) ([]client.Object, error) {
	daemons, daemonsErr := AppsOfKind(ctx, reader, namespace, plan.DaemonKind)
	appSets, setsErr := AppsOfKind(ctx, reader, namespace, plan.SetKind)
	return append(daemons, appSets...), errors.Join(daemonsErr, setsErr)
}

// AppsOfKind is [Apps] for one kind. A cluster without its CRD has none.
func AppsOfKind(ctx context.Context, reader client.Reader, namespace, kind string) ([]client.Object, error) {
	var list client.ObjectList = &v1alpha1.YurtAppDaemonList{}
	if kind == plan.SetKind {
		list = &v1beta1.YurtAppSetList{}
	}
	if err := reader.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing %ss: %w", kind, err)
	}
	var apps []client.Object
	err := meta.EachListItem(list, func(item runtime.Object) error {
		apps = append(apps, item.(client.Object))
		return nil
	})
	return apps, err
}
