// Package gitlab is the Git provider for GitLab, where a repository is a project.
//
// Each write looks its target up by path and then names it by ID, since GitLab takes an
// all-digit path for an ID, and refuses writes to the old path of what was moved.
package gitlab

import (
	"context"
	"errors"
	"net/http"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
)

// fullPage asks for the most that GitLab returns.
var fullPage = sdk.ListOptions{PerPage: 100}

type provider struct{ api *sdk.Client }

// New returns a provider. It makes no call.
func New(config git.Config) (git.Provider, error) {
	client, err := git.NewHTTPClient("gitlab", config.CA)
	if err != nil {
		return nil, err
	}
	var signIn sdk.AuthSource = sdk.AccessTokenAuthSource{Token: config.Token}
	options := []sdk.ClientOptionFunc{
		sdk.WithBaseURL(config.URL), sdk.WithHTTPClient(client), sdk.WithUserAgent("quintet-workspace-ops"),
		// A worker never sleeps on GitLab's account: the HTTP client backs off for all of them.
		sdk.WithoutRetries(), sdk.WithCustomLimiter(unlimited{}),
	}
	if config.Token == "" {
		session := &session{config: config, http: client}
		signIn, options = session, append(options, sdk.WithResponseLogHook(session.endIfRejected))
	}
	api, err := sdk.NewAuthSourceClient(signIn, options...)
	if err != nil {
		return nil, err
	}
	return &provider{api: api}, nil
}

type unlimited struct{}

func (unlimited) Wait(context.Context) error { return nil }

func (p *provider) Account(ctx context.Context) (string, error) {
	user, response, err := p.api.Users.CurrentUser(sdk.WithContext(ctx))
	if err != nil {
		return "", failure(response, err)
	}
	return strings.ToLower(user.Username), nil
}

// all reads every page of a list. Of a link to the next page it uses only the query, so
// the token never goes to another host.
func all[T any](ctx context.Context, list func(...sdk.RequestOptionFunc) ([]T, *sdk.Response, error)) ([]T, *sdk.Response, error) {
	var last *sdk.Response
	items, err := sdk.ScanAndCollect(func(page sdk.PaginationOptionFunc) (found []T, _ *sdk.Response, err error) {
		found, last, err = list(sdk.WithContext(ctx), page)
		return found, last, err
	})
	return items, last, err
}

// written is failure, for a call whose result is of no use.
func written[T any](_ T, response *sdk.Response, err error) error { return failure(response, err) }

// absent reports whether GitLab says that nothing is at a path. A proxy's 404, or its
// redirect to a sign-in page, must not pass for that.
func absent(response *sdk.Response) bool {
	if response == nil {
		return false
	}
	if git.Missing(response.Response) {
		return true
	}
	to, err := response.Location()
	from := response.Request.URL
	return response.StatusCode == http.StatusMovedPermanently && err == nil && strings.Contains(to.Path, "/api/v4/") &&
		// A redirect to the same path is to another scheme or host, not to a moved project.
		to.Path != from.Path
}

// unlessAbsent is failure, for a call that is content to find nothing.
func unlessAbsent(response *sdk.Response, err error) error {
	if absent(response) {
		return nil
	}
	return failure(response, err)
}

// failure returns a call's error as the controllers know it.
func failure(response *sdk.Response, err error) error {
	if err == nil {
		return nil
	}
	if response == nil {
		return git.Unreachable(err)
	}
	var words string
	if answer, explained := errors.AsType[*sdk.ErrorResponse](err); explained {
		words = answer.Message
	}
	return git.Answered(v1alpha1.GitProviderGitLab, response.Response, words)
}
