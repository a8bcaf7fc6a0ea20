// Package git is what workspace-ops needs of a Git server, whatever its make.
package git

import (
	"context"
	"slices"
	"strings"

	"quintet.dev/api/workspace/v1alpha1"
)

// Provider is one account on one Git server. Each failure is an [*Error].
//
// A group is named by its full path. No lookup follows a rename, since what a path
// redirects to may be anyone's, and none is a search. Removing what is gone is done.
// A provider checks no mark: its caller must know that a group is the workspace's.
type Provider interface {
	// Account returns the name that the credentials sign in as, in lower case.
	Account(ctx context.Context) (string, error)

	Groups
	Users
	Members
	Repositories
	Maintainers
}

// Groups are GitLab's groups or Gitea's organisations.
type Groups interface {
	// Group returns the group at exactly this path, or nil.
	Group(ctx context.Context, path string) (*Group, error)
	// Groups lists the groups that the account belongs to.
	Groups(ctx context.Context) ([]Group, error)
	// CreateGroup must send the description in the call that creates, so that no
	// group of ours ever exists without its mark.
	CreateGroup(ctx context.Context, group Group) error
	// UpdateGroup must leave alone the settings that Group does not have.
	UpdateGroup(ctx context.Context, group Group) error
	// DeleteGroup deletes a group and its repositories, or schedules that.
	DeleteGroup(ctx context.Context, path string) error
}

// Users are people's accounts. Only an administrator sees their emails and marks,
// or can change them.
type Users interface {
	// User returns the person of this name, in any case, or nil.
	User(ctx context.Context, name string) (*User, error)
	// CreateUser makes a marked account, which cannot create groups, from Name, Email
	// and FullName; or it completes one that is Unfinished.
	CreateUser(ctx context.Context, user User) error
	// BlockUser shuts a Managed account out or lets it back in. It leaves any other alone.
	BlockUser(ctx context.Context, name string, blocked bool) error
}

// Members are the people in a group. Its owners are never changed or removed.
type Members interface {
	// Members lists a group's direct members, sorted by name.
	Members(ctx context.Context, group string) ([]Member, error)
	// SetMember adds a member, or changes their role.
	SetMember(ctx context.Context, group, user string, role v1alpha1.Role) error
	// RemoveMember also takes away the person's grants on each repository of the group.
	// A person who is not a member may still have such grants.
	RemoveMember(ctx context.Context, group, user string) error
}

// Repositories are GitLab's projects or Gitea's repositories.
type Repositories interface {
	// Repository returns the repository of this name directly in a group, or nil.
	Repository(ctx context.Context, group, name string) (*Repository, error)
	// Repositories lists those directly in a group, without any shared into it.
	Repositories(ctx context.Context, group string) ([]Repository, error)
	// CreateRepository makes a private repository from Group, Name, Description and
	// CIConfigPath. It copies a pipeline's template or, without one, holds a README.
	CreateRepository(ctx context.Context, repository Repository, template string) (*Repository, error)
	// UpdateRepository sets Description and CIConfigPath, and nothing else.
	UpdateRepository(ctx context.Context, repository Repository) error
	// ArchiveRepository makes a repository read-only, or writable again.
	ArchiveRepository(ctx context.Context, group, name string, archived bool) error
	// DeleteRepository deletes a repository, or schedules that.
	DeleteRepository(ctx context.Context, group, name string) error
}

// Maintainers are people who administer one repository by a grant on it.
type Maintainers interface {
	// Grants lists the direct grants on a repository, sorted by name. A maintainer's
	// role is admin.
	Grants(ctx context.Context, group, repository string) ([]Member, error)
	// AddMaintainer grants, or raises a lower grant. For someone who inherits more from
	// the group it may succeed without making one.
	AddMaintainer(ctx context.Context, group, repository, user string) error
	// RemoveMaintainer takes a direct grant away. The role in the group stays.
	RemoveMaintainer(ctx context.Context, group, repository, user string) error
}

// Group is a GitLab group or a Gitea organisation.
type Group struct {
	Path        string `json:"path"`
	Description string `json:"description"`
	Private     bool   `json:"private"`

	// ID is the server's number for it.
	ID int64 `json:"-"`
	// Deleting says that GitLab has scheduled its deletion. It counts as deleted, yet
	// still holds its path.
	Deleting bool `json:"-"`
}

// Settings returns the part of a group that we keep in step.
func (g Group) Settings() Group {
	return Group{Path: g.Path, Description: g.Description, Private: g.Private}
}

// User is a person's account.
type User struct {
	// ID stays the same when the person renames the account.
	ID int64
	// Name is in lower case.
	Name, Email, FullName string
	// Managed says that it has the mark of an account that we made.
	Managed bool
	// Unfinished says that CreateUser was cut short, and must be called again.
	Unfinished bool
	Blocked    bool
}

// UserMark is what an account that we made carries.
func UserMark(name string) string { return "quintet:" + name }

// Member is a person and what they may do.
type Member struct {
	// ID is that of the [User].
	ID int64
	// User is in lower case.
	User string
	Role v1alpha1.Role
}

// Sorted sorts members by name, and returns them.
func Sorted(members []Member) []Member {
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.User, b.User) })
	return members
}

// The roles that a server may report beside those of the API. Neither can be granted.
const (
	// RoleOwner is the role of our own account, and of whoever else may edit the mark.
	RoleOwner v1alpha1.Role = "owner"
	// RoleOther is access that is not exactly one of our roles.
	RoleOther v1alpha1.Role = "other"
)

// Repository is a GitLab project or a Gitea repository.
type Repository struct {
	Group       string `json:"group"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// CIConfigPath is always empty on Gitea.
	CIConfigPath string `json:"ciConfigPath,omitempty"`

	// ID is the server's number for it, which a later namesake does not share.
	ID int64 `json:"-"`
	// URL is its web page, and CloneURL its address for Git over HTTP.
	URL      string `json:"-"`
	CloneURL string `json:"-"`
	Private  bool   `json:"-"`
	Archived bool   `json:"-"`
	// Deleting is as in [Group].
	Deleting bool `json:"-"`
}

// Config is a server's address and what it takes to sign in.
type Config struct {
	URL string
	// Token is preferred to Username and Password.
	Token, Username, Password string
	// CA holds PEM certificates to trust beside the system's.
	CA string
}
