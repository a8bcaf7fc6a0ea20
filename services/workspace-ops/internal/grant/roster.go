package grant

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/access"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/shared/condition"
)

// linker is a roster whose accounts must be shown to be a person's before a grant.
type linker interface {
	link(ctx context.Context, entry *v1alpha1.MemberStatus) error
}

type opener func(context.Context, *part.Pass) (part.Roster, error)

// SyncGit makes the members of the Git group so. Blocker is why the group is not as it
// should be, if it is not.
func (r *Round) SyncGit(ctx context.Context, blocker error) {
	class := r.pass.Class
	r.sync(ctx, access.Git, class != nil && class.Spec.Git != nil, r.openGit, blocker)
}

// SyncRegistry is like [Round.SyncGit], for the registry project.
func (r *Round) SyncRegistry(ctx context.Context, blocker error) {
	class := r.pass.Class
	r.sync(ctx, access.Registry, class != nil && class.Spec.Registry != nil, r.Registry, blocker)
}

func (r *Round) sync(ctx context.Context, server access.Server, configured bool, open opener, blocker error) {
	status := &r.workspace.Status
	deleting := r.workspace.DeletionTimestamp != nil
	owed := access.Roster(r.workspace, server, nil, "", r.now).Revoke
	if r.workspace.Annotations[v1alpha1.AbandonAnnotation] == "true" && (deleting || !configured) || deleting && len(owed) == 0 {
		r.forget(server, owed)
		return
	}
	// With no person listed, a server's trouble is none of this condition's business.
	concerned := slices.ContainsFunc(status.Members, func(entry v1alpha1.MemberStatus) bool { return entry.User != "" })

	var roster part.Roster
	var err error
	switch problem := condition.AsProblem(blocker); {
	case !configured:
		status.Unmanaged = access.Unmanaged(status.Unmanaged, server, nil)
		if len(owed) > 0 {
			r.fail(condition.Invalid("ClassNotFound",
				"cannot revoke %s's access without WorkspaceClass %s and its spec.%s; restore them, or annotate this Workspace %s=true to leave the access behind",
				status.Members[owed[0]].User, r.workspace.Spec.ClassName, strings.ToLower(string(server)), v1alpha1.AbandonAnnotation))
		}
		return
	case problem != nil && strings.HasSuffix(problem.Reason, "Unavailable"):
		// It has just failed to answer, and asking again would only hold up the rest.
		err = blocker
	default:
		roster, err = open(ctx, r.pass)
	}

	switch {
	case err != nil:
	case roster != nil:
		err = r.enrol(ctx, server, roster)
	case deleting:
		// What is gone has no members, and what has lost our mark is not ours to write to.
		r.forget(server, owed)
	case blocker != nil:
		err = blocker
	default:
		err = condition.Waiting("Provisioning", "members are granted once %sReady is true", server)
	}
	if problem := condition.AsProblem(err); problem != nil && deleting {
		problem.Message += "; to leave the members' access behind instead, annotate this Workspace " + v1alpha1.AbandonAnnotation + "=true"
	}
	if concerned {
		r.fail(err)
	}
}

func (r *Round) forget(server access.Server, entries []int) {
	for _, i := range entries {
		server.Forget(&r.workspace.Status.Members[i])
	}
}

// enrol revokes, and then grants. It returns what stops it altogether; what concerns one
// person goes to the round's errors, and holds up nobody else.
func (r *Round) enrol(ctx context.Context, server access.Server, roster part.Roster) error {
	status := &r.workspace.Status
	self, err := roster.Self(ctx)
	if err != nil {
		return err
	}
	found, err := roster.List(ctx)
	if err != nil {
		return err
	}
	next := access.Roster(r.workspace, server, found, self, r.now)
	if err := r.revoke(ctx, server, roster, next.Revoke, found, self); err != nil {
		return err
	}

	var writes []*v1alpha1.MemberStatus
	for _, change := range next.Grant {
		entry := &status.Members[change.Entry]
		if change.Link && access.Local(r.pass.Class, entry.User) {
			continue
		}
		if accounts, ok := roster.(linker); ok && change.Link {
			if err := accounts.link(ctx, entry); err != nil {
				if !r.absorb(err) {
					return err
				}
				continue
			}
		}
		*server.Granted(entry) = entry.Role
		if change.Write {
			writes = append(writes, entry)
		}
	}
	status.Unmanaged = access.Unmanaged(status.Unmanaged, server, access.Strangers(status.Members, server, found, self))
	if len(writes) == 0 {
		return nil
	}
	if err := r.pass.Scope.Save(ctx); err != nil {
		return err
	}
	for _, entry := range writes {
		switch err := roster.Set(ctx, entry.User, entry.Role); {
		case err == nil:
			log.FromContext(ctx).Info("Granted a role", "server", server, "user", entry.User, "role", entry.Role)
		case errors.Is(err, part.ErrNoAccount):
			r.fail(condition.Waiting(access.ReasonNoAccount,
				"user %s has no account on %s; make it, or have them sign in there once", entry.User, r.pass.Class.Spec.Registry.URL))
		case !r.absorb(err):
			return err
		}
	}
	return nil
}

func (r *Round) revoke(ctx context.Context, server access.Server, roster part.Roster, entries []int, found map[string]v1alpha1.Role, self string) error {
	if len(entries) == 0 {
		return nil
	}
	if err := r.pass.Confirm(ctx); err != nil {
		return err
	}
	for _, i := range entries {
		entry := &r.workspace.Status.Members[i]
		if !strings.EqualFold(entry.User, self) {
			if err := roster.Remove(ctx, entry.User); err != nil {
				if !r.absorb(err) {
					return err
				}
				continue
			}
			log.FromContext(ctx).Info("Revoked a role", "server", server, "user", entry.User)
		}
		server.Forget(entry)
		// An owner of a Git group stays one.
		if server != access.Git || found[entry.User] != "" {
			delete(found, entry.User)
		}
	}
	return nil
}

// personal reports whether an error concerns one person only.
func personal(err error) bool {
	problem := condition.AsProblem(err)
	return problem != nil && (access.Tolerable(err) || problem.Reason == access.ReasonConflict || problem.Reason == "Refused")
}

// absorb keeps an error that is personal, and reports whether it was.
func (r *Round) absorb(err error) bool {
	if !personal(err) {
		return false
	}
	r.pass.Scope.WakeAfter(accountRetry)
	r.fail(err)
	return true
}

// OwesRegistry reports whether any membership of the registry project is still on record.
func OwesRegistry(workspace *v1alpha1.Workspace) bool {
	return slices.ContainsFunc(workspace.Status.Members, func(entry v1alpha1.MemberStatus) bool { return entry.Registry != "" })
}
