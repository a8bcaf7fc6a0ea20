package access

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/shared/condition"
)

type roles = map[string]v1alpha1.Role

func TestRoster(t *testing.T) {
	change := func(link, write bool) RosterPlan { return RosterPlan{Grant: []Change{{Link: link, Write: write}}} }
	for name, tc := range map[string]struct {
		entry    entry
		found    roles
		want     RosterPlan
		stranger bool
	}{
		"is silent at rest":                     {entry: entry{User: "ann", Role: admin, Git: admin}, found: roles{"ann": admin}},
		"links a new member":                    {entry: entry{User: "ann", Role: admin}, want: change(true, true)},
		"links one who was there before":        {entry: entry{User: "ann", Role: admin}, found: roles{"ann": admin}, want: change(true, false), stranger: true},
		"brings back one removed by hand":       {entry: entry{User: "ann", Role: admin, Git: admin}, want: change(true, true)},
		"asks for proof to raise a role":        {entry: entry{User: "ann", Role: admin, Git: viewer}, found: roles{"ann": viewer}, want: change(true, true)},
		"asks for none to lower one":            {entry: entry{User: "ann", Role: viewer, Git: admin}, found: roles{"ann": admin}, want: change(false, true)},
		"waits out what may be a role change":   {entry: entry{User: "ann", Role: admin, Git: admin, LeftAt: justLeft}, found: roles{"ann": admin}},
		"fault 3: revokes, seen there or not":   {entry: entry{User: "ann", Role: admin, Git: admin, LeftAt: longGone}, want: RosterPlan{Revoke: []int{0}}},
		"never revokes what it did not grant":   {entry: entry{User: "ann", Role: admin, LeftAt: longGone}, found: roles{"ann": admin}, stranger: true},
		"leaves an owner alone":                 {entry: entry{User: "ann", Role: viewer}, found: roles{"ann": ""}, stranger: true},
		"leaves our own account alone":          {entry: entry{User: "Robot", Role: viewer}, found: roles{"robot": ""}},
		"gives a group's namesake nothing":      {entry: entry{Group: "ann", Role: admin}},
		"leaves one who was added by hand, too": {entry: entry{Group: "devs", Role: admin}, found: roles{"bob": developer}, stranger: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Roster(shop(tc.entry), Git, tc.found, "robot", now)).To(Equal(tc.want))
			stranger := len(Strangers([]entry{tc.entry}, Git, tc.found, "robot")) > 0
			g.Expect(stranger).To(Equal(tc.stranger))
		})
	}
}

func TestSeatsFollowARenamedAccount(t *testing.T) {
	g := NewWithT(t)
	found, accounts := Seats([]entry{{User: "ann", GitAccount: 7}, {User: "Bob"}}, []git.Member{
		{ID: 7, User: "anna", Role: admin}, {ID: 8, User: "ann", Role: viewer}, {ID: 9, User: "bob", Role: git.RoleOwner},
	})
	g.Expect(found).To(Equal(roles{"ann": admin, "ann (another account)": viewer, "Bob": ""}))
	g.Expect(accounts["ann"].User).To(Equal("anna"))
}

func TestLink(t *testing.T) {
	server := &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea}
	for name, tc := range map[string]struct {
		user, email      string
		found            *git.User
		mayCreate, makes bool
		reason           string
	}{
		"links on name and email":           {user: "ann", email: "Ann@example.com", found: &git.User{Email: "ann@example.com"}},
		"fault 2: a name proves nothing":    {user: "ann", email: "ann@example.com", found: &git.User{Email: "hidden@example.com"}, mayCreate: true, reason: ReasonConflict},
		"nor does our mark":                 {user: "ann", email: "ann@example.com", found: &git.User{Email: "hidden@example.com", Managed: true}, reason: ReasonConflict},
		"two missing emails are no match":   {user: "ann", found: &git.User{}, reason: ReasonNoEmail},
		"makes an account if it may":        {user: "ann", email: "ann@example.com", mayCreate: true, makes: true},
		"otherwise says that there is none": {user: "ann", email: "ann@example.com", reason: ReasonNoAccount},
		"finishes one that was cut short":   {user: "ann", email: "ann@example.com", found: &git.User{Email: "ann@example.com", Unfinished: true}, makes: true},
		"never alters a name":               {user: "ann@example.com", email: "ann@example.com", mayCreate: true, reason: ReasonNameRefused},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			makes, err := Link(server, tc.user, tc.email, tc.found, tc.mayCreate)
			g.Expect(makes).To(Equal(tc.makes))
			if tc.reason == "" {
				g.Expect(err).NotTo(HaveOccurred())
				return
			}
			g.Expect(condition.AsProblem(err)).To(And(HaveField("Reason", tc.reason), HaveField("Message", Not(ContainSubstring("hidden")))))
			g.Expect(Tolerable(err)).To(Equal(tc.reason != ReasonConflict))
		})
	}
}

func TestAccount(t *testing.T) {
	server := &v1alpha1.GitServer{Provider: v1alpha1.GitProviderGitea}
	active := kubesphere.Person{Name: "ann", Email: "ann@example.com"}
	disabled := kubesphere.Person{Name: "ann", Email: active.Email, Disabled: true}
	namesake := kubesphere.Person{Name: "ann", Email: "another@example.com"}
	ours, shut := &git.User{Email: active.Email, Managed: true}, &git.User{Email: active.Email, Managed: true, Blocked: true}
	known, blocked := &v1alpha1.AccountStatus{User: "ann"}, &v1alpha1.AccountStatus{User: "ann", Blocked: true}
	people, gone := People(nil, []v1alpha1.AccountStatus{*known})
	NewWithT(t).Expect(gone).To(HaveKey("ann"))

	for name, tc := range map[string]struct {
		person   kubesphere.Person
		recorded *v1alpha1.AccountStatus
		found    *git.User
		want     AccountPlan
		conflict bool
	}{
		"makes an account":                         {active, nil, nil, AccountPlan{Record: known, Create: true}, false},
		"makes none for a disabled user":           {disabled, nil, nil, AccountPlan{}, false},
		"is silent at rest":                        {active, known, ours, AccountPlan{Record: known}, false},
		"blocks a disabled user":                   {disabled, known, ours, AccountPlan{Record: blocked, Block: true}, false},
		"blocks a deleted one":                     {people[0], known, ours, AccountPlan{Record: blocked, Block: true}, false},
		"and does so once":                         {people[0], blocked, shut, AccountPlan{Record: blocked}, false},
		"never blocks an account it did not make":  {disabled, known, &git.User{Email: active.Email}, AccountPlan{}, false},
		"nor one that was never shown to be hers":  {people[0], nil, ours, AccountPlan{}, false},
		"unblocks on return":                       {active, blocked, shut, AccountPlan{Unblock: true, Record: known}, false},
		"but not for a namesake":                   {namesake, blocked, shut, AccountPlan{Record: blocked}, true},
		"nor what an administrator blocked":        {active, known, shut, AccountPlan{Record: known}, false},
		"even if she was disabled in the meantime": {disabled, known, shut, AccountPlan{Record: known}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			next := Account(server, tc.person, tc.recorded, tc.found)
			g.Expect(next.Problem != nil).To(Equal(tc.conflict))
			next.Problem = nil
			g.Expect(next).To(Equal(tc.want))
		})
	}
}
