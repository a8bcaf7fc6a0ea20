package admit

import (
	"fmt"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// projectWarnings says what a Workspace of this class, which may be nil, gets or
// takes on the registry against expectation.
func projectWarnings(old, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) []string {
	adopts := func(w *v1alpha1.Workspace) bool {
		return w != nil && slices.Contains(w.Spec.Adopt, v1alpha1.AdoptRegistry)
	}
	if class == nil || class.Spec.Registry == nil {
		return nil
	}
	if _, err := plan.WantedProject(workspace, class.Spec.Registry); err != nil {
		return []string{err.Error()}
	}
	if !adopts(workspace) || adopts(old) {
		return nil
	}
	return []string{fmt.Sprintf(
		"spec.adopt: if Harbor project %s exists, it keeps its visibility and members, gets the class's quota, and its robot %s gets a new password",
		workspace.Name, plan.RobotName)}
}

// projectDeletion says what deleting a Workspace does on the registry.
func projectDeletion(workspace *v1alpha1.Workspace) []string {
	record := workspace.Status.Registry
	if record == nil {
		return nil
	}
	warnings := []string{fmt.Sprintf("removes the pull secret, so new pods cannot use it for %s", record.ImagePrefix)}
	if plan.DeletesProject(workspace) {
		warnings = append(warnings, fmt.Sprintf("deletes Harbor project %s, and waits until it holds no images", record.ImagePrefix))
	}
	return warnings
}

// registryWarnings says what a new or changed class does to its workspaces' projects.
func registryWarnings(class *v1alpha1.WorkspaceClass, workspaces []v1alpha1.Workspace) []string {
	var left []string
	for _, workspace := range workspaces {
		if record := workspace.Status.Registry; workspace.Spec.ClassName == class.Name && record != nil &&
			(class.Spec.Registry == nil || record.Server != plan.RegistryURL(class.Spec.Registry)) {
			left = append(left, record.ImagePrefix)
		}
	}
	switch {
	case len(left) == 0:
		return nil
	case class.Spec.Registry == nil:
		return []string{"spec.registry: without it nothing can be revoked in these projects, and their workspaces are not Ready: " + condition.Names(left)}
	}
	return []string{"spec.registry.url: the pull secrets move to the new address, and no longer serve " + condition.Names(left)}
}
