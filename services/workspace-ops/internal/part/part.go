// Package part is what the parts of a Workspace's pass have in common: namespaces,
// Git, the registry and access each go on whether or not the others can.
package part

import (
	"context"
	"errors"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/scope"
)

// Pass is one pass over a Workspace. A part edits its share of the status in place,
// and stores a record of intent with Scope.Save.
type Pass struct {
	Scope     *scope.Scope
	Workspace *v1alpha1.Workspace
	// Class is nil if it does not exist.
	Class *v1alpha1.WorkspaceClass
	// Environments are those in force: none if the Workspace is being deleted, or if
	// they cannot be worked out.
	Environments v1alpha1.EnvironmentTemplates
	// Namespaces are those of Environments that exist, are the workspace's and are not
	// being deleted.
	Namespaces []string
	// Living returns the IDs of all Workspaces, for one that adopts.
	Living func(context.Context) (plan.Living, error)
	// Confirm comes before a deletion. See [Confirm].
	Confirm func(context.Context) error
}

// Roster is the members of a workspace's Git group or registry project. Its errors
// name the server and the cure.
type Roster interface {
	// Self returns the name of the account that the service signs in with.
	Self(ctx context.Context) (string, error)
	// List returns each direct member's role by name: "" for a level that is none of ours.
	List(ctx context.Context) (map[string]v1alpha1.Role, error)
	// Set gives a user exactly this role, whether a member already or not.
	Set(ctx context.Context, user string, role v1alpha1.Role) error
	// Remove takes a user out. One who is no member is done.
	Remove(ctx context.Context, user string) error
}

// ErrNoAccount is what [Roster.Set] returns for a user whom the server does not know.
var ErrNoAccount = errors.New("there is no such account")
