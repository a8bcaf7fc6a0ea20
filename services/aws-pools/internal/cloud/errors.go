package cloud

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/aws/smithy-go"
)

// callTimeout bounds a call with all its retries.
const callTimeout = 30 * time.Second

// Error is a failed call. Its text is the same for each like failure, so that a
// status that quotes it is written only once.
type Error struct {
	Operation, Code, Message string
}

func (e *Error) Error() string {
	if e.Code == "" {
		return "AWS " + e.Operation + ": " + e.Message
	}
	return "AWS " + e.Operation + ": " + e.Code + ": " + e.Message
}

// call makes one call under a deadline.
func call[In, Out, Options any](ctx context.Context, operation func(context.Context, In, ...func(*Options)) (Out, error), in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := operation(ctx, in)
	if err != nil {
		return out, stable(err)
	}
	return out, nil
}

// stable drops request IDs, attempt counts and local ports.
func stable(err error) *Error {
	out := &Error{}
	root := err
	for next := err; next != nil; next = errors.Unwrap(next) {
		root = next
		// The innermost operation is the one that failed: it may be AssumeRole.
		if op, ok := next.(*smithy.OperationError); ok { //nolint:errorlint // The loop does the unwrapping.
			out.Operation = op.OperationName
		}
	}
	out.Message = root.Error()
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		out.Code = api.ErrorCode()
		out.Message, _, _ = strings.Cut(api.ErrorMessage(), " Encoded authorization failure message")
	} else if dns, ok := errors.AsType[*net.DNSError](err); ok {
		out.Message = "cannot resolve " + dns.Name
	} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		out.Message = "cannot reach the endpoint: " + out.Message
	} else if strings.Contains(err.Error(), "get credentials") {
		out.Message = "cannot get credentials: " + out.Message
	}
	return out
}

// hasCode reports whether AWS answered with a code that starts with one of these.
func hasCode(err error, prefixes ...string) bool {
	if e, ok := errors.AsType[*Error](err); ok {
		for _, prefix := range prefixes {
			if strings.HasPrefix(e.Code, prefix) {
				return true
			}
		}
	}
	return false
}

func ignore(err error, prefixes ...string) error {
	if hasCode(err, prefixes...) {
		return nil
	}
	return err
}

// ErrLagging means that AWS's reads do not yet show one of its writes. The cure is to look again.
var ErrLagging = errors.New("AWS does not yet show a recent change")

func lagging(err error, prefixes ...string) error {
	if hasCode(err, prefixes...) {
		return ErrLagging
	}
	return err
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
