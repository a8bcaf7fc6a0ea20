package controller

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/manager"
)

// syncNamespaces makes the namespaces of the pass's environments so, notes them in the
// pass, and releases the workspace's others.
func (r *workspaces) syncNamespaces(ctx context.Context, pass *part.Pass) error {
	workspace, environments := pass.Workspace, pass.Environments
	seen, err := r.observeNamespaces(ctx, workspace, environments)
	if err != nil {
		return err
	}
	next := plan.Namespaces(workspace, environments, seen)
	if len(next.Delete) > 0 {
		if err := pass.Confirm(ctx); err != nil {
			return err
		}
	}
	record, err := r.withdraw(ctx, pass, seen, next)
	errs := []error{err}
	workspace.Status.Environments = record
	if err := pass.Scope.Save(ctx); err != nil {
		return err
	}

	for _, place := range next.Apply {
		err := r.applyPlace(ctx, workspace, place, seen.Namespaces[place.Namespace.Name])
		if err == nil {
			pass.Namespaces = append(pass.Namespaces, place.Namespace.Name)
		}
		errs = append(errs, err)
	}
	doomed := apply.Set{Owns: func(live client.Object) bool { return plan.Owns(workspace, live.(*corev1.Namespace)) }}
	for _, namespace := range next.Delete {
		doomed.Existing = append(doomed.Existing, namespace)
	}
	_, err = r.manager.Applier.Apply(ctx, doomed)
	return errors.Join(append(errs, err, next.Problem)...)
}

// withdraw takes the members and the pull secret out of each namespace that the plan lets
// go. It returns the plan's record, and in it those that need another try.
func (r *workspaces) withdraw(ctx context.Context, pass *part.Pass, seen plan.Cluster, next plan.NamespacePlan) ([]v1alpha1.EnvironmentReference, error) {
	record := next.Record
	var errs []error
	for _, recorded := range pass.Workspace.Status.Environments {
		live, kept := seen.Namespaces[recorded.Namespace], slices.Contains(next.Record, recorded)
		if live == nil || kept && plan.IndexOf(pass.Environments, recorded.Name) >= 0 {
			continue
		}
		err := pass.Confirm(ctx)
		if err == nil {
			err = r.granter.Withdraw(ctx, pass, live)
		}
		if err == nil && plan.Owns(pass.Workspace, live) {
			err = r.registry.Withdraw(ctx, pass, live.Name)
		}
		if err != nil && !kept {
			record = append(record, recorded)
		}
		errs = append(errs, err)
	}
	return record, errors.Join(errs...)
}

func (r *workspaces) observeNamespaces(ctx context.Context, workspace *v1alpha1.Workspace, environments v1alpha1.EnvironmentTemplates) (plan.Cluster, error) {
	return part.Namespaces(ctx, r.client, r.manager.GetAPIReader(), r.manager.Options.ServiceNamespace, workspace, environments)
}

// applyPlace writes a namespace and then its Environment. Judged is the namespace
// that the plan saw, if any.
func (r *workspaces) applyPlace(ctx context.Context, workspace *v1alpha1.Workspace, place plan.Place, judged *corev1.Namespace) error {
	_, err := r.manager.Applier.Apply(ctx, apply.Set{
		Objects: apply.Objects(place.Namespace),
		Owns: func(live client.Object) bool {
			return plan.Owns(workspace, live.(*corev1.Namespace)) || judged != nil && live.GetResourceVersion() == judged.ResourceVersion
		},
	})
	if err != nil {
		return err
	}
	if shard, ok := workspace.Labels[manager.ShardLabel]; ok {
		metav1.SetMetaDataLabel(&place.Environment.ObjectMeta, manager.ShardLabel, shard)
	}
	// The namespace is ours, so its Environment is too, even if a tenant made it first.
	_, err = r.manager.Applier.Apply(ctx, apply.Set{Objects: apply.Objects(place.Environment), Owns: func(client.Object) bool { return true }})
	return err
}
