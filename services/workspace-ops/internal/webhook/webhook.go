// Package webhook serves package admit's refusals and warnings.
//
// The webhooks fail open. The controllers check everything again and report it,
// so an outage of the service need not stop anyone's writes.
package webhook

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/unbuilt"
	"quintet.dev/shared/manager"
)

// +kubebuilder:webhook:name=workspaces.workspace.quintet.dev,path=/validate-workspace-quintet-dev-v1alpha1-workspace,groups=workspace.quintet.dev,versions=v1alpha1,resources=workspaces,verbs=create;update;delete,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=workspaceclasses.workspace.quintet.dev,path=/validate-workspace-quintet-dev-v1alpha1-workspaceclass,groups=workspace.quintet.dev,versions=v1alpha1,resources=workspaceclasses,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=environments.workspace.quintet.dev,path=/validate-workspace-quintet-dev-v1alpha1-environment,groups=workspace.quintet.dev,versions=v1alpha1,resources=environments,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1
// +kubebuilder:webhook:name=repositories.workspace.quintet.dev,path=/validate-workspace-quintet-dev-v1alpha1-repository,groups=workspace.quintet.dev,versions=v1alpha1,resources=repositories,verbs=create;update,mutating=false,failurePolicy=ignore,sideEffects=None,admissionReviewVersions=v1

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
				var workspaces v1alpha1.WorkspaceList
				if err := reader.List(ctx, &workspaces); err != nil {
					return nil, err
				}
				return admit.Class(class, workspaces.Items)
			},
		}),
		register(m, &v1alpha1.Environment{}, manager.Validator[*v1alpha1.Environment]{
			Judged: func(e *v1alpha1.Environment) any { return e.Spec },
			Write: func(_ context.Context, environment, old *v1alpha1.Environment) (admission.Warnings, error) {
				return admit.Environment(old, environment)
			},
		}),
		register(m, &v1alpha1.Repository{}, manager.Validator[*v1alpha1.Repository]{
			Judged: func(r *v1alpha1.Repository) any { return r.Spec },
			Write: func(_ context.Context, repository, _ *v1alpha1.Repository) (admission.Warnings, error) {
				return unbuilt.Warnings(repository), nil
			},
		}),
	)
}

func register[T client.Object](m *manager.Manager, object T, v manager.Validator[T]) error {
	return builder.WebhookManagedBy(m, object).WithValidator(v).Complete()
}
