package admit

import (
	"fmt"
	"path"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// gitServer judges a class's spec.git, given the workspaces of any class.
func gitServer(class *v1alpha1.WorkspaceClass, workspaces []v1alpha1.Workspace) ([]string, error) {
	server := class.Spec.Git
	if server == nil {
		return nil, nil
	}
	if err := plan.ValidateGitServer(server); err != nil {
		return nil, err
	}
	var elsewhere []string
	for _, workspace := range workspaces {
		if record := workspace.Status.Git; workspace.Spec.ClassName == class.Name && record != nil &&
			record.Path != path.Join(plan.ParentGroup(server), workspace.Name) {
			elsewhere = append(elsewhere, record.Path)
		}
	}
	if len(elsewhere) == 0 {
		return nil, nil
	}
	return []string{fmt.Sprintf(
		"spec.git.parentGroup: applies only to new groups; these stay where they are until they are transferred on the server: %s",
		condition.Names(elsewhere))}, nil
}
