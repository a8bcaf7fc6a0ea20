// Package access decides who may use a workspace: its RoleBindings, and its members
// in Git and the registry. It has no client and no clock.
package access

import (
	"cmp"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
)

var ranks = []v1alpha1.Role{v1alpha1.RoleViewer, v1alpha1.RoleDeveloper, v1alpha1.RoleAdmin}

func rank(role v1alpha1.Role) int { return slices.Index(ranks, role) }

// Members returns a workspace's members, each once with their highest role: users
// by name, then groups. A workspace that is being deleted has none.
func Members(workspace *v1alpha1.Workspace) []v1alpha1.Member {
	if workspace.DeletionTimestamp != nil {
		return nil
	}
	listed := slices.Clone(workspace.Spec.Members)
	slices.SortStableFunc(listed, func(a, b v1alpha1.Member) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.User, b.User), rank(b.Role)-rank(a.Role))
	})
	var members []v1alpha1.Member
	for _, member := range listed {
		if last := len(members) - 1; last >= 0 && members[last].User == member.User && members[last].Group == member.Group {
			members[last].Email = cmp.Or(members[last].Email, member.Email)
			continue
		}
		members = append(members, member)
	}
	return members
}

// HasGit reports whether a user is a member whose Git account has been linked, and so
// may be granted a repository. One who has just left counts until Git has followed.
func HasGit(workspace *v1alpha1.Workspace, user string) bool {
	return slices.ContainsFunc(workspace.Status.Members, func(m v1alpha1.MemberStatus) bool { return m.User == user && m.Git != "" })
}

// Losses names those of one result of [Members] who are missing from a later one, and
// those who have a lower role in it.
func Losses(before, after []v1alpha1.Member) (removed, lowered []string) {
	roles := map[subject]v1alpha1.Role{}
	for _, member := range after {
		roles[subject{member.User, member.Group}] = member.Role
	}
	for _, member := range before {
		name := cmp.Or(member.User, "group "+member.Group)
		if role, stays := roles[subject{member.User, member.Group}]; !stays {
			removed = append(removed, name)
		} else if rank(role) < rank(member.Role) {
			lowered = append(lowered, name)
		}
	}
	return removed, lowered
}
