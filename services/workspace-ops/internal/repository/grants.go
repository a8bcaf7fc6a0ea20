package repository

import (
	"fmt"
	"slices"
	"time"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/shared/condition"
)

// accountRetry is needed because a Workspace records a membership before it makes it.
const accountRetry = 15 * time.Second

// Access is who may do what on the server.
type Access struct {
	// Members are the group's, and Grants those on the repository alone.
	Members, Grants []git.Member
}

// GrantPlan makes a repository's maintainers so.
type GrantPlan struct {
	// Revoke and Grant hold the names that the accounts have now.
	Revoke, Grant []string
	// Before is the record to store first, and After the one for when all is done.
	Before, After []v1alpha1.MaintainerStatus
	// Problems name those who are listed in vain.
	Problems []error
}

// Grants plans the maintainers of the repository on record. Accounts are told by number,
// since people can rename theirs. A grant that is not on record is never revoked.
func Grants(workspace *v1alpha1.Workspace, maintainers []string, record Record, seen Access) (next GrantPlan) {
	for i, user := range maintainers {
		field := fmt.Sprintf("spec.maintainers[%d]", i)
		entry := statusOf(workspace, user)
		grant := v1alpha1.MaintainerStatus{User: user, GitAccount: entry.GitAccount}
		recorded := slices.Contains(record.Maintainers, grant)
		member, inGroup := withID(seen.Members, entry.GitAccount)
		held, _ := withID(seen.Grants, entry.GitAccount)

		switch {
		case !IsMember(workspace, user):
			// The Workspace gives one who has left a moment to come back in another role.
			if recorded && entry.Git != "" {
				next.After = append(next.After, grant)
			}
			next.Problems = append(next.Problems, NotAMember(workspace, i, user))
		case entry.Git == "" || !inGroup:
			next.Problems = append(next.Problems, &condition.Problem{Reason: "AwaitingAccount", RetryAfter: accountRetry, Message: fmt.Sprintf(
				"%s: %s is not in the Git group yet; the condition AccessReady of Workspace %s says why", field, user, workspace.Name)})
		case held.Role == v1alpha1.RoleAdmin || member.Role == git.RoleOwner:
			if recorded {
				next.After = append(next.After, grant)
			}
		case record.Created():
			next.Grant, next.After = append(next.Grant, member.User), append(next.After, grant)
		case member.Role != v1alpha1.RoleAdmin:
			// Otherwise a developer could take over, and delete, any repository by naming it.
			next.Problems = append(next.Problems, condition.Invalid("NotCreated",
				"%s: workspace-ops did not make %s, and so makes nobody its maintainer; have an admin grant that to %s there, or remove the name",
				field, record.Git.URL, user))
		}
	}
	for _, held := range seen.Grants {
		same := func(grant v1alpha1.MaintainerStatus) bool { return grant.GitAccount == held.ID }
		if slices.ContainsFunc(record.Maintainers, same) && !slices.ContainsFunc(next.After, same) {
			next.Revoke = append(next.Revoke, held.User)
		}
	}
	next.After = sortedOnce(next.After)
	next.Before = sortedOnce(slices.Concat(record.Maintainers, next.After))
	return next
}

// IsMember reports whether a workspace lists a person by name. A group's people do not
// count: they have no Git access.
func IsMember(workspace *v1alpha1.Workspace, user string) bool {
	return user != "" && slices.ContainsFunc(workspace.Spec.Members, func(m v1alpha1.Member) bool { return m.User == user })
}

// NotAMember is the problem of a maintainer whom the workspace does not list.
func NotAMember(workspace *v1alpha1.Workspace, index int, user string) error {
	return condition.Invalid("NotAMember", "spec.maintainers[%d]: %s is not a member of Workspace %s; add them there, or remove the name",
		index, user, workspace.Name)
}

func statusOf(workspace *v1alpha1.Workspace, user string) v1alpha1.MemberStatus {
	if i := slices.IndexFunc(workspace.Status.Members, func(m v1alpha1.MemberStatus) bool { return m.User == user }); i >= 0 {
		return workspace.Status.Members[i]
	}
	return v1alpha1.MemberStatus{}
}

func withID(members []git.Member, id int64) (git.Member, bool) {
	if i := slices.IndexFunc(members, func(m git.Member) bool { return m.ID == id }); i >= 0 {
		return members[i], true
	}
	return git.Member{}, false
}
