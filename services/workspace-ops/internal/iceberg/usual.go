package iceberg

import (
	"slices"
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
)

// environments are iceberg's, which no setting changed.
var environments = []string{"fat", "sit", "uat"}

// UsualClass returns the class of a file that names a GitLab and a Harbor, without their
// addresses, and a pipeline for each of iceberg's languages.
func UsualClass() (*v1alpha1.WorkspaceClass, error) {
	o, err := (&Config{}).Objects("")
	o.Class.Spec.Git = &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitLab, CreateUsers: true, Connection: v1alpha1.Connection{URL: "GitLab"}}
	o.Class.Spec.Registry = &v1alpha1.RegistryServer{Provider: v1alpha1.RegistryProviderHarbor}
	for _, name := range []string{"default", "java", "python", "nodejs", "go"} {
		o.Class.Spec.Pipelines = append(o.Class.Spec.Pipelines, v1alpha1.Pipeline{Name: name})
	}
	return o.Class, err
}

// Mirrored reports whether iceberg took a namespace for an environment.
func Mirrored(namespace string) bool {
	return slices.ContainsFunc(environments, func(name string) bool { return strings.Contains(namespace, name) })
}
