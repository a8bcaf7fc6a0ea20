package gitlab

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	sdk "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/oauth2"

	"quintet.dev/services/workspace-ops/internal/git"
)

// session signs in by password. The client's own way tries only once in its life, so it
// would never recover from a server that was down at the start.
type session struct {
	config git.Config
	http   *http.Client

	mu    sync.Mutex
	token *oauth2.Token
	// refused stands until retry, so that a wrong password is not tried once per workspace.
	refused error
	retry   time.Time
}

func (s *session) Init(context.Context, *sdk.Client) error { return nil }

func (s *session) Header(ctx context.Context) (key, value string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.retry) {
		return "", "", s.refused
	}
	if !s.token.Valid() {
		if s.token, err = s.signIn(ctx); err != nil {
			return "", "", err
		}
	}
	return "Authorization", "Bearer " + s.token.AccessToken, nil
}

func (s *session) signIn(ctx context.Context) (*oauth2.Token, error) {
	grant := oauth2.Config{Endpoint: oauth2.Endpoint{TokenURL: s.config.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams}}
	token, err := grant.PasswordCredentialsToken(context.WithValue(ctx, oauth2.HTTPClient, s.http), s.config.Username, s.config.Password)
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		return token, nil
	case !answered:
		return nil, git.Unreachable(err)
	case answer.Response.StatusCode >= http.StatusInternalServerError:
		return nil, &git.Error{Status: answer.Response.StatusCode}
	}
	s.refused = &git.Error{Status: http.StatusUnauthorized, Detail: "the password is wrong, or this GitLab takes none; use the key token"}
	s.retry = time.Now().Add(git.Backoff)
	return nil, s.refused
}

// endIfRejected drops a token that was revoked before its time.
func (s *session) endIfRejected(_ retryablehttp.Logger, response *http.Response) {
	if response.StatusCode == http.StatusUnauthorized {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.token = nil
	}
}
