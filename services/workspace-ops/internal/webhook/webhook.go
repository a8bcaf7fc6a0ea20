// Package webhook serves package admit's refusals and warnings.
//
// The webhooks fail open. The controllers check everything again and report it,
// so an outage of the service need not stop anyone's writes.
package webhook

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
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
		register(m, &v1alpha1.Workspace{}, validator[*v1alpha1.Workspace]{
			spec:    func(w *v1alpha1.Workspace) any { return w.Spec },
			deleted: admit.WorkspaceDeletion,
			changed: func(ctx context.Context, old, workspace *v1alpha1.Workspace) ([]string, error) {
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
		register(m, &v1alpha1.WorkspaceClass{}, validator[*v1alpha1.WorkspaceClass]{
			spec: func(c *v1alpha1.WorkspaceClass) any { return c.Spec },
			changed: func(ctx context.Context, _, class *v1alpha1.WorkspaceClass) ([]string, error) {
				var workspaces v1alpha1.WorkspaceList
				if err := reader.List(ctx, &workspaces); err != nil {
					return nil, err
				}
				return admit.Class(class, workspaces.Items)
			},
		}),
		register(m, &v1alpha1.Environment{}, validator[*v1alpha1.Environment]{
			spec: func(e *v1alpha1.Environment) any { return e.Spec },
			changed: func(_ context.Context, old, environment *v1alpha1.Environment) ([]string, error) {
				return admit.Environment(old, environment)
			},
		}),
		register(m, &v1alpha1.Repository{}, validator[*v1alpha1.Repository]{
			spec: func(r *v1alpha1.Repository) any { return r.Spec },
			changed: func(_ context.Context, _, repository *v1alpha1.Repository) ([]string, error) {
				return unbuilt.Warnings(repository), nil
			},
		}),
	)
}

func register[T client.Object](m *manager.Manager, object T, v validator[T]) error {
	return builder.WebhookManagedBy(m, object).WithValidator(v).Complete()
}

// validator judges only changes to the spec, so it never holds up a finalizer's removal.
type validator[T client.Object] struct {
	spec func(T) any
	// changed gets a nil old object for one that is new.
	changed func(ctx context.Context, old, object T) ([]string, error)
	deleted func(T) []string
}

func (v validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	var none T
	return v.changed(ctx, none, object)
}

func (v validator[T]) ValidateUpdate(ctx context.Context, old, object T) (admission.Warnings, error) {
	if equality.Semantic.DeepEqual(v.spec(old), v.spec(object)) {
		return nil, nil
	}
	return v.changed(ctx, old, object)
}

func (v validator[T]) ValidateDelete(_ context.Context, object T) (admission.Warnings, error) {
	if v.deleted == nil {
		return nil, nil
	}
	return v.deleted(object), nil
}
