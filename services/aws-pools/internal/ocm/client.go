package ocm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/apimachinery/pkg/util/cache"

	"quintet.dev/shared/metrics"
)

const (
	// callTimeout bounds a call with its login and all its retries.
	callTimeout = 30 * time.Second
	// clientLife is how long a client outlives its last use.
	clientLife = time.Hour
	maxTries   = 3
	firstPause = 200 * time.Millisecond
	// A longer Retry-After ends the call, so that it holds no worker.
	maxPause = 5 * time.Second
	maxReply = 16 << 20
)

// Clients keeps one [Client], and so one access token, for each login.
type Clients struct {
	tokenURL string
	http     *http.Client
	mu       sync.Mutex
	open     *cache.Expiring
}

// NewClients makes no call.
func NewClients(tokenURL string) *Clients {
	// A redirect would take the credentials to an address that nobody configured.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Clients{tokenURL: tokenURL, http: &http.Client{CheckRedirect: stay}, open: cache.NewExpiring()}
}

// Get returns the client for a login.
func (cs *Clients) Get(login Login) *Client {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	client, ok := cs.open.Get(login)
	if !ok {
		client = &Client{login: login, tokenURL: cs.tokenURL, http: cs.http, renewing: make(chan struct{}, 1)}
	}
	cs.open.Set(login, client, clientLife)
	return client.(*Client)
}

// Client is one login's access to OCM.
type Client struct {
	login    Login
	tokenURL string
	http     *http.Client
	// renewing guards token. It is a channel so that waiting for it has a deadline.
	renewing chan struct{}
	token    *oauth2.Token
}

type request struct {
	operation, method, path string
	body                    []byte
}

func (c *Client) get(ctx context.Context, operation, path string, into any) error {
	reply, err := c.call(ctx, request{operation: operation, method: http.MethodGet, path: path})
	if err != nil {
		return err
	}
	if json.Unmarshal(reply, into) != nil {
		return &Error{Operation: operation, Reason: "the reply is not OCM's JSON; check ocmApiUrl"}
	}
	return nil
}

func (c *Client) send(ctx context.Context, operation, method, path string, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		_, err = c.call(ctx, request{operation, method, path, body})
	}
	return err
}

func (c *Client) call(ctx context.Context, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var refused string
	for try := 1; ; try++ {
		token, err := c.bearer(ctx, refused)
		if err != nil {
			return nil, err
		}
		reply, pause, err := c.try(ctx, r, token)
		switch code := status(err); {
		case err == nil || try == maxTries || pause > maxPause:
			return reply, err
		case code == http.StatusUnauthorized && refused == "" && !c.login.direct():
			refused = token
			continue
		// OCM has no idempotency tokens, so a write is repeated only if it was not carried out.
		case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable, code >= 500 && r.method == http.MethodGet:
		default:
			return nil, err
		}
		select {
		case <-time.After(max(pause, firstPause<<(try-1))):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// measured returns the HTTP client, recording its requests as that operation.
func (c *Client) measured(operation string) *http.Client {
	client := *c.http
	client.Transport = metrics.Transport{
		System: "ocm", Operation: func(*http.Request) string { return operation }, Next: cmp.Or(client.Transport, http.DefaultTransport),
	}
	return &client
}

func (c *Client) try(ctx context.Context, r request, token string) (reply []byte, retryAfter time.Duration, err error) {
	failed := func(err error) *Error { return &Error{Operation: r.operation, Reason: c.redact(describe(err), token)} }
	out, err := http.NewRequestWithContext(ctx, r.method, strings.TrimRight(c.login.APIURL, "/")+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, 0, failed(err)
	}
	out.Header.Set("Authorization", "Bearer "+token)
	out.Header.Set("Accept", "application/json")
	out.Header.Set("User-Agent", "quintet-aws-pools")
	if r.body != nil {
		out.Header.Set("Content-Type", "application/json")
	}
	response, err := c.measured(r.operation).Do(out)
	if err != nil {
		return nil, 0, failed(err)
	}
	defer response.Body.Close()
	if reply, err = io.ReadAll(io.LimitReader(response.Body, maxReply)); err != nil {
		return nil, 0, failed(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return reply, 0, nil
	}

	var body struct{ Code, Reason string }
	_ = json.Unmarshal(reply, &body) // A gateway's page has no more to say than its status.
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return nil, time.Duration(seconds) * time.Second, &Error{
		Operation: r.operation, Status: response.StatusCode, Code: body.Code,
		Reason: c.redact(cmp.Or(body.Reason, http.StatusText(response.StatusCode)), token),
	}
}
