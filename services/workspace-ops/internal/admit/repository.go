package admit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/services/workspace-ops/internal/repository"
)

// Surroundings are what bears on a Repository. Any of them may be missing.
type Surroundings struct {
	Workspace  *v1alpha1.Workspace
	Class      *v1alpha1.WorkspaceClass
	Namespaces map[string]*corev1.Namespace
	// Namesakes are the Repositories of its name in the workspace's other namespaces.
	Namesakes []*v1alpha1.Repository
}

// Claims sorts a Repository and its namesakes.
func (s Surroundings) Claims(r *v1alpha1.Repository) repository.Claims {
	var environments v1alpha1.EnvironmentTemplates
	if s.Workspace != nil {
		// If they cannot be worked out, the Workspace says so.
		environments, _ = plan.Environments(s.Workspace, s.Class)
	}
	return repository.Sort(s.Workspace, environments, s.Namespaces, append(slices.Clone(s.Namesakes), r))
}

// Repository says what would keep a new or changed Repository from having its effect. It
// refuses nothing, since the cure may lie in an object that is applied next.
func Repository(old, r *v1alpha1.Repository, around Surroundings) (warnings []string) {
	claims := around.Claims(r)
	switch position := slices.Index(claims.Asking, r); {
	case r.DeletionTimestamp != nil:
		return nil
	case position < 0:
		return []string{repository.NotAnEnvironment(r.Namespace).Error()}
	case position > 0:
		return []string{fmt.Sprintf("spec has no effect while there is a Repository %s in %s, an earlier environment", r.Name, claims.Asking[0].Namespace)}
	case around.Class == nil:
		return []string{plan.ClassNotFound(around.Workspace).Error()}
	}
	wanted, err := repository.Want(r, around.Class, "")
	if err != nil {
		warnings = append(warnings, err.Error())
	}
	made := claims.Record().Git
	if made != nil && old != nil && old.Spec.Pipeline != r.Spec.Pipeline && wanted.Template != "" {
		warnings = append(warnings, fmt.Sprintf("spec.pipeline: %s exists, so template %s is not copied", made.Path, wanted.Template))
	}
	for i, user := range r.Spec.Maintainers {
		if !repository.IsMember(around.Workspace, user) {
			warnings = append(warnings, repository.NotAMember(around.Workspace, i, user).Error())
		}
	}
	if policy := r.Spec.DeletionPolicy; made != nil && !made.Created && (policy == v1alpha1.DeletionPolicyArchive || policy == v1alpha1.DeletionPolicyDelete) {
		warnings = append(warnings, fmt.Sprintf("spec.deletionPolicy: workspace-ops did not make %s, and so will keep it as it is", made.Path))
	}
	return warnings
}

// RepositoryDeletion says what deleting a Repository destroys.
func RepositoryDeletion(r *v1alpha1.Repository, around Surroundings) []string {
	claims := around.Claims(r)
	if !slices.Equal(claims.Asking, []*v1alpha1.Repository{r}) {
		return nil
	}
	claims.Asking, claims.Leaving = nil, append(claims.Asking, claims.Leaving...)
	switch claims.Disposal() {
	case v1alpha1.DeletionPolicyDelete:
		return []string{"deletes the repository " + claims.Record().Git.Path + " and all its history"}
	case v1alpha1.DeletionPolicyArchive:
		return []string{"archives the repository " + claims.Record().Git.Path + ", so that nobody can push to it"}
	}
	return nil
}
