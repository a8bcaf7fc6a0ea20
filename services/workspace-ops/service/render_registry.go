package service

import (
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/render"
)

// project adds a workspace's project, robot and pull secrets, if its class has a registry.
func (r *renderer) project(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass, templates v1alpha1.EnvironmentTemplates) {
	if class == nil || class.Spec.Registry == nil {
		return
	}
	server := class.Spec.Registry
	project, err := plan.WantedProject(workspace, server)
	if err != nil {
		return // Admission has warned of it.
	}
	system := strings.ToLower(string(server.Provider))
	r.result.Outside = append(r.result.Outside,
		render.Outside{System: system, Kind: "Project", Name: project.Name, Spec: project},
		render.Outside{System: system, Kind: "Robot", Name: project.Name + "+" + plan.RobotName, Spec: plan.WantedRobot(workspace)},
	)
	// Only the service knows the login, so it is left empty.
	for _, template := range templates {
		r.result.Objects = append(r.result.Objects, plan.PullSecret(workspace, server, plan.NamespaceName(workspace.Name, template.Name), plan.Login{}))
	}
}
