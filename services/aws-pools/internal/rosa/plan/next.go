package plan

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ocm"
	poolplan "quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

// The conditions, by Cluster API Provider AWS's names.
const (
	PoolReady = "RosaMachinePoolReady"
	Upgrading = "RosaMachinePoolUpgrading"
)

// Seen is what OCM has.
type Seen struct {
	// NodePool is nil if there is none.
	NodePool *ocm.NodePool
	// Upgrades are needed only if [NeedsUpgrades] says so.
	Upgrades []ocm.UpgradePolicy
}

// Step is what to do now, in the order of its fields, and what to report.
type Step struct {
	// Annotations are stored before any call. An empty value removes one.
	Annotations map[string]string
	Create      bool
	// Changes are sent apart, so that a refused instance type does not stop scaling.
	Changes []Change
	// DeleteUpgrade is a policy's ID.
	DeleteUpgrade string
	// Upgrade is the version to schedule.
	Upgrade string

	// Conditions are [PoolReady] and [Upgrading].
	Conditions []metav1.Condition
	// Problem is why the pool is not as its spec asks, if it is not.
	Problem error
}

// Calls reports whether the step writes to OCM.
func (s Step) Calls() bool {
	return s.Create || len(s.Changes) > 0 || s.DeleteUpgrade != "" || s.Upgrade != ""
}

// blocked keeps the first problem, unless a later one needs a person and that does not.
func (s *Step) blocked(err error) {
	if err != nil && (s.Problem == nil || condition.AsProblem(err).Stalled && !condition.AsProblem(s.Problem).Stalled) {
		s.Problem = err
	}
}

// Next compares a pool with OCM.
func Next(pool *infrav1.ROSAMachinePool, want Wanted, seen Seen) Step {
	s := Step{Annotations: map[string]string{}, Problem: want.VersionProblem}
	if seen.NodePool == nil {
		if s.Create = s.Problem == nil; s.Create {
			s.rolled(want)
		}
		s.blocked(condition.Waiting("WaitingForNodePool", "OCM has no node pool %s yet", want.NodePool.ID))
		s.Conditions = append(s.Conditions, condition.AsProblem(s.Problem).Condition(PoolReady), upgraded())
		return s
	}

	have := *seen.NodePool
	if change := inPlace(have, want); len(change.Fields) > 0 {
		s.Changes = append(s.Changes, change)
	}
	ready := condition.True(PoolReady, "Ready", "")
	if err := Unsettled(have); err != nil {
		ready = condition.AsProblem(err).Condition(PoolReady)
		s.blocked(err)
	} else if differences := fixed(have, want.NodePool); len(differences) > 0 {
		ready = condition.True(PoolReady, "DiffersFromSpec", "OCM cannot change %s; make a new pool to get the spec's values", strings.Join(differences, ", "))
	}
	s.Conditions = append(s.Conditions, ready, s.planRoll(pool, want, seen))
	if s.Calls() {
		s.blocked(condition.Waiting("WaitingForNodePool", "OCM does not yet show a change to node pool %s", have.ID))
	}
	return s
}

func (s *Step) rolled(want Wanted) {
	s.Annotations[poolplan.RolledAnnotation], s.Annotations[RollingAnnotation] = want.RollHash, ""
}

// Unsettled returns what a node pool waits for, or nil if it has its nodes.
func Unsettled(have ocm.NodePool) error {
	current, size := have.Status.CurrentReplicas, ptr.Deref(have.Replicas, 0)
	if have.Autoscaling != nil {
		size = max(current, have.Autoscaling.Min)
	}
	if current == size && have.Status.Message == "" {
		return nil
	}
	return condition.Waiting("WaitingForNodes", "node pool %s has %d of %d nodes; OCM says: %s", have.ID, current, size, cmp.Or(have.Status.Message, "nothing"))
}

// ProviderIDs returns the list to report, given the pool's instances in EC2. Cluster API deletes
// the Node of an ID that leaves the list, so finding none of the nodes that OCM counts is taken
// for a look in the wrong place.
func ProviderIDs(reported, found []string, have ocm.NodePool) ([]string, error) {
	switch {
	case len(have.AWS.Tags) == 0:
		return reported, nil
	case len(found) == 0 && have.Status.CurrentReplicas > 0:
		return reported, condition.Waiting("InstancesNotFound",
			"OCM counts %d nodes, but EC2 shows no instance with the node pool's tags; check that the ROSAControlPlane's spec.identityRef leads to the cluster's account",
			have.Status.CurrentReplicas)
	case SameSet(reported, found):
		return reported, nil
	}
	return slices.Sorted(slices.Values(found)), nil
}
