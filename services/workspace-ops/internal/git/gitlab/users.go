package gitlab

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"quintet.dev/services/workspace-ops/internal/git"
)

// An account can also be banned, dormant, or blocked by LDAP. Those are not ours to undo.
const (
	stateBlocked     = "blocked"
	stateLDAPBlocked = "ldap_blocked"
)

func (p *provider) User(ctx context.Context, name string) (*git.User, error) {
	user, err := p.user(ctx, name)
	if user == nil {
		return nil, err
	}
	return &git.User{
		ID: user.ID, Name: strings.ToLower(user.Username), Email: user.Email, FullName: user.Name,
		Managed: managed(user), Blocked: user.State == stateBlocked,
	}, nil
}

func (p *provider) user(ctx context.Context, name string) (*sdk.User, error) {
	users, response, err := p.api.Users.ListUsers(&sdk.ListUsersOptions{Username: &name}, sdk.WithContext(ctx))
	if i := slices.IndexFunc(users, func(user *sdk.User) bool { return strings.EqualFold(user.Username, name) }); i >= 0 {
		return users[i], nil
	}
	return nil, failure(response, err)
}

// managed lets an administrator add words of their own to the note.
func managed(user *sdk.User) bool {
	return slices.Contains(strings.Fields(user.Note), git.UserMark(strings.ToLower(user.Username)))
}

func (p *provider) CreateUser(ctx context.Context, user git.User) error {
	if user.Email == "" {
		return git.NoEmail()
	}
	return written(p.api.Users.CreateUser(&sdk.CreateUserOptions{
		Username: &user.Name, Email: &user.Email, Name: new(cmp.Or(user.FullName, user.Name)),
		Note: new(git.UserMark(strings.ToLower(user.Name))), ResetPassword: new(true), CanCreateGroup: new(false),
	}, sdk.WithContext(ctx)))
}

func (p *provider) BlockUser(ctx context.Context, name string, blocked bool) error {
	user, err := p.user(ctx, name)
	switch {
	case user == nil || !managed(user) || user.State == stateLDAPBlocked || blocked == (user.State == stateBlocked):
		return err
	case blocked:
		return unlessAbsent(p.api.Users.BlockUser(user.ID, sdk.WithContext(ctx)))
	}
	return unlessAbsent(p.api.Users.UnblockUser(user.ID, sdk.WithContext(ctx)))
}
