package ocm

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// TokenPath is where logins are traded for access tokens.
const TokenPath = "/token"

// The logins that the server accepts. They are good nowhere else.
const (
	ClientID     = "sandbox-client"
	ClientSecret = "sandbox-client-secret"
	OfflineToken = "sandbox-offline-token"
)

// JWT returns an unsigned token with these claims, which are JSON.
func JWT(claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode([]byte(claims)) + ".unsigned"
}

// Issue returns a new access token.
func (s *Server) Issue() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	expires := time.Now().Add(cmp.Or(s.options.TokenLife, 15*time.Minute))
	token := JWT(fmt.Sprintf(`{"typ":"Bearer","exp":%d,"jti":"%d"}`, expires.Unix(), s.serial))
	s.tokens[token] = expires
	return token
}

// Issued counts the access tokens so far.
func (s *Server) Issued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.serial
}

// Revoke ends every access token.
func (s *Server) Revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

func (s *Server) authorized(r *http.Request) bool {
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	s.mu.Lock()
	defer s.mu.Unlock()
	return ok && time.Now().Before(s.tokens[token])
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, code, why string) {
		reply{status, map[string]string{"error": code, "error_description": why}}.write(w)
	}
	id, secret, _ := r.BasicAuth()
	switch grant := r.PostFormValue("grant_type"); {
	case grant != "client_credentials" && grant != "refresh_token":
		refuse(http.StatusBadRequest, "unsupported_grant_type", "the grant type is unknown")
	case grant == "client_credentials" && (id != ClientID || secret != ClientSecret || r.PostFormValue("client_id") != id):
		refuse(http.StatusUnauthorized, "unauthorized_client", "the client or its secret is wrong")
	case grant == "client_credentials" && r.PostFormValue("scope") != "openid":
		refuse(http.StatusBadRequest, "invalid_scope", "the scope must be openid")
	case grant == "refresh_token" && (r.PostFormValue("client_id") != "cloud-services" || r.PostFormValue("refresh_token") != OfflineToken):
		refuse(http.StatusBadRequest, "invalid_grant", "the refresh token is not valid for this client")
	default:
		reply{http.StatusOK, map[string]string{"access_token": s.Issue(), "token_type": "Bearer"}}.write(w)
	}
}
