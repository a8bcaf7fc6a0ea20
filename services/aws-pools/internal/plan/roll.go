package plan

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// A roll has three writes: a template version that names the new hash, a refresh, and
// the annotation. Each can be told from AWS and the pool alone, so a crash between
// them neither loses the refresh nor repeats it.

const descriptionPrefix = RolledAnnotation + "="

// Description returns the description of a version that was made for a roll hash.
func Description(hash string) string { return descriptionPrefix + hash }

func ours(v resource.Version) bool { return strings.HasPrefix(v.Description, descriptionPrefix) }

// rollOwed is false on first sight, and for a group that is yet to be made.
func rollOwed(pool *infrav1.AWSMachinePool, want Wanted, seen Seen) bool {
	rolled := pool.Annotations[RolledAnnotation]
	return seen.Group != nil && strings.HasPrefix(rolled, hashVersion) && rolled != want.RollHash
}

// interrupted is recorded before a refresh is cancelled. The instances are then a mixture,
// so that even a return to the inputs of that refresh owes a roll.
const interrupted = hashVersion + "interrupted"

// unrecordedRoll returns the hash of a roll whose refresh was started by a pass that died
// before recording it, if the spec has changed again since. Unless that is recorded first,
// a return to the recorded hash would leave the instances on the abandoned one.
func unrecordedRoll(pool *infrav1.AWSMachinePool, want Wanted, seen Seen) string {
	rolled := pool.Annotations[RolledAnnotation]
	if !following(pool) || !strings.HasPrefix(rolled, hashVersion) || seen.Template == nil || len(seen.Refreshes) == 0 {
		return ""
	}
	for _, v := range slices.Backward(seen.Template.Versions) {
		if hash, ok := strings.CutPrefix(v.Description, descriptionPrefix); ok {
			_, first := lastMove(seen.Template, hash)
			newest := seen.Refreshes[0]
			if hash != rolled && hash != want.RollHash && strings.HasPrefix(hash, hashVersion) && (queued(newest) || !newest.Started.Before(first.Created)) {
				return hash
			}
			break
		}
	}
	return ""
}

// following reports whether an earlier pass saw a roll that had not yet succeeded.
func following(pool *infrav1.AWSMachinePool) bool {
	c := condition.Get(pool, InstancesReplaced)
	return c != nil && c.Status == metav1.ConditionFalse
}

// NeedsRefreshes reports whether [Next] needs the group's instance refreshes.
func NeedsRefreshes(pool *infrav1.AWSMachinePool, want Wanted, seen Seen) bool {
	return seen.Group != nil && want.Refresh != nil && (rollOwed(pool, want, seen) || following(pool))
}

// lastMove returns the two versions between which the template last moved to hash.
// Versions made by hand are no such move. One that is not there is zero.
func lastMove(template *resource.Template, hash string) (from, to resource.Version) {
	for _, v := range slices.Backward(template.Versions) {
		if v.Description == Description(hash) {
			to = v
		} else if ours(v) {
			return v, to
		}
	}
	return resource.Version{}, to
}

func (s *Step) planRoll(pool *infrav1.AWSMachinePool, want Wanted, seen Seen, owed bool) {
	current := condition.True(InstancesReplaced, "UpToDate", "")
	switch before := condition.Get(pool, InstancesReplaced); {
	case owed && want.Refresh == nil:
		s.After[RolledAnnotation] = want.RollHash
		s.add(condition.True(InstancesReplaced, "RefreshDisabled", "spec.refreshPreferences.disable is set, so only new instances get the changed template"))
	case owed:
		s.SaveFirst = !following(pool)
		s.planRefresh(want, seen)
	case seen.Group == nil:
		s.Before[RolledAnnotation] = want.RollHash
		s.add(current)
	case pool.Annotations[RolledAnnotation] != want.RollHash:
		s.SaveFirst, s.Before[RolledAnnotation] = true, want.RollHash
		s.add(adopted(want, seen.Template))
	case following(pool) && len(seen.Refreshes) > 0:
		s.follow(seen.Refreshes[0])
	case before != nil && before.Status == metav1.ConditionTrue:
		// What adoption or a disabled refresh left behind holds until the next roll.
		s.add(*before)
	default:
		s.add(current)
	}
}

func adopted(want Wanted, template *resource.Template) metav1.Condition {
	if template != nil {
		if differences := Replacing(template.Latest().Data, want.Template); len(differences) > 0 {
			return condition.True(InstancesReplaced, "AdoptedWithDifferences",
				"the instances found at adoption were kept, though they differ in %s; change the annotation %s to replace them",
				strings.Join(differences, ", "), RollAnnotation)
		}
	}
	return condition.True(InstancesReplaced, "Adopted", "")
}

func (s *Step) planRefresh(want Wanted, seen Seen) {
	s.Busy = true
	pending := func(why string) {
		s.add(condition.False(InstancesReplaced, "InstanceRefreshPending", "the instances are to be replaced %s", why))
	}
	// The refresh must launch from the new template, so that has to be seen first.
	if s.CreateTemplate || len(s.NewVersion) > 0 || !launchesFrom(seen.Group, seen.Template.ID) {
		pending("once the group has the new launch template")
		return
	}

	var newest resource.Refresh
	if len(seen.Refreshes) > 0 {
		newest = seen.Refreshes[0]
	}
	_, first := lastMove(seen.Template, want.RollHash)
	switch {
	case newest.ID != "" && !newest.Started.Before(first.Created):
		s.After[RolledAnnotation] = want.RollHash
		s.follow(newest)
	case queued(newest):
		// It will begin after the version was made, and so be the one that is owed.
		pending("by the pending instance refresh " + newest.ID)
	case running(newest):
		s.CancelRefresh = newest.Status != "Cancelling" && newest.Status != "RollbackInProgress"
		s.Before[RolledAnnotation] = interrupted
		pending("once the earlier refresh " + newest.ID + " has stopped")
	default:
		s.StartRefresh = true
		s.After[RolledAnnotation] = want.RollHash
		pending("by an instance refresh")
	}
}

func queued(r resource.Refresh) bool { return r.Status == "Pending" && r.Started.IsZero() }

func running(r resource.Refresh) bool {
	return slices.Contains([]string{"Pending", "InProgress", "Baking", "Cancelling", "RollbackInProgress"}, r.Status)
}

// follow reports on a refresh. One that failed is not started again: that could
// replace healthy instances with broken ones for ever.
func (s *Step) follow(r resource.Refresh) {
	switch {
	case running(r):
		s.Busy = true
		s.add(condition.False(InstancesReplaced, "InstanceRefreshRunning", "instance refresh %s is %s, %d%% done", r.ID, r.Status, r.Percent))
	case r.Status == "Successful":
		s.add(condition.True(InstancesReplaced, "UpToDate", ""))
	default:
		err := condition.Invalid("InstanceRefreshFailed",
			"instance refresh %s ended as %s (%s), so old instances may remain; cure that, then change the annotation %s to try again",
			r.ID, r.Status, cmp.Or(r.Reason, "AWS gives no reason"), RollAnnotation)
		s.add(condition.AsProblem(err).Condition(InstancesReplaced))
		if s.Problem == nil {
			s.Problem = err
		}
	}
}
