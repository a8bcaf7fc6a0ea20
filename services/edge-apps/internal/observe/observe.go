// Package observe reads what a daemon's plan needs. The objects that it returns may
// be the cache's own: copy one before changing it.
package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/workload"
)

// App reads the pools, and the workloads and revisions of the app's namespace. Any
// failure is an error: "no pools" would delete every workload.
func App(ctx context.Context, cache client.Reader, app *plan.App) (plan.Seen, error) {
	var pools v1beta1.NodePoolList
	if err := cache.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return plan.Seen{}, fmt.Errorf("listing NodePools: %w", err)
	}
	workloads, workloadsErr := Workloads(ctx, cache, app, client.UnsafeDisableDeepCopy)
	history, historyErr := revisions(ctx, cache, app, client.UnsafeDisableDeepCopy)
	return plan.Seen{Pools: pools.Items, Workloads: workloads, Revisions: history}, errors.Join(workloadsErr, historyErr)
}

// Refresh replaces what the cache showed with what the API server has, which includes
// objects that have lost the labels by which they are cached.
func Refresh(ctx context.Context, live client.Reader, app *plan.App, seen plan.Seen) (plan.Seen, error) {
	fresh, workloadsErr := Workloads(ctx, live, app, client.MatchingLabelsSelector{Selector: app.Selector})
	names := sets.New[string]()
	for _, w := range fresh {
		names.Insert(w.GetName())
	}
	// One that the cache shows as matching, and the server does not, is gone or changed.
	others := slices.DeleteFunc(slices.Clone(seen.Workloads), func(w workload.Workload) bool {
		return names.Has(w.GetName()) || app.Matches(w)
	})
	history, historyErr := revisions(ctx, live, app)
	return plan.Seen{Pools: seen.Pools, Workloads: append(fresh, others...), Revisions: history}, errors.Join(workloadsErr, historyErr)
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

func revisions(ctx context.Context, reader client.Reader, app *plan.App, options ...client.ListOption) ([]appsv1.ControllerRevision, error) {
	var list appsv1.ControllerRevisionList
	if err := reader.List(ctx, &list, append(options, client.InNamespace(app.Namespace))...); err != nil {
		return nil, fmt.Errorf("listing ControllerRevisions: %w", err)
	}
	return list.Items, nil
}

// Overriders lists those of a namespace.
func Overriders(ctx context.Context, reader client.Reader, namespace string) ([]v1alpha1.YurtAppOverrider, error) {
	var list v1alpha1.YurtAppOverriderList
	if err := reader.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("listing YurtAppOverriders: %w", err)
	}
	return list.Items, nil
}
