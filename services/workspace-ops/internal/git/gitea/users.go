package gitea

import (
	"context"
	"crypto/rand"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"quintet.dev/services/workspace-ops/internal/git"
)

// unfinishedMark stands in for the real mark until a second call has taken away the right
// to create organisations, which Gitea neither sets at creation nor shows afterwards.
func unfinishedMark(name string) string { return "quintet-new:" + name }

func (p *provider) User(ctx context.Context, name string) (*git.User, error) {
	found, err := p.user(ctx, name)
	if found == nil {
		return nil, err
	}
	user := toUser(found)
	if !user.Managed {
		// Gitea answers for an organisation as if it were a user.
		if org, err := p.Group(ctx, name); org != nil || err != nil {
			return nil, err
		}
	}
	return &user, nil
}

func (p *provider) user(ctx context.Context, name string) (*sdk.User, error) {
	user, response, err := p.api(ctx).GetUserInfo(name)
	if err != nil || !strings.EqualFold(user.UserName, name) {
		return nil, unlessAbsent(response, err)
	}
	return user, nil
}

func (p *provider) CreateUser(ctx context.Context, user git.User) error {
	name := strings.ToLower(user.Name)
	if user.Email == "" {
		return git.NoEmail()
	}
	found, err := p.user(ctx, name)
	if err != nil {
		return err
	}
	api := p.api(ctx)
	if found == nil || !toUser(found).Unfinished {
		// Nobody learns the password: people use single sign-on, or reset it. The suffix
		// meets any complexity rule.
		_, response, err := api.AdminCreateUser(sdk.CreateUserOption{
			Username: user.Name, Email: user.Email, FullName: user.FullName, LoginName: unfinishedMark(name),
			Password: rand.Text() + "aA1!", MustChangePassword: new(false),
		})
		if err != nil {
			return failure(response, err)
		}
	}
	return failure(api.AdminEditUser(name, sdk.EditUserOption{LoginName: git.UserMark(name), AllowCreateOrganization: new(false)}))
}

func (p *provider) BlockUser(ctx context.Context, name string, blocked bool) error {
	found, err := p.user(ctx, name)
	if found == nil || !toUser(found).Managed || found.ProhibitLogin == blocked {
		return err
	}
	return failure(p.api(ctx).AdminEditUser(name, sdk.EditUserOption{
		SourceID: found.SourceID, LoginName: found.LoginName, ProhibitLogin: &blocked,
	}))
}

func toUser(user *sdk.User) git.User {
	name := strings.ToLower(user.UserName)
	unfinished := user.LoginName == unfinishedMark(name)
	return git.User{
		ID: user.ID, Name: name, Email: user.Email, FullName: user.FullName, Blocked: user.ProhibitLogin,
		Managed: unfinished || user.LoginName == git.UserMark(name), Unfinished: unfinished,
	}
}
