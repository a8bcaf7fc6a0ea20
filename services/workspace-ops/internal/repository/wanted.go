package repository

import (
	"cmp"
	"slices"
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

const defaultPipeline = "default"

// languages are tried in iceberg's order, which makes "javascript" Java and "django" Go.
var languages = []string{"java", "python", "nodejs", "go"}

// Wanted is a repository as it is made.
type Wanted struct {
	git.Repository
	Template string `json:"template,omitempty"`
}

// Want returns what a Repository asks for in a group.
func Want(r *v1alpha1.Repository, class *v1alpha1.WorkspaceClass, group string) (Wanted, error) {
	if class.Spec.Git == nil {
		return Wanted{}, NoServer(class)
	}
	limits, err := plan.ProviderLimits(class.Spec.Git)
	if err != nil {
		return Wanted{}, err
	}
	if why := limits.RepositoryObjection(r.Name); why != "" {
		return Wanted{}, condition.Invalid("NameRefused",
			"metadata.name: %s cannot call a repository %s, as %s; use another name", class.Spec.Git.Provider, r.Name, why)
	}
	pipeline, err := Pipeline(class, r.Spec.Pipeline)
	if err != nil {
		return Wanted{}, err
	}
	// A server may trim a description, which would then differ on every pass.
	description := strings.TrimSpace(r.Spec.Description)
	return Wanted{git.Repository{Group: group, Name: r.Name, Description: description, CIConfigPath: pipeline.CIConfigPath}, pipeline.Template}, nil
}

// NoServer is the problem of a Repository whose class has no Git server.
func NoServer(class *v1alpha1.WorkspaceClass) error {
	return condition.Invalid("NotConfigured", "WorkspaceClass %s has no spec.git, so there is no Git server to use; add one", class.Name)
}

// Pipeline returns the class's pipeline of exactly that name, or else the one that iceberg
// would choose. A class that lists none still has a plain default.
func Pipeline(class *v1alpha1.WorkspaceClass, name string) (v1alpha1.Pipeline, error) {
	pipelines := class.Spec.Pipelines
	if len(pipelines) == 0 {
		pipelines = []v1alpha1.Pipeline{{Name: defaultPipeline}}
	}
	loose := cmp.Or(strings.ToLower(name), defaultPipeline)
	if i := slices.IndexFunc(languages, func(language string) bool { return strings.Contains(loose, language) }); i >= 0 {
		loose = languages[i]
	}
	var names []string
	for _, pipeline := range pipelines {
		names = append(names, pipeline.Name)
	}
	for _, candidate := range []string{name, loose} {
		if i := slices.Index(names, candidate); i >= 0 {
			return pipelines[i], nil
		}
	}
	return v1alpha1.Pipeline{}, condition.Invalid("UnknownPipeline",
		"spec.pipeline: WorkspaceClass %s has no pipeline %q; add it there, or use one of %s",
		class.Name, cmp.Or(name, defaultPipeline), condition.Names(names))
}

// Settings returns a repository with the wanted description and CI path, and whether that
// is a change. On one that we did not make, a value that nobody asks for is not erased.
func Settings(wanted Wanted, found git.Repository, created bool) (git.Repository, bool) {
	next := found
	next.Description, next.CIConfigPath = wanted.Description, wanted.CIConfigPath
	if !created {
		next.Description, next.CIConfigPath = cmp.Or(next.Description, found.Description), cmp.Or(next.CIConfigPath, found.CIConfigPath)
	}
	return next, next != found
}

// Unusable returns why nobody can push to a repository, or nil.
func Unusable(found git.Repository) error {
	switch {
	case found.Deleting:
		return condition.Invalid("Deleting", "%s is scheduled for deletion and still holds the name; restore or purge it there, or use another name", found.URL)
	case found.Archived:
		return condition.Invalid("Archived", "%s is archived; unarchive it there, or use another name", found.URL)
	}
	return nil
}
