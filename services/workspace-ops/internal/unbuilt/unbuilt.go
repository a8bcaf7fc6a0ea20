// Package unbuilt is the one list of what the API accepts and the service does not do yet.
package unbuilt

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/fields"
)

var (
	classFields = []string{
		"spec.git.parentGroup", "spec.git.createUsers", "spec.registry", "spec.pipelines", "spec.upstreamVhost", "spec.kubesphere",
	}
	workspaceFields   = []string{"spec.members", "spec.deletionPolicy.registry=Retain"}
	templateFields    = []string{"spec.environments[].domain", "spec.environments[].secretValues", "spec.environments[].writers"}
	environmentFields = []string{"spec.revisions"}
)

// Warnings names each thing that an object asks for in vain.
func Warnings(object client.Object) []string {
	var warnings []string
	switch object := object.(type) {
	case *v1alpha1.WorkspaceClass:
		if server := object.Spec.Git; server != nil {
			if _, built := git.LimitsOf(server.Provider); !built {
				warnings = append(warnings, fmt.Sprintf("spec.git.provider: %s is not supported yet; no group is made, and the class is not Ready", server.Provider))
			}
		}
		warnings = slices.Concat(warnings, fields.Warnings(object, classFields...), templateWarnings(object, object.Spec.Environments))
	case *v1alpha1.Workspace:
		warnings = slices.Concat(fields.Warnings(object, workspaceFields...), templateWarnings(object, object.Spec.Environments))
		if slices.Contains(object.Spec.Adopt, v1alpha1.AdoptRegistry) {
			warnings = append(warnings, "spec.adopt: Registry is not supported yet and has no effect")
		}
	case *v1alpha1.Environment:
		warnings = fields.Warnings(object, environmentFields...)
		for i, override := range object.Spec.Overrides {
			if !slices.ContainsFunc(mirror.All(), func(rules mirror.Rules) bool { return rules.Kind() == override.Kind }) {
				warnings = append(warnings, fmt.Sprintf("spec.overrides[%d].kind: %s is not mirrored yet, so this override has no effect", i, override.Kind))
			}
		}
	case *v1alpha1.Repository:
		warnings = []string{"Repository is not supported yet: no repository is made, and spec has no effect"}
	}
	return warnings
}

func templateWarnings(object client.Object, environments v1alpha1.EnvironmentTemplates) []string {
	warnings := fields.Warnings(object, templateFields...)
	for i, environment := range environments {
		if environment.Sync == v1alpha1.SyncPromoted || environment.Sync == v1alpha1.SyncOnce {
			warnings = append(warnings, fmt.Sprintf("spec.environments[%d].sync: %s is not supported yet; environment %s receives nothing",
				i, environment.Sync, environment.Name))
		}
	}
	return warnings
}

// Conditions returns a workspace's conditions for the parts that are not built.
// They do not hold back Ready: nothing is granted, so nothing is at risk.
func Conditions(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) []metav1.Condition {
	registry := condition.True(v1alpha1.RegistryReadyCondition, "NotConfigured", "")
	if class != nil && class.Spec.Registry != nil {
		registry = condition.False(registry.Type, "NotSupported", "the class's spec.registry is not supported yet; make the project by hand")
	}
	access := condition.True(v1alpha1.AccessReadyCondition, "NotConfigured", "")
	if len(workspace.Spec.Members) > 0 {
		access = condition.False(access.Type, "NotSupported", "spec.members is not supported yet; grant access by hand")
	}
	return []metav1.Condition{registry, access}
}
