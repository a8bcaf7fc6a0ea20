package plan

import (
	"slices"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/condition"
)

// Environments returns a workspace's environments, in order. The class may be nil.
// It is an error to have none: a class that was lost or emptied by mistake must
// not read as an order to drop them all.
func Environments(workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) (v1alpha1.EnvironmentTemplates, error) {
	environments := workspace.Spec.Environments
	if len(environments) == 0 {
		if class == nil {
			return nil, ClassNotFound(workspace)
		}
		environments = class.Spec.Environments
	}
	if len(environments) == 0 {
		return nil, condition.Invalid("NoEnvironments",
			"spec.environments is empty, here and in WorkspaceClass %s; list at least one in either", class.Name)
	}
	if errs := ValidateWorkspace(workspace, environments); len(errs) > 0 {
		return nil, condition.Invalid("InvalidSpec", "%s", errs[0])
	}
	return environments, nil
}

// ClassNotFound is the problem of a workspace whose class does not exist.
func ClassNotFound(workspace *v1alpha1.Workspace) error {
	return condition.Waiting("ClassNotFound", "spec.className: there is no WorkspaceClass %s; create it", workspace.Spec.ClassName)
}

// ValidateWorkspace finds what the schema cannot, given the environments in force.
func ValidateWorkspace(workspace *v1alpha1.Workspace, environments v1alpha1.EnvironmentTemplates) field.ErrorList {
	errs := validateID(workspace)
	for _, environment := range environments {
		name := NamespaceName(workspace.Name, environment.Name)
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
			errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), workspace.Name,
				"namespace "+name+" "+problems[0]+"; rename the workspace or the environment"))
		}
	}
	return append(errs, ValidateEnvironments(environments)...)
}

// validateID refuses an ID that a mark could not be read back from.
func validateID(workspace *v1alpha1.Workspace) field.ErrorList {
	if id := ID(workspace); len(validation.IsValidLabelValue(id)) > 0 {
		return field.ErrorList{field.Invalid(field.NewPath("metadata", "annotations").Key(v1alpha1.IDAnnotation), id,
			"must be a UID; remove it, and the Workspace gets its own")}
	}
	return nil
}

// ValidateEnvironments finds what the schema cannot in a workspace's or a class's list.
func ValidateEnvironments(environments v1alpha1.EnvironmentTemplates) field.ErrorList {
	var errs field.ErrorList
	for i, environment := range environments {
		path := field.NewPath("spec", "environments").Index(i).Child("namespaceLabels")
		errs = append(errs, metavalidation.ValidateLabels(environment.NamespaceLabels, path)...)
	}
	// They come in a map's order, and a message that varied would be written on every pass.
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}

// IndexOf returns the position of the environment of that name, or -1.
func IndexOf(environments v1alpha1.EnvironmentTemplates, name string) int {
	return slices.IndexFunc(environments, func(e v1alpha1.EnvironmentTemplate) bool { return e.Name == name })
}
