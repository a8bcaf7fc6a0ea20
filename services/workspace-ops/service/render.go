package service

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/unbuilt"
	"quintet.dev/shared/render"
)

// unknownID stands in for the UID that the API server gives a Workspace.
const unknownID = "WORKSPACE-UID"

// Render returns what the Workspaces among objects would make in an empty cluster:
// their namespaces, Environments and Git groups, and the copies of the workloads
// among objects. It is a [render.Func].
func Render(objects []client.Object) (render.Result, error) {
	r := &renderer{objects: objects}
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
			warnings, err = r.workspace(object.DeepCopy())
		case *v1alpha1.Environment:
			kind = "Environment"
			warnings, err = admit.Environment(nil, object)
		case *v1alpha1.Repository:
			kind, warnings = "Repository", unbuilt.Warnings(object)
		}
		if err != nil {
			return render.Result{}, fmt.Errorf("%s %s: %w", kind, object.GetName(), err)
		}
		for _, warning := range warnings {
			r.result.Warnings = append(r.result.Warnings, fmt.Sprintf("%s %s: %s", kind, object.GetName(), warning))
		}
	}
	return r.result, nil
}

type renderer struct {
	objects []client.Object
	result  render.Result
}

func (r *renderer) workspace(workspace *v1alpha1.Workspace) ([]string, error) {
	if plan.ID(workspace) == "" {
		workspace.UID = unknownID
	}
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

	chain := mirror.Chain{WorkspaceID: plan.ID(workspace)}
	for i, place := range plan.Namespaces(workspace, templates, plan.Cluster{}).Apply {
		r.result.Objects = append(r.result.Objects, place.Namespace)
		environment := lookUp[*v1alpha1.Environment](r.objects, client.ObjectKeyFromObject(place.Environment))
		if environment == nil {
			environment = place.Environment
			r.result.Objects = append(r.result.Objects, environment)
		}
		chain.Stages = append(chain.Stages, r.stage(templates[i], place.Namespace.Name))
		next := mirror.Plan(chain, environment.Spec.Overrides, mirror.All())
		for _, c := range next.Copies {
			r.result.Objects = append(r.result.Objects, c.Planned)
		}
		for _, blocked := range next.Blocked {
			warnings = append(warnings, fmt.Sprintf("%s %s/%s: %s", blocked.Kind, environment.Namespace, blocked.Name, blocked.Message))
		}
	}
	return warnings, nil
}

func (r *renderer) stage(template v1alpha1.EnvironmentTemplate, namespace string) *mirror.Stage {
	stage := &mirror.Stage{EnvironmentTemplate: template, Namespace: namespace, Objects: map[v1alpha1.MirroredKind][]client.Object{}}
	for _, object := range r.objects {
		if object.GetNamespace() != namespace {
			continue
		}
		if autoscaler, ok := object.(*autoscalingv2.HorizontalPodAutoscaler); ok {
			stage.Autoscalers = append(stage.Autoscalers, *autoscaler)
		}
		for _, rules := range mirror.All() {
			if reflect.TypeOf(object) == reflect.TypeOf(rules.New()) {
				stage.Objects[rules.Kind()] = append(stage.Objects[rules.Kind()], object)
			}
		}
	}
	return stage
}

// lookUp returns the object of that type and key, or nil.
func lookUp[T client.Object](objects []client.Object, key client.ObjectKey) (found T) {
	typed := render.OfType[T](objects)
	if i := slices.IndexFunc(typed, func(object T) bool { return client.ObjectKeyFromObject(object) == key }); i >= 0 {
		return typed[i]
	}
	return found
}
