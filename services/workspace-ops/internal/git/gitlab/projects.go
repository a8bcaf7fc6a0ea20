package gitlab

import (
	"context"
	"path"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"quintet.dev/services/workspace-ops/internal/git"
)

func (p *provider) Repository(ctx context.Context, group, name string) (*git.Repository, error) {
	fullPath := group + "/" + name
	project, response, err := p.api.Projects.GetProject(fullPath, nil, sdk.WithContext(ctx))
	if err != nil || strings.Contains(name, "/") || !strings.EqualFold(project.PathWithNamespace, fullPath) {
		return nil, unlessAbsent(response, err)
	}
	return new(toRepository(project)), nil
}

// existingProject is Repository, for a call that cannot do without one.
func (p *provider) existingProject(ctx context.Context, group, name string) (*git.Repository, error) {
	project, err := p.Repository(ctx, group, name)
	if err == nil && (project == nil || project.Deleting) {
		return nil, git.Refusal("project %s/%s is missing or scheduled for deletion; restore it", group, name)
	}
	return project, err
}

func (p *provider) Repositories(ctx context.Context, group string) ([]git.Repository, error) {
	options := &sdk.ListGroupProjectsOptions{ListOptions: fullPage, WithShared: new(false)}
	projects, response, err := all(ctx, func(page ...sdk.RequestOptionFunc) ([]*sdk.Project, *sdk.Response, error) {
		return p.api.Groups.ListGroupProjects(group, options, page...)
	})
	var repositories []git.Repository
	for _, project := range projects {
		if repository := toRepository(project); strings.EqualFold(repository.Group, group) {
			repositories = append(repositories, repository)
		}
	}
	return repositories, unlessAbsent(response, err)
}

func (p *provider) CreateRepository(ctx context.Context, repository git.Repository, template string) (*git.Repository, error) {
	group, err := p.existingGroup(ctx, repository.Group)
	if err != nil {
		return nil, err
	}
	options := &sdk.CreateProjectOptions{
		NamespaceID: &group.ID, Name: &repository.Name, Path: &repository.Name, Description: &repository.Description,
		Visibility: new(sdk.PrivateVisibility), OnlyAllowMergeIfPipelineSucceeds: new(true),
		SharedRunnersEnabled: new(true), RequestAccessEnabled: new(true),
		IssuesAccessLevel: new(sdk.EnabledAccessControl), MergeRequestsAccessLevel: new(sdk.EnabledAccessControl),
	}
	if repository.CIConfigPath != "" {
		options.CIConfigPath = &repository.CIConfigPath
	}
	if template == "" {
		options.InitializeWithReadme = new(true)
	} else if err := p.useTemplate(ctx, options, group.Path, template); err != nil {
		return nil, err
	}
	project, response, err := p.api.Projects.CreateProject(options, sdk.WithContext(git.Patiently(ctx)))
	if err != nil {
		return nil, failure(response, err)
	}
	return new(toRepository(project)), nil
}

// useTemplate makes a new project in a group start from a custom template.
func (p *provider) useTemplate(ctx context.Context, options *sdk.CreateProjectOptions, group, template string) error {
	// The Community Edition would ignore the template, and make an empty project.
	if server, response, err := p.api.Metadata.GetMetadata(sdk.WithContext(ctx)); err == nil && !server.Enterprise {
		return git.Refusal("template %s needs a paid tier, and this is GitLab's Community Edition; remove it from the class's pipeline", template)
	} else if err := unlessAbsent(response, err); err != nil {
		return err
	}
	options.UseCustomTemplate = new(true)
	if !strings.Contains(template, "/") {
		options.TemplateName = &template
		return nil
	}
	source, response, err := p.api.Projects.GetProject(template, nil, sdk.WithContext(ctx))
	if absent(response) {
		return git.NoSuchTemplate(template)
	} else if err != nil {
		return failure(response, err)
	}
	options.TemplateProjectID = &source.ID
	// A group's templates serve only its own tree. Any other must be the instance's.
	if source.Namespace != nil && topLevel(template) == topLevel(group) {
		options.GroupWithProjectTemplatesID = &source.Namespace.ID
	}
	return nil
}

func topLevel(fullPath string) string {
	top, _, _ := strings.Cut(strings.ToLower(fullPath), "/")
	return top
}

func (p *provider) UpdateRepository(ctx context.Context, repository git.Repository) error {
	project, err := p.existingProject(ctx, repository.Group, repository.Name)
	if err != nil {
		return err
	}
	options := &sdk.EditProjectOptions{Description: &repository.Description, CIConfigPath: &repository.CIConfigPath}
	return written(p.api.Projects.EditProject(project.ID, options, sdk.WithContext(ctx)))
}

func (p *provider) ArchiveRepository(ctx context.Context, group, name string, archived bool) error {
	project, err := p.Repository(ctx, group, name)
	switch {
	case project == nil || project.Deleting || project.Archived == archived:
		return err
	case archived:
		return written(p.api.Projects.ArchiveProject(project.ID, sdk.WithContext(ctx)))
	}
	return written(p.api.Projects.UnarchiveProject(project.ID, sdk.WithContext(ctx)))
}

// DeleteRepository never purges, so that an administrator can still restore the project.
func (p *provider) DeleteRepository(ctx context.Context, group, name string) error {
	project, err := p.Repository(ctx, group, name)
	if project == nil || project.Deleting {
		return err
	}
	return unlessAbsent(p.api.Projects.DeleteProject(project.ID, nil, sdk.WithContext(ctx)))
}

func toRepository(project *sdk.Project) git.Repository {
	fullPath := strings.ToLower(project.PathWithNamespace)
	return git.Repository{
		Group: path.Dir(fullPath), Name: path.Base(fullPath), Description: project.Description, CIConfigPath: project.CIConfigPath,
		ID: project.ID, URL: project.WebURL, CloneURL: project.HTTPURLToRepo,
		Private: project.Visibility == sdk.PrivateVisibility, Archived: project.Archived, Deleting: project.MarkedForDeletionOn != nil,
	}
}
