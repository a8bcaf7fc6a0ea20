package service

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/render"
)

// unknownID stands in for the UID that the API server gives a Workspace.
const unknownID = "WORKSPACE-UID"

// Render returns what the Workspaces among objects would make in an empty cluster:
// their namespaces, Environments and Git groups, and the copies of the workloads
// among objects. It is a [render.Func].
func Render(objects []client.Object) (render.Result, error) {
	derived, notes := kubesphere.Derive(objects)
	objects = slices.Concat(objects, derived)
	r := &renderer{objects: objects, result: render.Result{Objects: derived, Warnings: notes}}
	for _, object := range objects {
		var kind string
		var warnings []string
		var err error
		switch object := object.(type) {
		case *v1alpha1.WorkspaceClass:
			kind = "WorkspaceClass"
			warnings, err = admit.Class(object, nil)
		case *v1alpha1.Workspace:
			kind = "Workspace"
			warnings, err = r.workspace(identified(object))
		case *v1alpha1.Environment:
			kind = "Environment"
			warnings, err = admit.Environment(nil, object)
		}
		if err != nil {
			return render.Result{}, fmt.Errorf("%s %s: %w", kind, object.GetName(), err)
		}
		r.warn(kind, object, warnings...)
	}
	r.repositories()
	return r.result, nil
}

type renderer struct {
	objects []client.Object
	result  render.Result
}

func (r *renderer) warn(kind string, object client.Object, warnings ...string) {
	for _, warning := range warnings {
		r.result.Warnings = append(r.result.Warnings, fmt.Sprintf("%s %s: %s", kind, object.GetName(), warning))
	}
}

// identified returns a copy of a Workspace that has an ID.
func identified(workspace *v1alpha1.Workspace) *v1alpha1.Workspace {
	workspace = workspace.DeepCopy()
	if plan.ID(workspace) == "" {
		workspace.UID = unknownID
	}
	return workspace
}

func (r *renderer) workspace(workspace *v1alpha1.Workspace) ([]string, error) {
	class := lookUp[*v1alpha1.WorkspaceClass](r.objects, client.ObjectKey{Name: workspace.Spec.ClassName})
	warnings, err := admit.Workspace(nil, workspace, class)
	if err != nil {
		return nil, err
	}
	switch {
	case class == nil && len(workspace.Spec.Environments) == 0:
		return nil, fmt.Errorf("its environments come from WorkspaceClass %s; add that to the files", workspace.Spec.ClassName)
	case class == nil:
		warnings = append(warnings, fmt.Sprintf("WorkspaceClass %s is not among the files, so its Git group is not shown", workspace.Spec.ClassName))
	case class.Spec.Git != nil:
		// Admission has warned of a group that cannot be made.
		if group, _, err := plan.WantedGroup(workspace, class.Spec.Git); err == nil {
			r.result.Outside = append(r.result.Outside, render.Outside{
				System: strings.ToLower(string(class.Spec.Git.Provider)), Kind: "Group", Name: group.Path, Spec: group,
			})
		}
	}
	templates, err := plan.Environments(workspace, class)
	if err != nil {
		return nil, err
	}

	for _, place := range plan.Namespaces(workspace, templates, plan.Cluster{}).Apply {
		r.result.Objects = append(r.result.Objects, place.Namespace)
		if lookUp[*v1alpha1.Environment](r.objects, client.ObjectKeyFromObject(place.Environment)) == nil {
			r.result.Objects = append(r.result.Objects, place.Environment)
		}
	}
	r.project(workspace, class, templates)
	r.members(workspace, class, templates)
	return append(warnings, r.copies(workspace, templates)...), nil
}

// lookUp returns the object of that type and key, or nil.
func lookUp[T client.Object](objects []client.Object, key client.ObjectKey) (found T) {
	typed := render.OfType[T](objects)
	if i := slices.IndexFunc(typed, func(object T) bool { return client.ObjectKeyFromObject(object) == key }); i >= 0 {
		return typed[i]
	}
	return found
}
