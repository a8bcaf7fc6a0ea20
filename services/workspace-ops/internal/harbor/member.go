package harbor

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
)

// Role is a level of access to a project. The numbers are not in order of rights.
type Role int64

// The roles that workspace-ops grants.
const (
	Developer  Role = 2
	Guest      Role = 3
	Maintainer Role = 4
)

// Member is a user's membership of a project.
type Member struct {
	// ID is the membership's, not the user's.
	ID   int64  `json:"id"`
	Name string `json:"entity_name"`
	Type string `json:"entity_type"`
	Role Role   `json:"role_id"`
}

// Members returns the users who are members. Groups are left out, since one may have
// the name of a user.
func (c *Client) Members(ctx context.Context, project string) ([]Member, error) {
	members, err := list[Member](ctx, c, projectPath(project)+"/members", url.Values{})
	return slices.DeleteFunc(members, func(m Member) bool { return m.Type != "u" }), err
}

// AddMember fails with status 404 if Harbor does not know the user.
func (c *Client) AddMember(ctx context.Context, project, user string, role Role) error {
	return c.call(ctx, http.MethodPost, projectPath(project)+"/members", struct {
		Role Role              `json:"role_id"`
		User map[string]string `json:"member_user"`
	}{role, map[string]string{"username": user}}, nil)
}

// SetRole changes a member's role.
func (c *Client) SetRole(ctx context.Context, project string, member Member, role Role) error {
	return c.call(ctx, http.MethodPut, memberPath(project, member), map[string]Role{"role_id": role}, nil)
}

// RemoveMember ends a membership, if it still exists.
func (c *Client) RemoveMember(ctx context.Context, project string, member Member) error {
	return unlessGone(c.call(ctx, http.MethodDelete, memberPath(project, member), nil, nil))
}

func memberPath(project string, member Member) string {
	return fmt.Sprint(projectPath(project), "/members/", member.ID)
}
