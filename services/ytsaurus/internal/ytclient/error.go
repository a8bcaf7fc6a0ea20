package ytclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Code is one of YTsaurus's error codes.
type Code int

const (
	CodeGeneric            Code = 1
	CodeTimeout            Code = 3
	CodeQueueFull          Code = 108
	CodeInvalidCredentials Code = 111
	CodeTransient          Code = 115
	CodeNoSuchPath         Code = 500
	CodeExists             Code = 501
	CodeReadOnly           Code = 616
	CodeUnauthenticated    Code = 900
	CodeDenied             Code = 901
	CodeTooManyRequests    Code = 904
	CodeSafeMode           Code = 906
	CodeAlreadyMember      Code = 908
	CodeProxyBanned        Code = 2100
)

// passingCodes are worth another try.
var passingCodes = []Code{CodeTimeout, CodeQueueFull, CodeTransient, CodeTooManyRequests, CodeProxyBanned}

// Error is a server's tree of errors. Its attributes are left out: they hold times and IDs.
type Error struct {
	Code    Code    `json:"code"`
	Message string  `json:"message"`
	Inner   []Error `json:"inner_errors,omitempty"`
}

// Error follows the tree to its first cause.
func (e *Error) Error() string {
	if len(e.Inner) == 0 {
		return fmt.Sprintf("%s (code %d)", e.Message, e.Code)
	}
	return e.Message + ": " + e.Inner[0].Error()
}

func (e *Error) has(codes []Code) bool {
	return slices.Contains(codes, e.Code) || slices.ContainsFunc(e.Inner, func(inner Error) bool { return inner.has(codes) })
}

// HasCode reports whether a server's error has one of the codes anywhere in its tree.
func HasCode(err error, codes ...Code) bool {
	tree, ok := errors.AsType[*Error](err)
	return ok && tree.has(codes)
}

// statusError is a reply that is no success. Its tree is nil unless YTsaurus wrote it.
type statusError struct {
	status int
	tree   error
}

func (e statusError) Unwrap() error { return e.tree }

func (e statusError) Error() string {
	switch {
	case e.tree != nil:
		return e.tree.Error()
	case e.status/100 == 3:
		return fmt.Sprintf("HTTP %d: the proxy redirects, and the token is sent to no other address", e.status)
	}
	return fmt.Sprintf("HTTP %d %s", e.status, http.StatusText(e.status))
}

// refusal returns the error that a response carries, if any.
func refusal(response *http.Response, body []byte) error {
	succeeded := response.StatusCode == http.StatusOK || response.StatusCode == http.StatusAccepted
	text := cmp.Or(response.Header.Get("X-YT-Error"), response.Trailer.Get("X-YT-Error"))
	if succeeded && text == "" {
		return nil
	}
	// A gateway's JSON may have a code too, and its 500 must not pass for "no such path".
	var tree struct {
		Error
		Attributes json.RawMessage `json:"attributes"`
	}
	err := json.Unmarshal([]byte(cmp.Or(text, string(body))), &tree)
	switch {
	case err == nil && tree.Code == 0 && succeeded:
		return nil
	case err == nil && tree.Code != 0 && (text != "" || tree.Attributes != nil || tree.Inner != nil || int(tree.Code) != response.StatusCode):
		return statusError{response.StatusCode, &tree.Error}
	case succeeded:
		return errors.New("the command failed, with an error that is not JSON")
	}
	return statusError{status: response.StatusCode}
}

// networkError is a try that got no whole reply.
type networkError struct {
	host  string
	cause error
}

func (e networkError) Unwrap() error { return e.cause }

// Error leaves out the sockets' addresses, which differ from one try to the next.
func (e networkError) Error() string {
	if errors.Is(e.cause, context.DeadlineExceeded) {
		return e.host + " did not answer in time"
	}
	if _, ok := errors.AsType[*net.DNSError](e.cause); ok {
		return e.host + " cannot be resolved"
	}
	cause := e.cause
	if socket, ok := errors.AsType[*net.OpError](cause); ok {
		cause = socket.Err
	}
	return e.host + ": " + cause.Error()
}

// passing reports whether another try may succeed.
func passing(err error) bool {
	if _, ok := errors.AsType[networkError](err); ok {
		return true
	}
	reply, _ := errors.AsType[statusError](err)
	return http.StatusBadGateway <= reply.status && reply.status <= http.StatusGatewayTimeout || HasCode(err, passingCodes...)
}

// unfit matches what a status must not show: a token's hash, and GUIDs and times, which would rewrite it on each pass.
var unfit = regexp.MustCompile(`\b[0-9a-f]{64}\b|\b[0-9a-f]{1,8}(-[0-9a-f]{1,8}){3}\b|\b\d{4}-\d\d-\d\dT[\d:.]+Z?`)

const maxMessage = 600

// callError is what callers get: a text fit for a status, over the cause for [HasCode].
type callError struct {
	text  string
	cause error
}

func (e callError) Error() string { return e.text }
func (e callError) Unwrap() error { return e.cause }

func (c *Client) failure(cmd command, cause error) error {
	text := fmt.Sprintf("%s %s: %v", cmd.name, cmd.about, cause)
	if c.token != "" {
		text = strings.ReplaceAll(text, c.token, "*")
	}
	if text = unfit.ReplaceAllString(text, "*"); len(text) > maxMessage {
		text = strings.ToValidUTF8(text[:maxMessage], "") + "…"
	}
	return callError{text, cause}
}
