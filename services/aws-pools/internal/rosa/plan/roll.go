package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ocm"
	poolplan "quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

// RollingAnnotation is stored before a call that replaces nodes, and stays until OCM has what the
// spec asks. For an upgrade it holds "VERSION HASH", which tells our policy from another's and a
// first try from a second. With it, a change that is taken back halfway is undone, where a
// difference of unknown cause would only be reported.
const RollingAnnotation = "quintet.dev/rolling"

const rollingNodes = "nodes"

func upgraded() metav1.Condition { return condition.False(Upgrading, "upgraded", "") }

func versionDiffers(want Wanted, have ocm.NodePool) bool {
	return want.Version != "" && want.Version != have.Version.RawID
}

// NeedsUpgrades reports whether [Next] needs the pool's upgrade policies.
func NeedsUpgrades(pool *infrav1.ROSAMachinePool, want Wanted, have *ocm.NodePool) bool {
	return have != nil && (versionDiffers(want, *have) || pool.Annotations[RollingAnnotation] != "" || condition.IsTrue(pool, Upgrading))
}

// planRoll plans what replaces nodes, and returns the condition [Upgrading].
func (s *Step) planRoll(pool *infrav1.ROSAMachinePool, want Wanted, seen Seen) metav1.Condition {
	have := *seen.NodePool
	rolled, rolling := pool.Annotations[poolplan.RolledAnnotation], pool.Annotations[RollingAnnotation]
	owed := strings.HasPrefix(rolled, hashVersion) && (rolled != want.RollHash || rolling != "")
	replacing, behind := Replacing(have, want.NodePool), versionDiffers(want, have)
	var policy *ocm.UpgradePolicy
	if i := slices.IndexFunc(seen.Upgrades, func(p ocm.UpgradePolicy) bool { return p.UpgradeType == ocm.UpgradeNodePool }); i >= 0 {
		policy = &seen.Upgrades[i]
	}
	if !owed {
		s.rolled(want)
	} else if len(replacing.Fields) > 0 {
		s.Changes = append(s.Changes, replacing)
		s.Annotations[RollingAnnotation] = cmp.Or(rolling, rollingNodes)
	}

	attempt := want.Version + " " + want.RollHash
	if policy != nil {
		state := policy.State.Value
		ours := strings.HasPrefix(rolling, policy.Version+" ")
		stopped := state == "failed" || state == "cancelled" || state == "completed" && policy.Version != want.Version
		switch {
		case owed && behind && stopped && rolling != attempt && policy.ScheduleType == "manual",
			owed && !behind && ours && policy.Version != have.Version.RawID && (state == "pending" || state == "scheduled"):
			s.DeleteUpgrade = policy.ID
			return s.follow(*policy, want, false)
		case behind, ours && !stopped && policy.Version != have.Version.RawID:
			return s.follow(*policy, want, stopped)
		}
	}

	switch {
	case !owed && (behind || len(replacing.Fields) > 0):
		return held(want, have, replacing)
	case behind:
		return s.planUpgrade(want, have, attempt)
	case len(replacing.Fields) == 0:
		s.rolled(want)
	}
	return upgraded()
}

func newer(have ocm.NodePool, want Wanted) bool {
	runs, err := semver.NewVersion(have.Version.RawID)
	return err == nil && want.Version != "" && runs.GreaterThan(semver.MustParse(want.Version))
}

// held reports a difference that was found, and that no change to the pool asked for.
func held(want Wanted, have ocm.NodePool, replacing Change) metav1.Condition {
	if newer(have, want) {
		return condition.False(Upgrading, "Held", "the nodes run %s, which is newer than spec.version; set that to %[1]s", have.Version.RawID)
	}
	replacing.differs("spec.version (they run "+have.Version.RawID+")", versionDiffers(want, have))
	return condition.False(Upgrading, "Held", "the nodes are kept as they were found, though they differ in %s; change the annotation %s to replace them",
		strings.Join(replacing.Fields, ", "), poolplan.RollAnnotation)
}

func (s *Step) planUpgrade(want Wanted, have ocm.NodePool, attempt string) metav1.Condition {
	err := want.VersionProblem
	switch {
	case err != nil:
	case newer(have, want):
		err = condition.Invalid("VersionDowngrade",
			"spec.version is %s, but the nodes run %s and ROSA cannot downgrade; set it to %[2]s or later, or make a new pool", want.Version, have.Version.RawID)
	case len(s.Changes) > 0 || Unsettled(have) != nil:
		err = condition.Waiting("WaitingForNodes", "the upgrade to %s starts once node pool %s has its nodes", want.Version, have.ID)
	default:
		s.Upgrade, s.Annotations[RollingAnnotation] = want.Version, attempt
		err = condition.Waiting("Upgrading", "the upgrade to %s is yet to be scheduled", want.Version)
	}
	s.blocked(err)
	return condition.AsProblem(err).Condition(Upgrading)
}

// follow reports on a policy. One that stopped is not tried again unasked: that could
// replace healthy nodes with broken ones for ever.
func (s *Step) follow(policy ocm.UpgradePolicy, want Wanted, stopped bool) metav1.Condition {
	state := cmp.Or(policy.State.Value, "pending")
	text := "the upgrade to " + cmp.Or(policy.Version, "the next version") + " is " + state
	switch {
	case stopped:
		s.blocked(condition.Invalid("UpgradeFailed", "%s; find the cause in OCM, then change the annotation %s to try again", text, poolplan.RollAnnotation))
	case policy.Version != want.Version && want.Version != "":
		s.blocked(condition.Waiting("Upgrading", "%s, and spec.version %s waits for it to end or be deleted in OCM", text, want.Version))
	default:
		s.blocked(condition.Waiting("Upgrading", "%s", text))
	}
	return condition.True(Upgrading, state, "%s", text)
}

// HoldsBack reports whether the last pass left a replacement of nodes for a person to ask for.
func HoldsBack(pool *infrav1.ROSAMachinePool) bool {
	c := condition.Get(pool, Upgrading)
	return c != nil && slices.Contains([]string{"Held", "failed", "cancelled"}, c.Reason)
}
