package engine

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// observe reads an environment and those that it takes from. What they are comes only from
// the Workspace and the namespaces' marks, which no tenant can write.
func (r *Engine) observe(
	ctx context.Context, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass, environment *v1alpha1.Environment, kinds []mirror.Rules,
) (mirror.Chain, error) {
	notListed := condition.Waiting("NotListed",
		"no Workspace has an environment %s in namespace %s, so nothing here is changed; list it in a Workspace that owns the namespace, or delete this object",
		environment.Name, environment.Namespace)
	if workspace == nil || workspace.DeletionTimestamp != nil || plan.NamespaceName(workspace.Name, environment.Name) != environment.Namespace {
		return mirror.Chain{}, notListed
	}
	templates, err := plan.Environments(workspace, class)
	if err != nil {
		return mirror.Chain{}, fmt.Errorf("in Workspace %s: %w", workspace.Name, err)
	}
	position := plan.IndexOf(templates, environment.Name)
	if position < 0 {
		return mirror.Chain{}, notListed
	}

	chain := mirror.Chain{WorkspaceID: plan.ID(workspace)}
	if templates[position].Sync != v1alpha1.SyncOnce {
		templates = templates[:position+1]
	}
	stages := make([]*mirror.Stage, len(templates))
	for i, template := range templates {
		if stages[i], err = r.observeStage(ctx, workspace, template, kinds); err != nil {
			return chain, err
		}
	}
	chain.Stages, chain.Later = stages[:position+1], stages[position+1:]
	// The cache may have moved on, and the status must describe the spec that the pass began with.
	chain.Target().Spec, chain.Target().Status = environment.Spec, environment.Status
	if why := chain.Target().Unavailable; why != "" {
		return chain, condition.Waiting("NamespaceUnavailable", "namespace %s %s, so nothing here is changed", environment.Namespace, why)
	}
	return chain, nil
}

func (r *Engine) observeStage(
	ctx context.Context, workspace *v1alpha1.Workspace, template v1alpha1.EnvironmentTemplate, kinds []mirror.Rules,
) (*mirror.Stage, error) {
	name := plan.NamespaceName(workspace.Name, template.Name)
	namespace, err := part.Find[corev1.Namespace](ctx, r.client, name)
	if err != nil {
		return nil, err
	}
	served := r.manager.Options.Namespaces
	return ObserveStage(ctx, r.readerOf(name), workspace, template, namespace, len(served) == 0 || slices.Contains(served, name), kinds)
}

// ObserveStage reads one environment, given its namespace, which may be nil, and whether
// --namespace includes that.
func ObserveStage(
	ctx context.Context, reader client.Reader, workspace *v1alpha1.Workspace, template v1alpha1.EnvironmentTemplate,
	namespace *corev1.Namespace, served bool, kinds []mirror.Rules,
) (*mirror.Stage, error) {
	stage := mirror.NewStage(workspace.Name, plan.NamespaceName(workspace.Name, template.Name), template)
	switch {
	case namespace == nil:
		stage.Unavailable = "does not exist"
	case !plan.Owns(workspace, namespace):
		stage.Unavailable = "does not belong to Workspace " + workspace.Name
	case namespace.DeletionTimestamp != nil:
		stage.Unavailable = "is being deleted"
	case !served:
		stage.Unavailable = "is not among the service's --namespace flags"
	default:
		stage.NamespaceUID = namespace.UID
		if err := observeContents(ctx, reader, stage, kinds); err != nil {
			return nil, fmt.Errorf("reading namespace %s: %w", stage.Namespace, err)
		}
	}
	return stage, nil
}

func observeContents(ctx context.Context, reader client.Reader, stage *mirror.Stage, kinds []mirror.Rules) error {
	environment, err := environmentOf(ctx, reader, stage)
	if err != nil {
		return err
	}
	stage.Spec, stage.Status = environment.Spec, environment.Status

	in := client.InNamespace(stage.Namespace)
	if stage.Sync == v1alpha1.SyncPromoted {
		var revisions appsv1.ControllerRevisionList
		if err := reader.List(ctx, &revisions, in); err != nil {
			return err
		}
		stage.Revisions = revisions.Items
	}
	for _, rules := range kinds {
		objects := rules.NewList()
		if err := reader.List(ctx, objects, in); err != nil {
			return err
		}
		err := meta.EachListItem(objects, func(object runtime.Object) error {
			stage.Objects[rules.Kind()] = append(stage.Objects[rules.Kind()], object.(client.Object))
			return nil
		})
		if err != nil {
			return err
		}
	}

	var autoscalers autoscalingv2.HorizontalPodAutoscalerList
	if err := reader.List(ctx, &autoscalers, in); err != nil {
		return err
	}
	stage.Autoscalers = autoscalers.Items

	accounts := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccountList"}}
	if err := reader.List(ctx, &accounts, in); err != nil {
		return err
	}
	stage.ServiceAccounts = sets.New[string]()
	for _, account := range accounts.Items {
		stage.ServiceAccounts.Insert(account.Name)
	}
	return nil
}

// environmentOf returns a stage's Environment, or an empty one while that is missing.
func environmentOf(ctx context.Context, reader client.Reader, stage *mirror.Stage) (*v1alpha1.Environment, error) {
	environment := &v1alpha1.Environment{}
	return environment, client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Namespace: stage.Namespace, Name: stage.Name}, environment))
}
