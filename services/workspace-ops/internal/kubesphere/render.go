package kubesphere

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/render"
)

// Derive returns the Workspaces that the WorkspaceTemplates among objects would yield in a cluster
// that held only those objects. One that is among them already is not returned again.
func Derive(objects []client.Object) (derived []client.Object, warnings []string) {
	var classes []v1alpha1.WorkspaceClass
	for _, class := range render.OfType[*v1alpha1.WorkspaceClass](objects) {
		classes = append(classes, *class)
	}
	written := map[string]bool{}
	for _, workspace := range render.OfType[*v1alpha1.Workspace](objects) {
		written[workspace.Name] = true
	}
	var directory Directory
	var templates []Seen
	for _, object := range objects {
		switch newest := Newest(object).(type) {
		case *User:
			directory.Users = append(directory.Users, newest)
		case *Binding:
			directory.Bindings = append(directory.Bindings, newest)
		case *GroupBinding:
			directory.GroupBindings = append(directory.GroupBindings, newest)
		case *Template:
			seen := Seen{Class: Enabled(classes), Version: V4, Template: newest, Directory: &directory}
			if _, old := object.(*TemplateV3); old {
				seen.Version = V3
			}
			templates = append(templates, seen)
		}
	}

	for _, seen := range templates {
		var warning string
		switch {
		case ignored(seen.Template):
		case seen.Class == nil:
			warning = "no WorkspaceClass among the files has spec.kubesphere.enabled, so it yields nothing"
		case written[seen.Template.Name]:
			warning = "the Workspace of this name among the files is shown instead"
		default:
			step := Translate(seen)
			if warning = step.Warning.Message; step.Want != nil {
				// These hold UIDs, which only an API server gives.
				delete(step.Want.Annotations, TemplateAnnotation)
				delete(step.Want.Annotations, v1alpha1.IDAnnotation)
				derived = append(derived, step.Want)
			}
		}
		if warning != "" {
			warnings = append(warnings, fmt.Sprintf("WorkspaceTemplate %s: %s", seen.Template.Name, warning))
		}
	}
	return derived, warnings
}
