package registry

import (
	"context"
	"net/http"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/harbor"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
)

// Nobody is made a project's administrator, who could edit the robot and so the mark.
var roles = map[v1alpha1.Role]harbor.Role{
	v1alpha1.RoleAdmin: harbor.Maintainer, v1alpha1.RoleDeveloper: harbor.Developer, v1alpha1.RoleViewer: harbor.Guest,
}

// Members returns the members of the workspace's project, after checking its mark. It
// returns nil if the workspace has none, or is being deleted and abandons it.
func (r *Registry) Members(ctx context.Context, pass *part.Pass) (part.Roster, error) {
	workspace := pass.Workspace
	if workspace.Status.Registry == nil || workspace.DeletionTimestamp != nil && plan.AbandonsProject(workspace) {
		return nil, nil
	}
	s, seen, err := r.owned(ctx, pass)
	if s == nil {
		return nil, err
	}
	return &roster{server: s, project: seen.Project.Name, self: seen.Account.Name}, nil
}

// roster lasts for one pass.
type roster struct {
	server        *server
	project, self string
	// members is the list as it was last read, and touched has those written to since.
	members []harbor.Member
	touched []string
}

func (r *roster) Self(context.Context) (string, error) { return r.self, nil }

func (r *roster) List(ctx context.Context) (map[string]v1alpha1.Role, error) {
	if err := r.read(ctx); err != nil {
		return nil, err
	}
	names := map[harbor.Role]v1alpha1.Role{}
	for ours, theirs := range roles {
		names[theirs] = ours
	}
	listed := map[string]v1alpha1.Role{}
	for _, member := range r.members {
		listed[member.Name] = names[member.Role]
	}
	return listed, nil
}

func (r *roster) Set(ctx context.Context, user string, role v1alpha1.Role) error {
	member, err := r.touch(ctx, user)
	switch {
	case err != nil:
		return err
	case member == nil:
		if err = r.server.AddMember(ctx, r.project, user, roles[role]); harbor.Status(err) == http.StatusNotFound {
			return part.ErrNoAccount
		}
	case member.Role != roles[role]:
		err = r.server.SetRole(ctx, r.project, *member, roles[role])
	}
	return r.server.explain("giving "+user+" a role in project "+r.project, err)
}

func (r *roster) Remove(ctx context.Context, user string) error {
	member, err := r.touch(ctx, user)
	if member == nil {
		return err
	}
	return r.server.explain("removing "+user+" from project "+r.project, r.server.RemoveMember(ctx, r.project, *member))
}

// touch returns the membership, if any, of a user who is about to be written to.
func (r *roster) touch(ctx context.Context, user string) (*harbor.Member, error) {
	if r.members == nil || slices.Contains(r.touched, user) {
		if err := r.read(ctx); err != nil {
			return nil, err
		}
	}
	r.touched = append(r.touched, user)
	if i := slices.IndexFunc(r.members, func(m harbor.Member) bool { return m.Name == user }); i >= 0 {
		return &r.members[i], nil
	}
	return nil, nil
}

func (r *roster) read(ctx context.Context) (err error) {
	r.touched = nil
	r.members, err = r.server.Members(ctx, r.project)
	return r.server.explain("listing the members of project "+r.project, err)
}
