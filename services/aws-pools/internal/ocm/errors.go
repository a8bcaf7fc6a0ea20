package ocm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
)

// Error is a failed call. Its text is the same for each like failure, so that a status
// that quotes it is written only once.
type Error struct {
	Operation string
	// Status is HTTP's, or zero if no reply came.
	Status       int
	Code, Reason string
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return fmt.Sprintf("OCM %s: %s", e.Operation, e.Reason)
	}
	return fmt.Sprintf("OCM %s: %s: %s", e.Operation, strings.TrimSpace(fmt.Sprint(e.Status, " ", e.Code)), e.Reason)
}

func status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// Refused reports whether the same call would fail again until someone changes something.
func Refused(err error) bool {
	return Unauthorized(err) || status(err) == http.StatusBadRequest || status(err) == http.StatusForbidden || status(err) == http.StatusUnprocessableEntity
}

// Unauthorized reports whether the login is what was refused.
func Unauthorized(err error) bool { return status(err) == http.StatusUnauthorized }

// notFound takes only OCM's own word. A proxy's or a wrong address's 404 has no code, and
// believing it would drop the finalizer of a pool that still runs.
func notFound(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == http.StatusNotFound && strings.HasPrefix(e.Code, "CLUSTERS-MGMT-")
}

func ignoreNotFound(err error) error {
	if notFound(err) {
		return nil
	}
	return err
}

// describe drops URLs and local ports from a failure to get a reply.
func describe(err error) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot resolve " + dns.Name
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "no reply in time"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	// The OAuth library flattens its causes into text, of which the last part is the root.
	text := err.Error()
	if i := strings.LastIndex(text, ": "); i >= 0 {
		return text[i+2:]
	}
	return text
}
