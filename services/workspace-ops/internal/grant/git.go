package grant

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/git/servers"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/shared/condition"
)

// directory is the accounts on one Git server.
type directory struct {
	pool     *servers.Pool
	server   *v1alpha1.GitServer
	provider git.Provider
}

func (d directory) explain(doing string, err error) error {
	return d.pool.Explain(d.server, doing, err)
}

// find returns the account of that name, or nil.
func (d directory) find(ctx context.Context, user string) (*git.User, error) {
	if access.NameObjection(d.server, user) != "" {
		return nil, nil
	}
	found, err := d.provider.User(ctx, user)
	return found, d.explain("reading account "+user, err)
}

// claim returns the account that is this person's, made if need be. Found is what find gave.
func (d directory) claim(ctx context.Context, person git.User, found *git.User, mayCreate bool) (*git.User, error) {
	create, err := access.Link(d.server, person.Name, person.Email, found, mayCreate)
	if err != nil || !create {
		return found, err
	}
	refusal := d.provider.CreateUser(ctx, person)
	if refusal == nil {
		log.FromContext(ctx).Info("Made a Git account", "user", person.Name, "url", d.server.URL)
	} else if !git.IsRefused(refusal) {
		return nil, d.explain("making account "+person.Name, refusal)
	}
	// After a refusal too: another of the person's workspaces may just have made it.
	if found, err = d.find(ctx, person.Name); err != nil {
		return nil, err
	}
	if found == nil && refusal != nil {
		return nil, condition.Invalid(access.ReasonConflict,
			"making account %s on %s: %v; if another account has that name or email, correct one of the two", person.Name, d.server.URL, refusal)
	}
	_, err = access.Link(d.server, person.Name, person.Email, found, false)
	return found, err
}

// gitRoster is the members of a workspace's group, under the names of status.members.
type gitRoster struct {
	directory
	workspace *v1alpha1.Workspace
	group     string
	mayCreate bool
	accounts  map[string]git.Member
	members   []git.Member
}

func (r *Round) openGit(ctx context.Context, pass *part.Pass) (part.Roster, error) {
	provider, group, err := r.Servers.OwnedGroup(ctx, pass.Workspace, pass.Class)
	if err != nil || group == nil {
		return nil, err
	}
	server := pass.Class.Spec.Git
	return &gitRoster{
		directory: directory{pool: r.Servers, server: server, provider: provider},
		workspace: pass.Workspace, group: group.Path, mayCreate: server.CreateUsers && r.Manager.Runs("user"),
	}, nil
}

func (g *gitRoster) Self(ctx context.Context) (string, error) {
	name, err := g.provider.Account(ctx)
	return name, g.explain("signing in", err)
}

func (g *gitRoster) List(ctx context.Context) (roles map[string]v1alpha1.Role, err error) {
	g.members, err = g.provider.Members(ctx, g.group)
	roles, g.accounts = access.Seats(g.workspace.Status.Members, g.members)
	return roles, g.explain("listing the members of "+g.group, err)
}

func (g *gitRoster) link(ctx context.Context, entry *v1alpha1.MemberStatus) error {
	if seat, ok := g.accounts[entry.User]; ok && seat.ID == entry.GitAccount {
		return nil
	}
	members := access.Members(g.workspace)
	member := members[slices.IndexFunc(members, func(m v1alpha1.Member) bool { return m.User == entry.User })]
	found, err := g.find(ctx, member.User)
	if err != nil {
		return err
	}
	account, err := g.claim(ctx, git.User{Name: member.User, FullName: member.User, Email: member.Email}, found, g.mayCreate)
	if err != nil {
		return err
	}
	// Kubernetes tells Ann from ann, and Git does not.
	for _, other := range g.workspace.Status.Members {
		if other.GitAccount == account.ID && other.User != entry.User {
			return condition.Invalid(access.ReasonConflict,
				"users %s and %s would share one account on %s; remove one from spec.members", other.User, entry.User, g.server.URL)
		}
	}
	entry.GitAccount = account.ID
	return nil
}

// current returns what a member's account is called now.
func (g *gitRoster) current(user string) string {
	if seat, ok := g.accounts[user]; ok {
		return seat.User
	}
	return user
}

func (g *gitRoster) Set(ctx context.Context, user string, role v1alpha1.Role) error {
	return g.explain("adding "+user+" to "+g.group, g.provider.SetMember(ctx, g.group, g.current(user), role))
}

func (g *gitRoster) Remove(ctx context.Context, user string) error {
	// One who is out of the group may still have repositories, unless the name is now a stranger's.
	if _, seated := g.accounts[user]; !seated && slices.ContainsFunc(g.members, func(m git.Member) bool { return strings.EqualFold(m.User, user) }) {
		return nil
	}
	return g.explain("removing "+user+" from "+g.group, g.provider.RemoveMember(ctx, g.group, g.current(user)))
}
