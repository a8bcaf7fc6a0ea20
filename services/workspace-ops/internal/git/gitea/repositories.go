package gitea

import (
	"context"
	"errors"
	"net/http"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
)

func (p *provider) Repository(ctx context.Context, group, name string) (*git.Repository, error) {
	repo, response, err := p.api(ctx).GetRepo(group, name)
	if err != nil || !strings.EqualFold(repo.FullName, group+"/"+name) {
		return nil, unlessAbsent(response, err)
	}
	return new(toRepository(repo)), nil
}

func (p *provider) Repositories(ctx context.Context, group string) ([]git.Repository, error) {
	api := p.api(ctx)
	repos, response, err := all(func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return api.ListOrgRepos(group, sdk.ListOrgReposOptions{ListOptions: page})
	})
	var repositories []git.Repository
	for _, repo := range repos {
		repositories = append(repositories, toRepository(repo))
	}
	return repositories, unlessAbsent(response, err)
}

func (p *provider) CreateRepository(ctx context.Context, repository git.Repository, template string) (*git.Repository, error) {
	api := p.api(git.Patiently(ctx))
	if template == "" {
		return created(api.CreateOrgRepo(repository.Group, sdk.CreateRepoOption{
			Name: repository.Name, Description: repository.Description, Private: true, AutoInit: true, Readme: "Default",
		}))
	}
	owner, name, _ := strings.Cut(template, "/")
	if owner == "" || name == "" {
		return nil, git.Refusal("template %q is not a repository's path; write it as OWNER/NAME in the class's pipeline", template)
	}
	if source, err := p.Repository(ctx, owner, name); err != nil {
		return nil, err
	} else if source == nil {
		return nil, git.NoSuchTemplate(template)
	}
	return created(api.CreateRepoFromTemplate(owner, name, sdk.CreateRepoFromTemplateOption{
		Owner: repository.Group, Name: repository.Name, Description: repository.Description, Private: true, GitContent: true,
	}))
}

func created(repo *sdk.Repository, response *sdk.Response, err error) (*git.Repository, error) {
	if err != nil {
		return nil, failure(response, err)
	}
	return new(toRepository(repo)), nil
}

func (p *provider) UpdateRepository(ctx context.Context, repository git.Repository) error {
	_, response, err := p.api(ctx).EditRepo(repository.Group, repository.Name, sdk.EditRepoOption{Description: &repository.Description})
	return failure(response, err)
}

func (p *provider) ArchiveRepository(ctx context.Context, group, name string, archived bool) error {
	_, response, err := p.api(ctx).EditRepo(group, name, sdk.EditRepoOption{Archived: &archived})
	return unlessAbsent(response, err)
}

func (p *provider) DeleteRepository(ctx context.Context, group, name string) error {
	return unlessAbsent(p.api(git.Patiently(ctx)).DeleteRepo(group, name))
}

func (p *provider) Grants(ctx context.Context, group, repository string) ([]git.Member, error) {
	api := p.api(ctx)
	users, response, err := all(func(page sdk.ListOptions) ([]*sdk.User, *sdk.Response, error) {
		return api.ListCollaborators(group, repository, sdk.ListCollaboratorsOptions{ListOptions: page})
	})
	if err != nil {
		return nil, unlessAbsent(response, err)
	}
	var grants []git.Member
	for _, user := range users {
		// Gitea tells only the sum of the grant and the person's teams.
		access, response, err := api.CollaboratorPermission(group, repository, user.UserName)
		if err != nil {
			return nil, failure(response, err)
		}
		grants = append(grants, git.Member{ID: user.ID, User: strings.ToLower(user.UserName), Role: roleOf(access.Permission)})
	}
	return git.Sorted(grants), nil
}

func roleOf(mode sdk.AccessMode) v1alpha1.Role {
	if mode == sdk.AccessModeOwner {
		return git.RoleOwner
	}
	for _, team := range roleTeams {
		if team.mode == mode {
			return team.role
		}
	}
	return git.RoleOther
}

func (p *provider) AddMaintainer(ctx context.Context, group, repository, user string) error {
	return failure(p.api(ctx).AddCollaborator(group, repository, user, sdk.AddCollaboratorOption{Permission: new(sdk.AccessModeAdmin)}))
}

func (p *provider) RemoveMaintainer(ctx context.Context, group, repository, user string) error {
	// Gitea refuses both calls for a user who is gone, and whose grants went with them.
	api := p.api(ctx)
	granted, response, err := api.IsCollaborator(group, repository, user)
	if err != nil {
		return failure(response, err)
	}
	if !granted {
		if absent(response) || response.StatusCode == http.StatusUnprocessableEntity {
			return nil
		}
		return failure(response, errors.New("no grant was read"))
	}
	return unlessAbsent(api.DeleteCollaborator(group, repository, user))
}

func toRepository(repo *sdk.Repository) git.Repository {
	group, name, _ := strings.Cut(strings.ToLower(repo.FullName), "/")
	return git.Repository{
		Group: group, Name: name, Description: repo.Description,
		ID: repo.ID, URL: repo.HTMLURL, CloneURL: repo.CloneURL, Private: repo.Private, Archived: repo.Archived,
	}
}
