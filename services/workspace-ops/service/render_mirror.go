package service

import (
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/plan"
)

// copies adds what each of a workspace's environments would take from the others, and
// returns a warning for each copy that is blocked.
func (r *renderer) copies(workspace *v1alpha1.Workspace, templates v1alpha1.EnvironmentTemplates) (warnings []string) {
	stages := make([]*mirror.Stage, len(templates))
	for i, template := range templates {
		stages[i] = r.stage(workspace, template)
	}
	for i, stage := range stages {
		chain := mirror.Chain{WorkspaceID: plan.ID(workspace), Stages: stages[:i+1], Later: stages[i+1:]}
		next := mirror.Plan(chain, stage.Spec.Overrides, mirror.All())
		for _, c := range next.Copies {
			if c.Once {
				// From now on it is this environment's own, and the next may follow it.
				stage.Objects[c.Kind] = append(stage.Objects[c.Kind], c.Planned.DeepCopyObject().(client.Object))
			}
			if secret, ok := c.Planned.(*corev1.Secret); ok {
				mirror.Blank(secret)
			}
			r.result.Objects = append(r.result.Objects, c.Planned)
		}
		for _, blocked := range next.Blocked {
			warnings = append(warnings, fmt.Sprintf("%s %s/%s: %s", blocked.Kind, stage.Namespace, blocked.Name, blocked.Message))
		}
		if stage.Sync == v1alpha1.SyncPromoted {
			warnings = append(warnings, fmt.Sprintf(
				"environment %s runs what its spec.revisions pin, which is shown only if those ControllerRevisions are among the files", stage.Name))
		}
	}
	return warnings
}

func (r *renderer) stage(workspace *v1alpha1.Workspace, template v1alpha1.EnvironmentTemplate) *mirror.Stage {
	stage := mirror.NewStage(workspace.Name, plan.NamespaceName(workspace.Name, template.Name), template)
	for _, object := range r.objects {
		if object.GetNamespace() != stage.Namespace {
			continue
		}
		switch object := object.(type) {
		case *autoscalingv2.HorizontalPodAutoscaler:
			stage.Autoscalers = append(stage.Autoscalers, *object)
		case *appsv1.ControllerRevision:
			stage.Revisions = append(stage.Revisions, *object)
		case *v1alpha1.Environment:
			if object.Name == stage.Name {
				stage.Spec, stage.Status = object.Spec, object.Status
			}
		}
		for _, rules := range mirror.All() {
			if reflect.TypeOf(object) == reflect.TypeOf(rules.New()) {
				stage.Objects[rules.Kind()] = append(stage.Objects[rules.Kind()], object)
			}
		}
	}
	return stage
}
