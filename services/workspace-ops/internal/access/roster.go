package access

import (
	"strings"
	"time"

	"quintet.dev/api/workspace/v1alpha1"
)

// Server is an outside system that has members.
type Server string

// The servers.
const (
	Git      Server = "Git"
	Registry Server = "Registry"
)

// Granted returns the field of an entry that records its role on the server.
func (s Server) Granted(entry *v1alpha1.MemberStatus) *v1alpha1.Role {
	if s == Git {
		return &entry.Git
	}
	return &entry.Registry
}

// Forget erases what an entry records of the server.
func (s Server) Forget(entry *v1alpha1.MemberStatus) {
	*s.Granted(entry) = ""
	if s == Git {
		entry.GitAccount = 0
	}
}

// Change is one member whose role on a server, or the record of it, is not right.
type Change struct {
	// Entry is the position in status.members.
	Entry int
	// Link says that the account must first be shown to be this person's. Taking rights
	// from one that was linked before needs no proof, so nothing can hold that up.
	Link bool
	// Write is false if only the record is missing.
	Write bool
}

// RosterPlan is what to do about the members on one server.
type RosterPlan struct {
	// Revoke holds positions in status.members.
	Revoke []int
	Grant  []Change
}

// Roster plans the members on a server. Found has those that it has now, with an empty
// role for an owner; self is our own account, which is never granted or revoked.
func Roster(workspace *v1alpha1.Workspace, server Server, found map[string]v1alpha1.Role, self string, now time.Time) RosterPlan {
	var next RosterPlan
	for i, entry := range workspace.Status.Members {
		granted := *server.Granted(&entry)
		has, present := found[entry.User]
		switch {
		case entry.User == "":
			// A group gets access to the namespaces only.
		case entry.LeftAt != nil:
			if granted != "" && Gone(workspace, entry, now) {
				next.Revoke = append(next.Revoke, i)
			}
		case strings.EqualFold(entry.User, self):
		case present && has == "" && (granted == "" || server == Git):
			// Someone has made them an owner. Only in the registry, and only for a
			// membership that we made, is that ours to undo.
		case has != entry.Role || granted != entry.Role:
			lowers := granted != "" && present && (has == "" || rank(has) >= rank(entry.Role))
			next.Grant = append(next.Grant, Change{Entry: i, Link: !lowers, Write: has != entry.Role})
		}
	}
	return next
}

// Strangers returns those of found whose membership is not on record, and so is left alone.
func Strangers(record []v1alpha1.MemberStatus, server Server, found map[string]v1alpha1.Role, self string) []v1alpha1.UnmanagedGrant {
	recorded := map[string]bool{}
	for _, entry := range record {
		recorded[entry.User] = *server.Granted(&entry) != ""
	}
	var strangers []v1alpha1.UnmanagedGrant
	for user, role := range found {
		if (!recorded[user] || role == "") && !strings.EqualFold(user, self) {
			strangers = append(strangers, v1alpha1.UnmanagedGrant{User: user, Where: string(server)})
		}
	}
	return strangers
}
