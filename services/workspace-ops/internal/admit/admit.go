// Package admit decides what admission refuses, and what it says a change will
// cost. It has no client, so the webhooks and the command line share it.
package admit

import (
	"fmt"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// Workspace judges a new or changed Workspace. Old is nil for a new one, and class
// if it does not exist.
func Workspace(old, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) ([]string, error) {
	environments := workspace.Spec.Environments
	if len(environments) == 0 && class != nil {
		environments = class.Spec.Environments
	}
	if errs := plan.ValidateWorkspace(workspace, environments); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var warnings []string
	warnings = append(warnings, mirrorWarnings(workspace.Spec.Environments)...)
	warnings = append(warnings, memberWarnings(old, workspace, class)...)
	if class != nil && class.Spec.Git != nil {
		warnings = append(warnings, groupWarnings(old, workspace, class.Spec.Git)...)
	}
	warnings = append(warnings, projectWarnings(old, workspace, class)...)
	if old != nil {
		if doomed := dropped(workspace, old.Status.Environments, environments); len(doomed) > 0 {
			warnings = append(warnings, "spec.environments: "+deletes(doomed))
		}
	}
	return warnings, nil
}

func groupWarnings(old, workspace *v1alpha1.Workspace, server *v1alpha1.GitServer) []string {
	var warnings []string
	group, shortened, err := plan.WantedGroup(workspace, server)
	switch {
	case err != nil:
		return []string{err.Error()}
	case shortened:
		warnings = append(warnings, fmt.Sprintf("spec.description is too long for %s, and is shortened there", server.Provider))
	}
	if slices.Contains(workspace.Spec.Adopt, v1alpha1.AdoptGit) && (old == nil || !slices.Contains(old.Spec.Adopt, v1alpha1.AdoptGit)) {
		warnings = append(warnings, fmt.Sprintf(
			"spec.adopt: if Git group %s exists, it is made private and its description is replaced", group.Path))
	}
	return warnings
}

// WorkspaceDeletion says what deleting a Workspace destroys.
func WorkspaceDeletion(workspace *v1alpha1.Workspace) []string {
	var warnings []string
	policy, status := workspace.Spec.DeletionPolicy, workspace.Status
	if policy.Namespaces == v1alpha1.DeletionPolicyDelete && len(status.Environments) > 0 {
		var namespaces []string
		for _, environment := range status.Environments {
			namespaces = append(namespaces, environment.Namespace)
		}
		warnings = append(warnings, deletes(namespaces))
	}
	if plan.DeletesGroup(workspace) {
		warnings = append(warnings, fmt.Sprintf("deletes %s and all its repositories", status.Git.URL))
	}
	return append(warnings, projectDeletion(workspace)...)
}

// Class judges a new or changed WorkspaceClass, given the workspaces of any class.
func Class(class *v1alpha1.WorkspaceClass, workspaces []v1alpha1.Workspace) ([]string, error) {
	if errs := plan.ValidateEnvironments(class.Spec.Environments); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	moved, err := gitServer(class, workspaces)
	if err != nil {
		return nil, err
	}
	if err := plan.KnownRegistry(class.Spec.Registry); err != nil {
		return nil, err
	}
	var doomed []string
	for _, workspace := range workspaces {
		if workspace.Spec.ClassName == class.Name && len(workspace.Spec.Environments) == 0 {
			doomed = append(doomed, dropped(&workspace, workspace.Status.Environments, class.Spec.Environments)...)
		}
	}
	warnings := moved
	warnings = append(warnings, registryWarnings(class, workspaces)...)
	warnings = append(warnings, mirrorWarnings(class.Spec.Environments)...)
	if len(doomed) > 0 {
		warnings = append(warnings, "spec.environments: "+deletes(doomed))
	}
	return append(warnings, kubeSphereClassWarnings(class)...), nil
}

// Environment judges a new or changed Environment. Old is nil for a new one.
func Environment(old, environment *v1alpha1.Environment) ([]string, error) {
	if errs := mirror.ValidateOverrides(environment.Spec.Overrides); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var warnings []string
	for i, override := range environment.Spec.Overrides {
		if mirror.ExposesValues(override) {
			warnings = append(warnings, fmt.Sprintf(
				"spec.overrides[%d].patch: whoever may view this namespace can read these values; mirror only the Secret's keys, and fill in the copy", i))
		}
	}
	if old != nil {
		if names := mirror.Restarts(old.Spec.Overrides, environment.Spec.Overrides); len(names) > 0 {
			warnings = append(warnings, "spec.overrides: changes the pod template, and so replaces the pods, of Deployment "+condition.Names(names))
		}
	}
	return warnings, nil
}

// dropped returns the namespaces that a new list of environments would delete.
func dropped(workspace *v1alpha1.Workspace, recorded []v1alpha1.EnvironmentReference, environments v1alpha1.EnvironmentTemplates) []string {
	if len(environments) == 0 || workspace.Spec.DeletionPolicy.Namespaces != v1alpha1.DeletionPolicyDelete {
		return nil
	}
	var namespaces []string
	for _, environment := range recorded {
		if plan.IndexOf(environments, environment.Name) < 0 {
			namespaces = append(namespaces, environment.Namespace)
		}
	}
	return namespaces
}

func deletes(namespaces []string) string {
	return "deletes these namespaces and all that they hold: " + condition.Names(namespaces)
}
