// Package git is what workspace-ops needs of a Git server, whatever its make.
package git

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// Provider is one account on one Git server. Each failure is an [*Error].
type Provider interface {
	// Account returns the name that the credentials sign in as.
	Account(ctx context.Context) (string, error)
	// Group returns the group at exactly this path, or nil. It must not follow a
	// renamed group: what a path redirects to may be anyone's.
	Group(ctx context.Context, path string) (*Group, error)
	// Groups lists the groups that the account belongs to.
	Groups(ctx context.Context) ([]Group, error)
	// CreateGroup must send the description in the call that creates, so that no
	// group of ours ever exists without its mark.
	CreateGroup(ctx context.Context, group Group) error
	// UpdateGroup must leave alone the settings that Group does not have.
	UpdateGroup(ctx context.Context, group Group) error
	// DeleteGroup deletes a group and its repositories. One that is gone is done.
	DeleteGroup(ctx context.Context, path string) error
}

// Group is a GitLab group or a Gitea organisation.
type Group struct {
	Path        string `json:"path"`
	Description string `json:"description"`
	Private     bool   `json:"private"`
}

// Config is a server's address and what it takes to sign in.
type Config struct {
	URL string
	// Token is preferred to Username and Password.
	Token, Username, Password string
	// CA holds PEM certificates to trust beside the system's.
	CA string
}

// Error is a failed call. Its text goes into conditions, so it is the same each
// time for one cause, and holds no secret.
type Error struct {
	// Status is the HTTP status, or zero if there was no answer.
	Status int
	// Detail is the cause, as far as it is safe to repeat.
	Detail string
	// RetryAfter is how long the server asked to be left alone, if it did.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Detail
	}
	text := fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status))
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	return text
}

// Denied reports whether the credentials are wrong, or not enough.
func (e *Error) Denied() bool {
	return e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden
}

// Refused reports whether the server will not take what was sent, such as a name.
func (e *Error) Refused() bool { return e.Status == http.StatusUnprocessableEntity }
