// Package webhook serves package admit's refusals and warnings.
//
// The webhooks fail open. The controllers check everything again and report it,
// so an outage of the service need not stop anyone's writes.
package webhook

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/shared/manager"
)

// +kubebuilder:webhook:name=workspaces.workspace.quintet.dev,path=/validate-workspace-quintet-dev-v1alpha1-workspace,groups=workspace.quintet.dev,versions=v1alpha1,resources=workspaces,verbs=create;update;delete,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=workspaceclasses.workspace.quintet.dev,path=/validate-workspace-quintet-dev-v1alpha1-workspaceclass,groups=workspace.quintet.dev,versions=v1alpha1,resources=workspaceclasses,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=environments.workspace.quintet.dev,path=/validate-workspace-quintet-dev-v1alpha1-environment,groups=workspace.quintet.dev,versions=v1alpha1,resources=environments,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=repositories.workspace.quintet.dev,path=/validate-workspace-quintet-dev-v1alpha1-repository,groups=workspace.quintet.dev,versions=v1alpha1,resources=repositories,verbs=create;update;delete,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1

// Setup registers the webhooks of all four kinds.
func Setup(_ context.Context, m *manager.Manager) error {
	// Not the cache: a class and its workspaces are often applied in one command.
	reader := m.GetAPIReader()
	return errors.Join(
		register(m, &v1alpha1.Workspace{}, manager.Validator[*v1alpha1.Workspace]{
			Judged: func(w *v1alpha1.Workspace) any { return w.Spec },
			Remove: func(_ context.Context, workspace *v1alpha1.Workspace) (admission.Warnings, error) {
				return admit.WorkspaceDeletion(workspace), nil
			},
			Write: func(ctx context.Context, workspace, old *v1alpha1.Workspace) (admission.Warnings, error) {
				class := &v1alpha1.WorkspaceClass{}
				if err := reader.Get(ctx, client.ObjectKey{Name: workspace.Spec.ClassName}, class); apierrors.IsNotFound(err) {
					warnings, err := admit.Workspace(old, workspace, nil)
					return append(warnings, "spec.className: there is no WorkspaceClass "+workspace.Spec.ClassName+" yet"), err
				} else if err != nil {
					return nil, err
				}
				return admit.Workspace(old, workspace, class)
			},
		}),
		register(m, &v1alpha1.WorkspaceClass{}, manager.Validator[*v1alpha1.WorkspaceClass]{
			Judged: func(c *v1alpha1.WorkspaceClass) any { return c.Spec },
			Write: func(ctx context.Context, class, _ *v1alpha1.WorkspaceClass) (admission.Warnings, error) {
				var classes v1alpha1.WorkspaceClassList
				if err := reader.List(ctx, &classes); err != nil {
					return nil, err
				}
				if err := admit.SoleKubeSphere(class, classes.Items); err != nil {
					return nil, err
				}
				var workspaces v1alpha1.WorkspaceList
				if err := reader.List(ctx, &workspaces); err != nil {
					return nil, err
				}
				return admit.Class(class, workspaces.Items)
			},
		}),
		register(m, &v1alpha1.Environment{}, manager.Validator[*v1alpha1.Environment]{
			Judged: func(e *v1alpha1.Environment) any { return e.Spec },
			Write: func(ctx context.Context, environment, old *v1alpha1.Environment) (admission.Warnings, error) {
				warnings, err := admit.Environment(old, environment)
				if err != nil || len(environment.Spec.Revisions) == 0 {
					return warnings, err
				}
				var revisions appsv1.ControllerRevisionList
				if err := reader.List(ctx, &revisions, client.InNamespace(environment.Namespace), client.HasLabels{v1alpha1.AppLabel}); err != nil {
					// A rollback must not wait for a warning.
					return append(warnings, "spec.revisions: not checked: "+err.Error()), nil //nolint:nilerr // It is passed on as a warning.
				}
				return append(warnings, admit.Pins(old, environment, revisions.Items)...), nil
			},
		}),
		register(m, &v1alpha1.Repository{}, repositoryValidator(reader)),
	)
}

func register[T client.Object](m *manager.Manager, object T, v manager.Validator[T]) error {
	return builder.WebhookManagedBy(m, object).WithValidator(v).Complete()
}
