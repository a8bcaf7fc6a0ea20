// Package ytclient calls the few light commands of YTsaurus's HTTP API v4 that the operator needs.
package ytclient

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/shared/metrics"
)

const (
	// DefaultTimeout bounds a call, with its retries.
	DefaultTimeout = 10 * time.Second

	firstPause, longestPause = 50 * time.Millisecond, time.Second
	// maxReply keeps a patch that reads a huge subtree from exhausting the operator's memory.
	maxReply = 16 << 20
)

// transport is used directly, since an http.Client would follow redirects. It ignores the
// environment's proxies too: a token goes to the cluster's address and nowhere else.
var transport = metrics.Transport{
	System: "ytsaurus", Operation: func(request *http.Request) string { return path.Base(request.URL.Path) },
	Next: &http.Transport{IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 8},
}

// Client calls one cluster as one user. It is cheap to make, and safe for concurrent use.
type Client struct {
	// Timeout bounds a call, with its retries.
	Timeout time.Duration
	// Transport carries the requests.
	Transport http.RoundTripper

	base, token string
}

// New returns a client of the HTTP proxy at address: a URL, or a host with an optional port.
func New(address, token string) *Client {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	// A Secret made from a file often ends in a newline, which no header may hold.
	return &Client{Timeout: DefaultTimeout, Transport: transport, base: strings.TrimRight(address, "/"), token: strings.TrimSpace(token)}
}

// command is one call. Its method is GET if it only reads.
type command struct {
	method, name string
	// about names its subject in errors.
	about      string
	parameters yson.Dict
	input      yson.Value
}

// call returns the map that the command answers with.
func (c *Client) call(ctx context.Context, cmd command) (yson.Map, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	mutation := cmd.method != http.MethodGet
	if mutation {
		cmd.parameters["mutation_id"] = yson.String(newGUID())
	}
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		reply, err := c.send(ctx, cmd)
		if err == nil {
			return reply, nil
		}
		// A try that the deadline cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !passing(err) || !wait(ctx, pause) {
			return nil, c.failure(cmd, last)
		}
		if mutation {
			cmd.parameters["retry"] = yson.Bool(true)
		}
	}
}

func wait(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

func (c *Client) request(ctx context.Context, cmd command) (*http.Request, error) {
	parameters, body := yson.Compact(cmd.parameters.Map()), ""
	switch cmd.method {
	case http.MethodPost:
		parameters, body = "", parameters
	case http.MethodPut:
		body = yson.Compact(cmd.input)
	}
	request, err := http.NewRequestWithContext(ctx, cmd.method, c.base+"/api/v4/"+cmd.name, strings.NewReader(body))
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, errors.New("the proxy's address must be HOST[:PORT], or an http or https URL")
	}
	if strings.ContainsFunc(c.token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, errors.New("the token holds a control character; put another in its Secret")
	}
	request.Header.Set("Authorization", "OAuth "+c.token)
	request.Header.Set("X-YT-Header-Format", "<format=text>yson")
	request.Header.Set("X-YT-Input-Format", "yson")
	request.Header.Set("X-YT-Output-Format", "yson")
	request.Header.Set("X-YT-Correlation-ID", newGUID())
	if parameters != "" {
		request.Header.Set("X-YT-Parameters", parameters)
	}
	return request, nil
}

// send makes one try.
func (c *Client) send(ctx context.Context, cmd command) (yson.Map, error) {
	request, err := c.request(ctx, cmd)
	if err != nil {
		return nil, err
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, networkError{request.URL.Host, err}
	}
	defer response.Body.Close()
	// Trailers are there only once the body has been read.
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err != nil {
		return nil, networkError{request.URL.Host, err}
	}
	if len(body) > maxReply {
		return nil, fmt.Errorf("the reply is longer than %d MiB", maxReply>>20)
	}
	if err := refusal(response, body); err != nil {
		return nil, err
	}
	if len(body) == 0 {
		return nil, nil
	}
	value, err := yson.Parse(string(body))
	if err != nil {
		return nil, fmt.Errorf("the reply is not YSON: %w", err)
	}
	reply, _ := value.(yson.Map)
	return reply, nil
}

func newGUID() string {
	var b [16]byte
	rand.Read(b[:])
	part := binary.BigEndian.Uint32
	return fmt.Sprintf("%x-%x-%x-%x", part(b[:]), part(b[4:]), part(b[8:]), part(b[12:]))
}
