package access

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
)

// Grace is how long someone who has left keeps what cannot be given back for free.
// KubeSphere changes a role by deleting one binding and then creating another.
const Grace = 5 * time.Second

const maxUnmanaged = 100

type subject struct{ user, group string }

// Record returns status.members with an entry for each member, and the time of leaving
// on every other. It is to be stored before anything is granted.
func Record(workspace *v1alpha1.Workspace, now time.Time) []v1alpha1.MemberStatus {
	former := map[subject]v1alpha1.MemberStatus{}
	for _, entry := range workspace.Status.Members {
		former[subject{entry.User, entry.Group}] = entry
	}
	var record []v1alpha1.MemberStatus
	for _, member := range Members(workspace) {
		key := subject{member.User, member.Group}
		entry := former[key]
		entry.User, entry.Group, entry.Role, entry.LeftAt = member.User, member.Group, member.Role, nil
		record = append(record, entry)
		delete(former, key)
	}
	for _, entry := range former {
		if entry.LeftAt == nil {
			// Only whole seconds are stored, and rounding down would shorten the grace.
			entry.LeftAt = new(metav1.NewTime(now.Add(time.Second).Truncate(time.Second)))
		}
		record = append(record, entry)
	}
	slices.SortFunc(record, func(a, b v1alpha1.MemberStatus) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.User, b.User))
	})
	return record
}

// Gone reports whether an entry's grace is over. A workspace that is being deleted has none.
func Gone(workspace *v1alpha1.Workspace, entry v1alpha1.MemberStatus, now time.Time) bool {
	return entry.LeftAt != nil && (workspace.DeletionTimestamp != nil || !now.Before(entry.LeftAt.Add(Grace)))
}

// NextGone returns how long it is until the next grace is over, or zero if none is running.
func NextGone(workspace *v1alpha1.Workspace, now time.Time) (wait time.Duration) {
	for _, entry := range workspace.Status.Members {
		if entry.LeftAt != nil && !Gone(workspace, entry, now) {
			if left := entry.LeftAt.Add(Grace).Sub(now); wait == 0 || left < wait {
				wait = left
			}
		}
	}
	return wait
}

// Settle returns status.members once the RoleBindings are as planned, without those who
// have nothing left; and whether one who knows the pull secret has just lost the right to.
// It does not wait for Git, whose outage should not keep an old password alive.
func Settle(workspace *v1alpha1.Workspace, bindings BindingPlan, now time.Time) (record []v1alpha1.MemberStatus, rotate bool) {
	for _, entry := range workspace.Status.Members {
		gone := Gone(workspace, entry, now)
		demoted := entry.LeftAt == nil && !bindings.partial && !bindings.Reads(entry)
		if entry.PullSecret && (demoted || gone && entry.Registry == "") {
			entry.PullSecret, rotate = false, true
		}
		if !gone || entry.Git != "" || entry.Registry != "" {
			record = append(record, entry)
		}
	}
	return record, rotate
}

// Unmanaged returns status.unmanaged with what was found on one server, or with server
// empty in the namespaces, in the place of what was known of it.
func Unmanaged(known []v1alpha1.UnmanagedGrant, server Server, found []v1alpha1.UnmanagedGrant) []v1alpha1.UnmanagedGrant {
	order := func(a, b v1alpha1.UnmanagedGrant) int {
		return cmp.Or(cmp.Compare(a.Where, b.Where), cmp.Compare(a.User, b.User))
	}
	all := slices.SortedFunc(slices.Values(found), order)
	all = all[:min(len(all), maxUnmanaged)]
	for _, grant := range known {
		where := Server(grant.Where)
		if where != Git && where != Registry {
			where = ""
		}
		if where != server {
			all = append(all, grant)
		}
	}
	slices.SortFunc(all, order)
	return all
}
