package git

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"quintet.dev/api/workspace/v1alpha1"
)

// Error is a failed call. Its text goes into conditions, so it is the same each
// time for one cause, and holds no secret.
type Error struct {
	// Status is the HTTP status, or zero if there was no answer.
	Status int
	// Detail is the cause, as far as it is safe to repeat.
	Detail string
	// RetryAfter is how long the server asked to be left alone, if it did.
	RetryAfter time.Duration
	// Unsent says that the provider itself refused; see [Refusal].
	Unsent bool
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
func (e *Error) Refused() bool {
	return e.Unsent || e.Status == http.StatusBadRequest || e.Status == http.StatusConflict || e.Status == http.StatusUnprocessableEntity
}

// Refusal returns the error for a call that cannot succeed as things are, and so was
// not made. Its text must name the cure.
func Refusal(format string, args ...any) *Error {
	return &Error{Detail: fmt.Sprintf(format, args...), Unsent: true}
}

// IsRefused reports whether an error concerns only the one thing that was asked for,
// such as a name or an email that is taken, so that other calls may still work.
func IsRefused(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.Refused()
}

// NoSuchUser is the refusal to grant to someone who has no account.
func NoSuchUser(name string) *Error {
	return Refusal("there is no account %s; make it, or set the class's spec.git.createUsers", name)
}

// NoSuchRole is the refusal to grant a role that the API does not have.
func NoSuchRole(role v1alpha1.Role) *Error {
	return Refusal("role %q cannot be granted; use admin, developer or viewer", role)
}

// NoSuchTemplate is the refusal to copy a repository that the account cannot see.
func NoSuchTemplate(path string) *Error {
	return Refusal("there is no template %s that the class's account may read; make it, or correct the class's pipeline", path)
}

// NoEmail is the refusal to make an account that nobody could ever sign in to.
func NoEmail() *Error { return Refusal("an account needs an email; give the member one") }
