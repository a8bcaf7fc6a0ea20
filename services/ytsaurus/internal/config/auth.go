package config

import (
	ytv1 "quintet.dev/api/ytsaurus/v1"
)

type auth struct {
	CookieManager         struct{}            `yson:"cypress_cookie_manager"`
	UserManager           struct{}            `yson:"cypress_user_manager"`
	TokenAuthenticator    tokenAuthenticator  `yson:"cypress_token_authenticator"`
	OAuthService          *oauthService       `yson:"oauth_service,omitempty"`
	OAuthCookies          *oauthAuthenticator `yson:"oauth_cookie_authenticator,omitempty"`
	OAuthTokens           *oauthAuthenticator `yson:"oauth_token_authenticator,omitempty"`
	RequireAuthentication bool                `yson:"require_authentication"`
}

type tokenAuthenticator struct {
	Secure bool `yson:"secure"`
}

type oauthService struct {
	Host                 string                `yson:"host"`
	Port                 int                   `yson:"port"`
	Secure               bool                  `yson:"secure"`
	UserInfoEndpoint     string                `yson:"user_info_endpoint"`
	UserInfoLoginField   string                `yson:"user_info_login_field"`
	UserInfoErrorField   *string               `yson:"user_info_error_field,omitempty"`
	LoginTransformations []loginTransformation `yson:"login_transformations,omitempty"`
}

type loginTransformation struct {
	MatchPattern string `yson:"match_pattern,omitempty"`
	Replacement  string `yson:"replacement,omitempty"`
}

type oauthAuthenticator struct {
	CreateUserIfNotExists *bool `yson:"create_user_if_not_exists,omitempty"`
}

func newAuth(spec *ytv1.OAuthService) auth {
	a := auth{TokenAuthenticator: tokenAuthenticator{Secure: true}, RequireAuthentication: true}
	if spec == nil {
		return a
	}
	handler := spec.UserInfoHandler
	a.OAuthService = &oauthService{
		Host: spec.Host, Port: spec.Port, Secure: spec.Secure,
		UserInfoEndpoint: handler.Endpoint, UserInfoLoginField: handler.LoginField, UserInfoErrorField: handler.ErrorField,
	}
	for _, t := range handler.LoginTransformations {
		a.OAuthService.LoginTransformations = append(a.OAuthService.LoginTransformations, loginTransformation(t))
	}
	authenticator := &oauthAuthenticator{}
	if spec.DisableUserCreation != nil {
		authenticator.CreateUserIfNotExists = new(!*spec.DisableUserCreation)
	}
	a.OAuthCookies, a.OAuthTokens = authenticator, authenticator
	return a
}
