package gitea

import (
	"context"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
)

// teamMark is the description of the teams that we made, and so may put right.
const teamMark = "Kept in step with the Workspace's members by Quintet"

// roleTeam is the team that stands for a role.
type roleTeam struct {
	role v1alpha1.Role
	name string
	mode sdk.AccessMode
}

var roleTeams = []roleTeam{
	{v1alpha1.RoleAdmin, "admins", sdk.AccessModeAdmin},
	{v1alpha1.RoleDeveloper, "developers", sdk.AccessModeWrite},
	{v1alpha1.RoleViewer, "viewers", sdk.AccessModeRead},
}

func (r roleTeam) is(team *sdk.Team) bool { return strings.EqualFold(team.Name, r.name) }

// grantedBy looks at the units, since read and write teams report no permission of their own.
func (r roleTeam) grantedBy(team *sdk.Team) bool {
	admin := r.mode == sdk.AccessModeAdmin
	return team.IncludesAllRepositories && admin == (team.Permission == sdk.AccessModeAdmin) &&
		(admin || team.UnitsMap[string(sdk.RepoUnitCode)] == string(r.mode))
}

func (r roleTeam) units() map[string]string {
	units := map[string]string{
		string(sdk.RepoUnitExtIssues): string(sdk.AccessModeRead),
		string(sdk.RepoUnitExtWiki):   string(sdk.AccessModeRead),
	}
	for _, unit := range []sdk.RepoUnitType{
		sdk.RepoUnitCode, sdk.RepoUnitIssues, sdk.RepoUnitPulls, sdk.RepoUnitReleases,
		sdk.RepoUnitWiki, sdk.RepoUnitProjects, sdk.RepoUnitPackages, sdk.RepoUnitActions,
	} {
		units[string(unit)] = string(r.mode)
	}
	return units
}

func roleTeamOf(team *sdk.Team) (roleTeam, bool) {
	if i := slices.IndexFunc(roleTeams, func(r roleTeam) bool { return r.is(team) }); i >= 0 {
		return roleTeams[i], true
	}
	return roleTeam{}, false
}

func isOwners(team *sdk.Team) bool { return team.Permission == sdk.AccessModeOwner }

func (p *provider) Members(ctx context.Context, group string) ([]git.Member, error) {
	api := p.api(ctx)
	teams, err := listTeams(api, group)
	if err != nil {
		return nil, err
	}
	teamsOf := map[git.Member][]*sdk.Team{}
	for _, team := range teams {
		users, response, err := all(func(page sdk.ListOptions) ([]*sdk.User, *sdk.Response, error) {
			return api.ListTeamMembers(team.ID, sdk.ListTeamMembersOptions{ListOptions: page})
		})
		if err != nil {
			return nil, failure(response, err)
		}
		for _, user := range users {
			member := git.Member{ID: user.ID, User: strings.ToLower(user.UserName)}
			teamsOf[member] = append(teamsOf[member], team)
		}
	}
	var members []git.Member
	for member, teams := range teamsOf {
		member.Role = roleIn(teams)
		members = append(members, member)
	}
	return git.Sorted(members), nil
}

// roleIn returns the role of someone in these teams. A change of role that was cut short
// leaves them in two of ours, which is no role, so that the change is made again.
func roleIn(teams []*sdk.Team) v1alpha1.Role {
	if slices.ContainsFunc(teams, isOwners) {
		return git.RoleOwner
	}
	role, count := git.RoleOther, 0
	for _, team := range teams {
		if r, ours := roleTeamOf(team); ours {
			if count++; count > 1 || !r.grantedBy(team) {
				return git.RoleOther
			}
			role = r.role
		}
	}
	return role
}

