// Package harbor is a client for the few calls of Harbor's REST API that workspace-ops
// makes. It shares its transport and its errors with the Git providers: every failure
// is a [git.Error].
package harbor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"quintet.dev/services/workspace-ops/internal/git"
)

const (
	// APIPath follows a server's address.
	APIPath = "/api/v2.0"
	// pageSize is the most that Harbor allows.
	pageSize = 100
	// maxPages ends a list whose server ignores the page number.
	maxPages = 1000
	maxReply = 8 << 20
)

// Config says where a server is and how to sign in.
type Config struct {
	URL, Username, Password string
	// CA holds further trusted certificates, as PEM.
	CA string
}

// Client calls one server as one user. It is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
}

// New returns a client. It makes no call.
func New(config Config) (*Client, error) {
	transport, err := git.NewHTTPClient("harbor", config.CA)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, http: transport}, nil
}

// Account is the user who is signed in.
type Account struct {
	ID   int64  `json:"user_id"`
	Name string `json:"username"`
	// Harbor tells its own administrators from those that LDAP or OIDC name.
	LocalAdmin     bool `json:"sysadmin_flag"`
	DirectoryAdmin bool `json:"admin_role_in_auth"`
}

// Admin reports whether the user is a system administrator.
func (a Account) Admin() bool { return a.LocalAdmin || a.DirectoryAdmin }

// Account must come before other reads: Harbor takes a caller with a wrong password
// for an anonymous one, and shows that what is public.
func (c *Client) Account(ctx context.Context) (account Account, err error) {
	err = c.call(ctx, http.MethodGet, "/users/current", nil, &account)
	switch {
	case Status(err) == http.StatusPreconditionFailed:
		err = &git.Error{Status: http.StatusUnauthorized, Detail: "the account must be a user's, not a robot's"}
	case err == nil && account.Name == "":
		err = errNotHarbor
	}
	return account, err
}

var errNotHarbor = &git.Error{Detail: "its answer is not Harbor's"}

// Status returns the HTTP status with which a call failed, or zero.
func Status(err error) int {
	if failed, ok := errors.AsType[*git.Error](err); ok {
		return failed.Status
	}
	return 0
}

// call sends in and decodes the answer into out. Either may be nil.
func (c *Client) call(ctx context.Context, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return fmt.Errorf("encoding a request: %w", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.config.URL+APIPath+path, &body)
	if err != nil {
		return git.Unreachable(err)
	}
	request.SetBasicAuth(c.config.Username, c.config.Password)
	request.Header.Set("Accept", "application/json")
	if in != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	// Without it, the project named 2024 would be taken for the one with that number.
	request.Header.Set("X-Is-Resource-Name", "true")

	response, err := c.http.Do(request)
	if err != nil {
		return git.Unreachable(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	switch {
	case err != nil:
		return git.Unreachable(err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return failure(response.StatusCode, reply)
	case out != nil && json.Unmarshal(reply, out) != nil:
		return errNotHarbor
	}
	return nil
}

// failure repeats the server's words only where they say what is wrong with a request.
// Others, such as a proxy's page, may differ on each try.
func failure(status int, reply []byte) *git.Error {
	failed := &git.Error{Status: status}
	var body struct {
		Errors []struct{ Message string }
	}
	if (failed.Refused() || failed.Denied()) && json.Unmarshal(reply, &body) == nil && len(body.Errors) > 0 {
		failed.Detail = fmt.Sprintf("%.200s", body.Errors[0].Message)
	}
	return failed
}

// list reads all pages. It counts them itself, so a Link header cannot send the
// credentials elsewhere.
func list[T any](ctx context.Context, c *Client, path string, query url.Values) ([]T, error) {
	var all []T
	query.Set("page_size", strconv.Itoa(pageSize))
	for page := 1; page <= maxPages; page++ {
		query.Set("page", strconv.Itoa(page))
		var items []T
		if err := c.call(ctx, http.MethodGet, path+"?"+query.Encode(), nil, &items); err != nil {
			return nil, err
		}
		if all = append(all, items...); len(items) < pageSize {
			return all, nil
		}
	}
	return nil, &git.Error{Detail: "its list does not end"}
}

// unlessGone makes a removal repeatable.
func unlessGone(err error) error {
	if Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}
