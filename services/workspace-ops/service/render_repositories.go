package service

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/admit"
	"quintet.dev/services/workspace-ops/internal/application"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/repository"
	"quintet.dev/shared/render"
)

// unknownCRD stands in for the UID that the API server gave Application's CRD.
const unknownCRD = "CRD-UID"

// repositories adds the Repositories that Applications yield, and the repositories of all.
// It comes after the Workspaces, whose namespaces it looks for in the result.
func (r *renderer) repositories() {
	namespaces := map[string]*corev1.Namespace{}
	for _, namespace := range render.OfType[*corev1.Namespace](r.result.Objects) {
		namespaces[namespace.Name] = namespace
	}
	all := render.OfType[*v1alpha1.Repository](r.objects)
	for _, source := range render.OfType[*application.Application](r.objects) {
		around := r.surroundings(source, namespaces)
		if around.Class == nil || around.Class.Spec.Git == nil || lookUp[*v1alpha1.Repository](r.objects, client.ObjectKeyFromObject(source)) != nil {
			continue
		}
		if derived := repository.FromApplication(around.Workspace, source, unknownCRD); derived != nil && len(around.Claims(derived).Asking) > 0 {
			all, r.result.Objects = append(all, derived), append(r.result.Objects, derived)
		}
	}

	for _, asking := range all {
		around := r.surroundings(asking, namespaces)
		if around.Workspace == nil {
			r.warn("Repository", asking, "no Workspace among the files has namespace "+asking.Namespace+", so its repository is not shown")
			continue
		}
		around.Namesakes = slices.DeleteFunc(slices.Clone(all), func(other *v1alpha1.Repository) bool {
			return other == asking || other.Name != asking.Name
		})
		r.warn("Repository", asking, admit.Repository(nil, asking, around)...)
		if slices.Index(around.Claims(asking).Asking, asking) == 0 && around.Class != nil && around.Class.Spec.Git != nil {
			r.repository(asking, around)
		}
	}
}

// repository adds one repository. Admission has warned of one that cannot be made.
func (r *renderer) repository(asking *v1alpha1.Repository, around admit.Surroundings) {
	server := around.Class.Spec.Git
	group, _, groupErr := plan.WantedGroup(around.Workspace, server)
	if wanted, err := repository.Want(asking, around.Class, group.Path); err == nil && groupErr == nil {
		r.result.Outside = append(r.result.Outside, render.Outside{
			System: strings.ToLower(string(server.Provider)), Kind: "Repository", Name: repository.Path(wanted.Repository),
			Spec: struct {
				repository.Wanted
				Maintainers []string `json:"maintainers,omitempty"`
			}{wanted, slices.DeleteFunc(slices.Clone(asking.Spec.Maintainers), func(user string) bool { return !repository.IsMember(around.Workspace, user) })},
		})
	}
}

func (r *renderer) surroundings(object client.Object, namespaces map[string]*corev1.Namespace) admit.Surroundings {
	around := admit.Surroundings{Namespaces: namespaces}
	if workspace := lookUp[*v1alpha1.Workspace](r.objects, client.ObjectKey{Name: plan.Claimant(object.GetNamespace())}); workspace != nil {
		around.Workspace = identified(workspace)
		around.Class = lookUp[*v1alpha1.WorkspaceClass](r.objects, client.ObjectKey{Name: workspace.Spec.ClassName})
	}
	return around
}
