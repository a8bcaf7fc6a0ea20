package access

import (
	"cmp"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

// People returns KubeSphere's users by name, and as disabled each who has gone since their
// account was recorded.
func People(users []kubesphere.Person, record []v1alpha1.AccountStatus) (people []kubesphere.Person, gone map[string]bool) {
	gone = map[string]bool{}
	for _, account := range record {
		gone[account.User] = true
	}
	for _, user := range users {
		delete(gone, user.Name)
	}
	people = slices.Clone(users)
	for name := range gone {
		people = append(people, kubesphere.Person{Name: name, Disabled: true})
	}
	slices.SortFunc(people, func(a, b kubesphere.Person) int { return cmp.Compare(a.Name, b.Name) })
	return people, gone
}

// AccountPlan is what to do about one KubeSphere user's Git account, in this order.
type AccountPlan struct {
	Unblock bool
	// Record is the account's entry in the class's status, or nil for none.
	Record        *v1alpha1.AccountStatus
	Create, Block bool
	Problem       error
}

// Account plans for a person, given their entry on record and the account of their name,
// either of which may be nil. It only ever blocks an account that we made, and only
// unblocks one that we blocked, for someone with its email: a new User may be a namesake.
func Account(server *v1alpha1.GitServer, person kubesphere.Person, recorded *v1alpha1.AccountStatus, found *git.User) AccountPlan {
	blocked := recorded != nil && recorded.Blocked
	create, problem := Link(server, person.Name, person.Email, found, true)
	entry := &v1alpha1.AccountStatus{User: person.Name}
	switch {
	case found == nil && !person.Disabled && create:
		return AccountPlan{Record: entry, Create: true}
	case person.Disabled && (found == nil || !found.Managed || recorded == nil && problem != nil):
		return AccountPlan{}
	case person.Disabled:
		entry.Blocked = blocked || !found.Blocked
		return AccountPlan{Record: entry, Block: !found.Blocked}
	case found == nil || !found.Managed:
		return AccountPlan{Problem: problem}
	case problem != nil:
		return AccountPlan{Record: recorded, Problem: problem}
	}
	return AccountPlan{Unblock: blocked && found.Blocked, Record: entry, Create: create}
}
