package service

import (
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/shared/render"
)

// members adds a workspace's RoleBindings, and its members on the class's servers.
func (r *renderer) members(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass, environments v1alpha1.EnvironmentTemplates) {
	bindings, memberships := access.Preview(workspace, class, environments)
	for _, binding := range bindings {
		r.result.Objects = append(r.result.Objects, access.Stored(binding))
	}
	for _, membership := range memberships {
		system := string(v1alpha1.RegistryProviderHarbor)
		if membership.Server == access.Git {
			system = string(class.Spec.Git.Provider)
		}
		r.result.Outside = append(r.result.Outside, render.Outside{
			System: strings.ToLower(system), Kind: "Member", Name: workspace.Name + "/" + membership.User, Spec: membership,
		})
	}
}
