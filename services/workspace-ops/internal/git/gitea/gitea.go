// Package gitea is the Git provider for Gitea, where a group is an organisation.
package gitea

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
)

// pageSize is the most that Gitea returns by default, whatever is asked for.
const pageSize = 50

type provider struct {
	config git.Config
	http   *http.Client
}

// New returns a provider. It makes no call.
func New(config git.Config) (git.Provider, error) {
	client, err := git.NewHTTPClient("gitea", config.CA)
	if err != nil {
		return nil, err
	}
	return &provider{config: config, http: client}, nil
}

// api returns a client for one caller, since the SDK binds a context to a client.
func (p *provider) api(ctx context.Context) *sdk.Client {
	signIn := sdk.SetToken(p.config.Token)
	if p.config.Token == "" {
		signIn = sdk.SetBasicAuth(p.config.Username, p.config.Password)
	}
	// Only the version check can fail, and an empty version turns it off.
	client, _ := sdk.NewClient(p.config.URL, sdk.SetGiteaVersion(""), sdk.SetContext(ctx),
		sdk.SetHTTPClient(p.http), sdk.SetUserAgent("quintet-workspace-ops"), signIn)
	return client
}

func (p *provider) Account(ctx context.Context) (string, error) {
	user, response, err := p.api(ctx).GetMyUserInfo()
	if err != nil {
		return "", failure(response, err)
	}
	return strings.ToLower(user.UserName), nil
}

func (p *provider) Group(ctx context.Context, path string) (*git.Group, error) {
	org, response, err := p.api(ctx).GetOrg(path)
	if err != nil {
		return nil, unlessAbsent(response, err)
	}
	return new(toGroup(org)), nil
}

func (p *provider) Groups(ctx context.Context) ([]git.Group, error) {
	api := p.api(ctx)
	orgs, response, err := all(func(page sdk.ListOptions) ([]*sdk.Organization, *sdk.Response, error) {
		return api.ListMyOrgs(sdk.ListOrgsOptions{ListOptions: page})
	})
	var groups []git.Group
	for _, org := range orgs {
		groups = append(groups, toGroup(org))
	}
	return groups, failure(response, err)
}

func (p *provider) CreateGroup(ctx context.Context, group git.Group) error {
	_, response, err := p.api(ctx).CreateOrg(sdk.CreateOrgOption{
		Name: group.Path, Description: group.Description, Visibility: visibility(group),
	})
	return failure(response, err)
}

func (p *provider) UpdateGroup(ctx context.Context, group git.Group) error {
	// Gitea erases what an edit leaves out, so send back what is there.
	api := p.api(ctx)
	org, response, err := api.GetOrg(group.Path)
	if err != nil {
		return failure(response, err)
	}
	return failure(api.EditOrg(group.Path, sdk.EditOrgOption{
		FullName: org.FullName, Email: org.Email, Website: org.Website, Location: org.Location,
		Description: group.Description, Visibility: visibility(group),
	}))
}

func (p *provider) DeleteGroup(ctx context.Context, path string) error {
	// Gitea deletes only an empty organisation.
	repositories, err := p.Repositories(ctx, path)
	if err != nil {
		return err
	}
	for _, repository := range repositories {
		if err := p.DeleteRepository(ctx, path, repository.Name); err != nil {
			return err
		}
	}
	return unlessAbsent(p.api(ctx).DeleteOrg(path))
}

// all reads every page of a list.
func all[T any](list func(sdk.ListOptions) ([]T, *sdk.Response, error)) ([]T, *sdk.Response, error) {
	var items []T
	for page := 1; ; page++ {
		found, response, err := list(sdk.ListOptions{Page: page, PageSize: pageSize})
		if err != nil {
			return nil, response, err
		}
		items = append(items, found...)
		// Some lists link their next page, and others only count their items.
		total, _ := strconv.Atoi(response.Header.Get("X-Total-Count"))
		if len(found) == 0 || response.NextPage == 0 && len(items) >= total {
			return items, response, nil
		}
	}
}

func toGroup(org *sdk.Organization) git.Group {
	// Names differ only in how they are shown: Shop and shop are one organisation.
	return git.Group{
		ID: org.ID, Path: strings.ToLower(org.Name), Description: org.Description,
		Private: org.Visibility == string(sdk.VisibleTypePrivate),
	}
}

func visibility(group git.Group) sdk.VisibleType {
	if group.Private {
		return sdk.VisibleTypePrivate
	}
	return sdk.VisibleTypePublic
}

// absent reports whether Gitea says that nothing is at a path.
func absent(response *sdk.Response) bool { return missing(response) || renamed(response) }

// unlessAbsent is failure, for a call that is content to find nothing.
func unlessAbsent(response *sdk.Response, err error) error {
	if absent(response) {
		return nil
	}
	return failure(response, err)
}

func missing(response *sdk.Response) bool {
	return response != nil && git.Missing(response.Response)
}

// renamed tells a redirect to a new name from one to another server
// or a sign-in page.
func renamed(response *sdk.Response) bool {
	if response == nil {
		return false
	}
	to, err := response.Location()
	from := response.Request.URL
	return err == nil && to.Scheme == from.Scheme && to.Host == from.Host && strings.Contains(to.Path, "/api/v1/")
}

// failure returns a call's error as the controllers know it.
func failure(response *sdk.Response, err error) error {
	if err == nil {
		return nil
	}
	if response == nil {
		return git.Unreachable(err)
	}
	return git.Answered(v1alpha1.GitProviderGitea, response.Response, err.Error())
}
