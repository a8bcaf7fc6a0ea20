package ocm

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// Red Hat's addresses.
const (
	DefaultAPIURL   = "https://api.openshift.com"
	DefaultTokenURL = "https://sso.redhat.com/auth/realms/redhat-external/protocol/openid-connect/token"
)

// renewEarly keeps a token from expiring on its way to OCM.
const renewEarly = time.Minute

// Login is an address and what opens it: a service account, or else a token.
type Login struct {
	APIURL                 string
	ClientID, ClientSecret string
	Token                  string
}

// ParseLogin reads the data of a credentials Secret. Its errors quote no value.
func ParseLogin(data map[string][]byte) (Login, error) {
	// A value that was read from a file usually ends in a newline.
	value := func(key string) string { return strings.TrimSpace(string(data[key])) }
	login := Login{APIURL: cmp.Or(value("ocmApiUrl"), DefaultAPIURL)}
	switch id, secret := value("ocmClientID"), value("ocmClientSecret"); {
	case id != "" && secret != "":
		login.ClientID, login.ClientSecret = id, secret
	case value("ocmToken") != "":
		login.Token = value("ocmToken")
	default:
		return Login{}, errors.New("set the keys ocmClientID and ocmClientSecret, or ocmToken")
	}
	if err := CheckURL(login.APIURL); err != nil {
		return Login{}, fmt.Errorf("ocmApiUrl %w", err)
	}
	return login, nil
}

// CheckURL refuses what cannot be the address of OCM or of its token service.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		return errors.New("must be an http or https URL with no user, query or fragment")
	}
	return nil
}

// claims are read without checking the signature: they only say how to use a token, and
// OCM judges it.
type claims struct {
	Type    string  `json:"typ"`
	Expires float64 `json:"exp"`
}

func parseJWT(token string) (c claims, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return c, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil {
		return c, false
	}
	err = json.Unmarshal(payload, &c)
	return c, err == nil
}

// direct reports whether the login's token is sent to OCM as it is.
func (l Login) direct() bool {
	c, ok := parseJWT(l.Token)
	return ok && slices.Contains([]string{"", "bearer", "access"}, strings.ToLower(c.Type))
}

// bearer returns an access token, other than the one that OCM has just refused.
func (c *Client) bearer(ctx context.Context, refused string) (string, error) {
	if c.login.direct() {
		return c.login.Token, nil
	}
	select {
	case c.renewing <- struct{}{}:
		defer func() { <-c.renewing }()
	case <-ctx.Done():
		return "", &Error{Operation: "login", Reason: describe(ctx.Err())}
	}
	if t := c.token; t != nil && t.AccessToken != refused && (t.Expiry.IsZero() || time.Until(t.Expiry) > renewEarly) {
		return t.AccessToken, nil
	}

	token, err := c.trade(context.WithValue(ctx, oauth2.HTTPClient, c.measured("log in")))
	if err != nil {
		return "", c.loginError(err)
	}
	if claims, _ := parseJWT(token.AccessToken); claims.Expires > 0 {
		token.Expiry = time.Unix(int64(claims.Expires), 0)
	}
	c.token = token
	return token.AccessToken, nil
}

func (c *Client) trade(ctx context.Context) (*oauth2.Token, error) {
	if c.login.ClientID != "" {
		return (&clientcredentials.Config{
			ClientID: c.login.ClientID, ClientSecret: c.login.ClientSecret, TokenURL: c.tokenURL, Scopes: []string{"openid"},
			AuthStyle: oauth2.AuthStyleInHeader, EndpointParams: url.Values{"client_id": {c.login.ClientID}},
		}).Token(ctx)
	}
	config := oauth2.Config{ClientID: "cloud-services", Endpoint: oauth2.Endpoint{TokenURL: c.tokenURL, AuthStyle: oauth2.AuthStyleInParams}}
	if c.token != nil && c.token.RefreshToken != c.login.Token {
		token, err := config.TokenSource(ctx, &oauth2.Token{RefreshToken: c.token.RefreshToken}).Token()
		// The user's own token may outlive the one that came with the last reply.
		if err == nil || !Refused(c.loginError(err)) {
			return token, err
		}
	}
	return config.TokenSource(ctx, &oauth2.Token{RefreshToken: c.login.Token}).Token()
}

func (c *Client) loginError(err error) *Error {
	reply, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return &Error{Operation: "login", Reason: describe(err)}
	}
	e := &Error{
		Operation: "login", Status: reply.Response.StatusCode, Code: reply.ErrorCode,
		Reason: c.redact(cmp.Or(reply.ErrorDescription, http.StatusText(reply.Response.StatusCode))),
	}
	// OAuth answers a bad grant with 400.
	if e.Status == http.StatusBadRequest {
		e.Status = http.StatusUnauthorized
	}
	return e
}

// redact is for a server's words, which may quote what it was sent.
func (c *Client) redact(text string, more ...string) string {
	for _, secret := range append(more, c.login.Token, c.login.ClientSecret) {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "REDACTED")
		}
	}
	return text
}
