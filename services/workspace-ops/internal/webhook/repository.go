package webhook

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/manager"
)

func repositoryValidator(reader client.Reader) manager.Validator[*v1alpha1.Repository] {
	// It only warns, so a lookup that fails is no reason to refuse.
	warn := func(ctx context.Context, r *v1alpha1.Repository, judge func(admit.Surroundings) []string) admission.Warnings {
		around, err := surroundings(ctx, reader, r)
		if err != nil {
			return admission.Warnings{"not checked: " + err.Error()}
		}
		return judge(around)
	}
	return manager.Validator[*v1alpha1.Repository]{
		Judged: func(r *v1alpha1.Repository) any { return r.Spec },
		Write: func(ctx context.Context, r, old *v1alpha1.Repository) (admission.Warnings, error) {
			return warn(ctx, r, func(around admit.Surroundings) []string { return admit.Repository(old, r, around) }), nil
		},
		Remove: func(ctx context.Context, r *v1alpha1.Repository) (admission.Warnings, error) {
			return warn(ctx, r, func(around admit.Surroundings) []string { return admit.RepositoryDeletion(r, around) }), nil
		},
	}
}

func surroundings(ctx context.Context, reader client.Reader, r *v1alpha1.Repository) (around admit.Surroundings, err error) {
	name := plan.Claimant(r.Namespace)
	if name == "" {
		return around, nil
	}
	if around.Workspace, err = part.Find[v1alpha1.Workspace](ctx, reader, name); around.Workspace == nil {
		return around, err
	}
	if around.Class, err = part.Find[v1alpha1.WorkspaceClass](ctx, reader, around.Workspace.Spec.ClassName); err != nil {
		return around, err
	}
	var namesakes v1alpha1.RepositoryList
	if err := reader.List(ctx, &namesakes, client.MatchingFields{"metadata.name": r.Name}); err != nil {
		return around, err
	}
	around.Namespaces = map[string]*corev1.Namespace{r.Namespace: nil}
	for _, namesake := range namesakes.Items {
		if namesake.Namespace != r.Namespace && plan.Claimant(namesake.Namespace) == name {
			around.Namesakes, around.Namespaces[namesake.Namespace] = append(around.Namesakes, &namesake), nil
		}
	}
	for namespace := range around.Namespaces {
		if around.Namespaces[namespace], err = part.Find[corev1.Namespace](ctx, reader, namespace); err != nil {
			return around, err
		}
	}
	return around, nil
}
