package proof

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"code.gitea.io/sdk/gitea"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/test/kit/proof"
)

// people have accounts that all runs share: making one costs a password's hash.
var people = []string{"lena", "omar"}

// membersVolatile matches the number of an account that a run has made.
const membersVolatile = `^Workspace .* status\.members\[\d+\]\.gitAccount=(\d+)$`

var teamNumber = regexp.MustCompile(`/teams/\d+`)

// describeGit leaves out the number of a team, which differs by run.
func describeGit(request *http.Request, _ []byte) (operation string, write bool) {
	return request.Method + " " + teamNumber.ReplaceAllString(request.URL.Path, "/teams/ID"), request.Method != http.MethodGet
}

func enrol(ctx context.Context, git gitServer, images registryServer) error {
	var errs []error
	for _, name := range people {
		_, _, err := git.api(ctx).AdminCreateUser(gitea.CreateUserOption{Username: name, Email: name + "@example.com", Password: "a long test phrase"})
		errs = append(errs, err, images.control().AddUser(ctx, name, "Unused123"))
	}
	return errors.Join(errs...)
}

func member(name, role string) string {
	return fmt.Sprintf("{user: %[1]s, email: %[1]s@example.com, role: %[2]s}", name, role)
}

// teams returns the teams of a run's organisation that each of people is in.
func (s gitServer) teams(ctx context.Context, run *proof.Run) (map[string][]*gitea.Team, error) {
	teams, response, err := s.api(ctx).ListOrgTeams(run.Prefix, gitea.ListTeamsOptions{})
	if response != nil && response.StatusCode == http.StatusNotFound {
		return nil, nil
	}
	seats := map[string][]*gitea.Team{}
	for _, team := range teams {
		if team.Name == "Owners" {
			continue
		}
		users, response, err := s.api(ctx).ListTeamMembers(team.ID, gitea.ListTeamMembersOptions{})
		if err != nil && (response == nil || response.StatusCode != http.StatusNotFound) {
			return nil, err
		}
		for _, user := range users {
			seats[user.UserName] = append(seats[user.UserName], team)
		}
	}
	return seats, err
}

// withMembers adds each person's teams to Gitea's state.
func (s gitServer) withMembers(ctx context.Context, run *proof.Run) (map[string]any, error) {
	state, err := s.state(ctx, run)
	if len(state) == 0 || err != nil {
		return state, err
	}
	seats, err := s.teams(ctx, run)
	for user, teams := range seats {
		for _, team := range teams {
			state[run.Prefix+"@"+user+"@"+team.Name] = "member"
		}
	}
	return state, err
}

func (s gitServer) expel(ctx context.Context, run *proof.Run) error {
	_, err := s.api(ctx).DeleteOrgMembership(run.Prefix, people[0])
	return err
}

// grantsOnRecord are the invariants that whatever a person has could still be revoked.
func grantsOnRecord(k8s client.Client, git gitServer, images registryServer, user string) []func(context.Context, *proof.Run) error {
	recorded := func(covers func(v1alpha1.MemberStatus) bool) func(v1alpha1.WorkspaceStatus) bool {
		return func(status v1alpha1.WorkspaceStatus) bool {
			return slices.ContainsFunc(status.Members, func(m v1alpha1.MemberStatus) bool { return m.User == user && covers(m) })
		}
	}
	bound := func(ctx context.Context, run *proof.Run) (bool, error) {
		var list rbacv1.RoleBindingList
		err := k8s.List(ctx, &list, client.InNamespace(run.Prefix+"-prod"))
		return slices.ContainsFunc(list.Items, func(b rbacv1.RoleBinding) bool { return len(b.Subjects) > 0 && b.Subjects[0].Name == user }), err
	}
	inGit := func(ctx context.Context, run *proof.Run) (bool, error) {
		seats, err := git.teams(ctx, run)
		return len(seats[user]) > 0, err
	}
	inRegistry := func(ctx context.Context, run *proof.Run) (bool, error) {
		project, err := images.control().Project(ctx, run.Prefix)
		return project != nil && project.Members[user] != 0, err
	}
	return []func(context.Context, *proof.Run) error{
		onRecord(k8s, "the RoleBinding of "+user, bound, recorded(func(v1alpha1.MemberStatus) bool { return true })),
		onRecord(k8s, "the Git membership of "+user, inGit, recorded(func(m v1alpha1.MemberStatus) bool { return m.Git != "" })),
		onRecord(k8s, "the registry membership of "+user, inRegistry, recorded(func(m v1alpha1.MemberStatus) bool { return m.Registry != "" })),
	}
}
