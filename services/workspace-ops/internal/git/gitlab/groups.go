package gitlab

import (
	"context"
	"path"
	"strings"

	sdk "gitlab.com/gitlab-org/api/client-go/v3"

	"quintet.dev/services/workspace-ops/internal/git"
)

func (p *provider) Group(ctx context.Context, fullPath string) (*git.Group, error) {
	group, response, err := p.api.Groups.GetGroup(fullPath, &sdk.GetGroupOptions{WithProjects: new(false)}, sdk.WithContext(ctx))
	if err != nil || !strings.EqualFold(group.FullPath, fullPath) {
		return nil, unlessAbsent(response, err)
	}
	return new(toGroup(group)), nil
}

// existingGroup is Group, for a call that cannot do without one.
func (p *provider) existingGroup(ctx context.Context, fullPath string) (*git.Group, error) {
	group, err := p.Group(ctx, fullPath)
	if err == nil && (group == nil || group.Deleting) {
		return nil, git.Refusal("group %s is missing, hidden from the class's account, or scheduled for deletion; make or restore it", fullPath)
	}
	return group, err
}

func (p *provider) Groups(ctx context.Context) ([]git.Group, error) {
	// Without a level, an administrator gets every group on the server.
	options := &sdk.ListGroupsOptions{ListOptions: fullPage, MinAccessLevel: new(sdk.GuestPermissions)}
	found, response, err := all(ctx, func(page ...sdk.RequestOptionFunc) ([]*sdk.Group, *sdk.Response, error) {
		return p.api.Groups.ListGroups(options, page...)
	})
	var groups []git.Group
	for _, group := range found {
		groups = append(groups, toGroup(group))
	}
	return groups, failure(response, err)
}

func (p *provider) CreateGroup(ctx context.Context, group git.Group) error {
	parent, name := path.Split(group.Path)
	options := &sdk.CreateGroupOptions{
		Name: &name, Path: &name, Description: &group.Description, Visibility: visibility(group),
		ProjectCreationLevel: new(sdk.DeveloperProjectCreation), SubGroupCreationLevel: new(sdk.MaintainerSubGroupCreationLevelValue),
		AutoDevopsEnabled: new(false),
	}
	if parent != "" {
		found, err := p.existingGroup(ctx, strings.TrimSuffix(parent, "/"))
		if err != nil {
			return err
		}
		options.ParentID = &found.ID
	}
	return written(p.api.Groups.CreateGroup(options, sdk.WithContext(ctx)))
}

func (p *provider) UpdateGroup(ctx context.Context, group git.Group) error {
	found, err := p.existingGroup(ctx, group.Path)
	if err != nil {
		return err
	}
	options := &sdk.UpdateGroupOptions{Description: &group.Description, Visibility: visibility(group)}
	return written(p.api.Groups.UpdateGroup(found.ID, options, sdk.WithContext(ctx)))
}

// DeleteGroup never purges, so that an administrator can still restore the group.
func (p *provider) DeleteGroup(ctx context.Context, fullPath string) error {
	group, err := p.Group(ctx, fullPath)
	if group == nil || group.Deleting {
		return err
	}
	return unlessAbsent(p.api.Groups.DeleteGroup(group.ID, nil, sdk.WithContext(ctx)))
}

func toGroup(group *sdk.Group) git.Group {
	return git.Group{
		ID: group.ID, Path: strings.ToLower(group.FullPath), Description: group.Description,
		Private: group.Visibility == sdk.PrivateVisibility, Deleting: group.MarkedForDeletionOn != nil,
	}
}

func visibility(group git.Group) *sdk.VisibilityValue {
	if group.Private {
		return new(sdk.PrivateVisibility)
	}
	return new(sdk.PublicVisibility)
}
