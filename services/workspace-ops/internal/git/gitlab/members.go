package gitlab

import (
	"context"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
)

var levels = map[v1alpha1.Role]sdk.AccessLevelValue{
	v1alpha1.RoleAdmin:     sdk.MaintainerPermissions,
	v1alpha1.RoleDeveloper: sdk.DeveloperPermissions,
	v1alpha1.RoleViewer:    sdk.ReporterPermissions,
}

func toMember(id int64, name string, level sdk.AccessLevelValue) git.Member {
	member := git.Member{ID: id, User: strings.ToLower(name), Role: git.RoleOther}
	if level >= sdk.OwnerPermissions {
		member.Role = git.RoleOwner
	}
	for role, itsLevel := range levels {
		if itsLevel == level {
			member.Role = role
		}
	}
	return member
}

func (p *provider) Members(ctx context.Context, group string) ([]git.Member, error) {
	found, response, err := all(ctx, func(page ...sdk.RequestOptionFunc) ([]*sdk.GroupMember, *sdk.Response, error) {
		return p.api.Groups.ListGroupMembers(group, &sdk.ListGroupMembersOptions{ListOptions: fullPage}, page...)
	})
	var members []git.Member
	for _, member := range found {
		members = append(members, toMember(member.ID, member.Username, member.AccessLevel))
	}
	return git.Sorted(members), failure(response, err)
}

func (p *provider) SetMember(ctx context.Context, path, name string, role v1alpha1.Role) error {
	level, known := levels[role]
	if !known {
		return git.NoSuchRole(role)
	}
	group, err := p.existingGroup(ctx, path)
	if err != nil {
		return err
	}
	user, err := p.existingUser(ctx, name)
	if err != nil {
		return err
	}
	members, with := p.api.GroupMembers, sdk.WithContext(ctx)
	switch member, response, err := members.GetGroupMember(group.ID, user.ID, with); {
	case absent(response):
		return written(members.AddGroupMember(group.ID, &sdk.AddGroupMemberOptions{UserID: &user.ID, AccessLevel: &level}, with))
	case err != nil || member.AccessLevel == level || member.AccessLevel >= sdk.OwnerPermissions:
		return failure(response, err)
	}
	return written(members.EditGroupMember(group.ID, user.ID, &sdk.EditGroupMemberOptions{AccessLevel: &level}, with))
}

func (p *provider) existingUser(ctx context.Context, name string) (*sdk.User, error) {
	user, err := p.user(ctx, name)
	if user == nil && err == nil {
		return nil, git.NoSuchUser(name)
	}
	return user, err
}

func (p *provider) RemoveMember(ctx context.Context, path, name string) error {
	group, err := p.Group(ctx, path)
	if group == nil {
		return err
	}
	user, err := p.user(ctx, name)
	if user == nil {
		return err
	}
	member, response, err := p.api.GroupMembers.GetGroupMember(group.ID, user.ID, sdk.WithContext(ctx))
	switch {
	case err == nil && member.AccessLevel < sdk.OwnerPermissions:
		// GitLab removes a member from the group's projects too.
		return unlessAbsent(p.api.GroupMembers.RemoveGroupMember(group.ID, user.ID, nil, sdk.WithContext(ctx)))
	case !absent(response):
		return failure(response, err)
	}
	projects, err := p.Repositories(ctx, path)
	if err != nil {
		return err
	}
	for _, project := range projects {
		if err := p.removeGrant(ctx, project.ID, user.ID); err != nil {
			return err
		}
	}
	return nil
}

func (p *provider) Grants(ctx context.Context, group, repository string) ([]git.Member, error) {
	found, response, err := all(ctx, func(page ...sdk.RequestOptionFunc) ([]*sdk.ProjectMember, *sdk.Response, error) {
		return p.api.ProjectMembers.ListProjectMembers(group+"/"+repository, &sdk.ListProjectMembersOptions{ListOptions: fullPage}, page...)
	})
	var grants []git.Member
	for _, member := range found {
		grants = append(grants, toMember(member.ID, member.Username, member.AccessLevel))
	}
	return git.Sorted(grants), unlessAbsent(response, err)
}

func (p *provider) AddMaintainer(ctx context.Context, group, repository, name string) error {
	project, err := p.existingProject(ctx, group, repository)
	if err != nil {
		return err
	}
	user, err := p.existingUser(ctx, name)
	if err != nil {
		return err
	}
	members, with, level := p.api.ProjectMembers, sdk.WithContext(ctx), sdk.MaintainerPermissions
	// GitLab refuses a grant below what is inherited, so an owner above the project gets none.
	if access, response, err := members.GetInheritedProjectMember(project.ID, user.ID, with); !absent(response) && (err != nil || access.AccessLevel > level) {
		return failure(response, err)
	}
	switch member, response, err := members.GetProjectMember(project.ID, user.ID, with); {
	case absent(response):
		return written(members.AddProjectMember(project.ID, &sdk.AddProjectMemberOptions{UserID: user.ID, AccessLevel: &level}, with))
	case err != nil || member.AccessLevel >= level:
		return failure(response, err)
	}
	return written(members.EditProjectMember(project.ID, user.ID, &sdk.EditProjectMemberOptions{AccessLevel: &level}, with))
}

func (p *provider) RemoveMaintainer(ctx context.Context, group, repository, name string) error {
	project, err := p.Repository(ctx, group, repository)
	if project == nil {
		return err
	}
	user, err := p.user(ctx, name)
	if user == nil {
		return err
	}
	return p.removeGrant(ctx, project.ID, user.ID)
}

func (p *provider) removeGrant(ctx context.Context, project, user int64) error {
	if _, response, err := p.api.ProjectMembers.GetProjectMember(project, user, sdk.WithContext(ctx)); err != nil {
		return unlessAbsent(response, err)
	}
	return unlessAbsent(p.api.ProjectMembers.DeleteProjectMember(project, user, sdk.WithContext(ctx)))
}