func (p *provider) SetMember(ctx context.Context, group, user string, role v1alpha1.Role) error {
	i := slices.IndexFunc(roleTeams, func(r roleTeam) bool { return r.role == role })
	if i < 0 {
		return git.NoSuchRole(role)
	}
	api := p.api(ctx)
	teams, err := listTeams(api, group)
	if err != nil {
		return err
	}
	joined, err := joinedBy(api, teams, user)
	if err != nil || slices.ContainsFunc(joined, isOwners) {
		return err
	}
	team, err := provideTeam(api, group, roleTeams[i], teams)
	if err != nil {
		return err
	}
	// Join first: whoever leaves their last team loses their watches and assignments.
	if !slices.Contains(joined, team) {
		if response, err := api.AddTeamMember(team.ID, user); absent(response) {
			return git.NoSuchUser(user)
		} else if err != nil {
			return failure(response, err)
		}
	}
	return leave(api, slices.DeleteFunc(joined, func(t *sdk.Team) bool { return t == team }), user)
}

func (p *provider) RemoveMember(ctx context.Context, group, user string) error {
	if org, err := p.Group(ctx, group); org == nil {
		return err
	}
	api := p.api(ctx)
	teams, err := listTeams(api, group)
	if err != nil {
		return err
	}
	joined, err := joinedBy(api, teams, user)
	if err != nil || slices.ContainsFunc(joined, isOwners) {
		return err
	}
	// A collaborator keeps access after leaving the organisation. Those grants go first, so
	// that the person is listed as a member for as long as any is left.
	repositories, err := p.Repositories(ctx, group)
	if err != nil {
		return err
	}
	for _, repository := range repositories {
		if err := p.RemoveMaintainer(ctx, group, repository.Name, user); err != nil {
			return err
		}
	}
	return leave(api, joined, user)
}

func listTeams(api *sdk.Client, org string) ([]*sdk.Team, error) {
	teams, response, err := all(func(page sdk.ListOptions) ([]*sdk.Team, *sdk.Response, error) {
		return api.ListOrgTeams(org, sdk.ListTeamsOptions{ListOptions: page})
	})
	return teams, failure(response, err)
}

// joinedBy returns which of the owners' team and our three a user is in.
func joinedBy(api *sdk.Client, teams []*sdk.Team, user string) (joined []*sdk.Team, err error) {
	for _, team := range teams {
		if _, ours := roleTeamOf(team); !ours && !isOwners(team) {
			continue
		}
		if _, response, err := api.GetTeamMember(team.ID, user); err == nil {
			joined = append(joined, team)
		} else if !absent(response) {
			return nil, failure(response, err)
		}
	}
	return joined, nil
}

func leave(api *sdk.Client, teams []*sdk.Team, user string) error {
	for _, team := range teams {
		if err := unlessAbsent(api.RemoveTeamMember(team.ID, user)); err != nil {
			return err
		}
	}
	return nil
}

// provideTeam returns a role's team, having made it or put it right.
func provideTeam(api *sdk.Client, org string, wanted roleTeam, teams []*sdk.Team) (*sdk.Team, error) {
	creates := wanted.mode == sdk.AccessModeAdmin
	i := slices.IndexFunc(teams, wanted.is)
	if i < 0 {
		team, response, err := api.CreateTeam(org, sdk.CreateTeamOption{
			Name: wanted.name, Description: teamMark, Permission: wanted.mode, UnitsMap: wanted.units(),
			IncludesAllRepositories: true, CanCreateOrgRepo: creates,
		})
		return team, failure(response, err)
	}
	switch team := teams[i]; {
	case wanted.grantedBy(team):
		return team, nil
	case team.Description != teamMark:
		// Changing it would change the access of people whom we did not add.
		return nil, git.Refusal("team %s was made by hand and does not give %s access to all repositories; rename it, or give it that", team.Name, wanted.mode)
	default:
		return team, failure(api.EditTeam(team.ID, sdk.EditTeamOption{
			Name: team.Name, Description: &team.Description, Permission: wanted.mode, UnitsMap: wanted.units(),
			IncludesAllRepositories: new(true), CanCreateOrgRepo: &creates,
		}))
	}
}
