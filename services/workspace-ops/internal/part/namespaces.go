package part

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
)

// Namespaces reads the namespaces of a workspace's environments, and those on its record.
// Home is the service's own.
func Namespaces(
	ctx context.Context, cached, live client.Reader, home string, workspace *v1alpha1.Workspace, environments v1alpha1.EnvironmentTemplates,
) (plan.Cluster, error) {
	readers := map[string]client.Reader{}
	for _, recorded := range workspace.Status.Environments {
		// One that is no longer listed is forgotten if it is not found, so the cache,
		// which may not have it yet, cannot be trusted with that.
		readers[recorded.Namespace] = live
	}
	for _, environment := range environments {
		readers[plan.NamespaceName(workspace.Name, environment.Name)] = cached
	}
	seen := plan.Cluster{Namespaces: map[string]*corev1.Namespace{}, Home: home}
	for name, reader := range readers {
		namespace, err := Find[corev1.Namespace](ctx, reader, name)
		if err == nil && namespace != nil && !plan.Owns(workspace, namespace) && seen.Living == nil {
			seen.Living, err = Living(ctx, live, workspace)
		}
		if err != nil {
			return seen, err
		}
		seen.Namespaces[name] = namespace
	}
	return seen, nil
}

// Living returns the IDs of all Workspaces, or none for a workspace that adopts nothing.
func Living(ctx context.Context, live client.Reader, adopter *v1alpha1.Workspace) (plan.Living, error) {
	ids := plan.Living{}
	if len(adopter.Spec.Adopt) == 0 {
		return ids, nil
	}
	var all v1alpha1.WorkspaceList
	if err := live.List(ctx, &all); err != nil {
		return nil, fmt.Errorf("listing Workspaces: %w", err)
	}
	for _, workspace := range all.Items {
		ids.Insert(plan.ID(&workspace))
	}
	return ids, nil
}
