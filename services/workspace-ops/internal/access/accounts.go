package access

import (
	"slices"
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/shared/condition"
)

// The reasons for which a person has no account to grant to.
const (
	ReasonNoAccount   = "AccountNotFound"
	ReasonNoEmail     = "NoEmail"
	ReasonNameRefused = "NameRefused"
	ReasonConflict    = "AccountConflict"
)

// Tolerable reports whether an error says only that someone has no account. That does not
// hold back Ready: people often get one when they first sign in, and some never need it.
func Tolerable(err error) bool {
	problem := condition.AsProblem(err)
	return problem != nil && !problem.Stalled &&
		slices.Contains([]string{ReasonNoAccount, ReasonNoEmail, ReasonNameRefused}, problem.Reason)
}

// Local reports whether a user exists only in the cluster. KubeSphere's admin does, and
// has nothing to do with whoever is called so on a server.
func Local(class *v1alpha1.WorkspaceClass, user string) bool {
	return user == "admin" && class.Spec.KubeSphere != nil && class.Spec.KubeSphere.Enabled
}

// Link decides whether found, the Git account of a person's name or nil, is theirs. It
// returns whether the account must first be made or finished, or why there is none to use.
func Link(server *v1alpha1.GitServer, user, email string, found *git.User, mayCreate bool) (create bool, err error) {
	if why := NameObjection(server, user); why != "" {
		return false, condition.Waiting(ReasonNameRefused, "%s; they get no Git access under this name", why)
	}
	switch {
	case email == "":
		return false, condition.Waiting(ReasonNoEmail,
			"user %s has no email, so no account on %s can be shown to be theirs; give them one", user, server.URL)
	case found == nil && !mayCreate:
		return false, condition.Waiting(ReasonNoAccount,
			"user %s has no account on %s; make it, or set the class's spec.git.createUsers", user, server.URL)
	case found == nil:
		return true, nil
	case !strings.EqualFold(found.Email, email):
		// The account's own address is not for whoever can read this to learn.
		return false, condition.Invalid(ReasonConflict,
			"account %s on %s does not show the email %s, so it may be someone else's; correct one of the two "+
				"(only an administrator's credentials see emails)", user, server.URL, email)
	}
	return found.Unfinished, nil
}

// NameObjection returns why a server cannot have an account of this name, or "".
func NameObjection(server *v1alpha1.GitServer, user string) string {
	limits, _ := git.LimitsOf(server.Provider)
	if why := limits.UserObjection(user); why != "" {
		return string(server.Provider) + " cannot have an account named " + user + ", as " + why
	}
	return ""
}

// Seats names the members of a Git group as status.members does, so that an account which
// was renamed is still its person's, and a stranger who took the old name is not. It returns
// their roles in the form that [Roster] takes, and the accounts.
func Seats(record []v1alpha1.MemberStatus, members []git.Member) (map[string]v1alpha1.Role, map[string]git.Member) {
	byID, byName, linked := map[int64]string{}, map[string]string{}, map[string]bool{}
	for _, entry := range record {
		if entry.GitAccount != 0 {
			byID[entry.GitAccount], linked[entry.User] = entry.User, true
		} else if entry.User != "" {
			byName[strings.ToLower(entry.User)] = entry.User
		}
	}
	roles, accounts := map[string]v1alpha1.Role{}, map[string]git.Member{}
	for _, member := range members {
		name := member.User
		switch {
		case byID[member.ID] != "":
			name = byID[member.ID]
		case byName[name] != "":
			name = byName[name]
		case linked[name]:
			name += " (another account)"
		}
		accounts[name], roles[name] = member, member.Role
		if member.Role == git.RoleOwner {
			roles[name] = ""
		}
	}
	return roles, accounts
}
