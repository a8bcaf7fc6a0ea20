package inspector

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ocm"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/rosa"
	rosaplan "quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

func (s *setting) wantedNodePool() (rosaplan.Wanted, error) {
	pool := s.pool.(*infrav1.ROSAMachinePool)
	unknown := &clusterv1.MachinePool{}
	if made(pool) {
		unknown.Spec.Replicas = &pool.Status.Replicas
	}
	in := rosaplan.Inputs{Pool: pool, MachinePool: cmp.Or(s.machinePool, unknown)}
	if s.controlPlane != nil {
		in.ControlPlane = rosa.Versions(s.controlPlane)
	}
	return rosaplan.Want(in)
}

// nodesOf returns how many nodes a node pool that has this many comes to have.
func nodesOf(want rosaplan.Wanted, now int32) int32 {
	switch bounds := want.NodePool.Autoscaling; {
	case bounds != nil:
		return min(max(now, bounds.Min), bounds.Max)
	case want.External && now > 0:
		return now
	}
	return *want.NodePool.Replicas
}

// running returns a node pool as OCM shows it at rest.
func running(pool ocm.NodePool, version string, nodes int32) rosaplan.Seen {
	pool.Version.RawID, pool.Status.CurrentReplicas = version, nodes
	if pool.Autoscaling == nil {
		pool.Replicas = &nodes
	}
	return rosaplan.Seen{NodePool: &pool}
}

// nodePool plans for a ROSAMachinePool.
func (f *forecast) nodePool(pool *infrav1.ROSAMachinePool) {
	want, err := f.now.wantedNodePool()
	if f.hold(err) {
		return
	}
	f.managedBy(want.ManagedBy)
	if f.was == nil || !made(f.was.pool) {
		if !f.hold(want.VersionProblem) {
			change(f, inspect.Create, nodePoolRef(pool), nil, &want.NodePool, resizing(0, nodesOf(want, 0)))
			f.warn("OCM was not asked; a node pool that it already has under this name is adopted")
		}
		return
	}
	was, err := f.was.wantedNodePool()
	if err != nil {
		f.warn(unknownStart)
		was = want
	}
	size, version := pool.Status.Replicas, was.Version
	if f.was.paused() == nil {
		size = nodesOf(was, size)
	}
	if was.VersionProblem != nil {
		version = ""
	}

	var parts []string
	replacing := rosaplan.Replacing(was.NodePool, want.NodePool).Fields
	for _, c := range rosaplan.Next(pool, want, running(was.NodePool, version, size)).Changes {
		parts = append(parts, c.Fields...)
	}
	replaced := len(replacing) > 0 && slices.Contains(parts, replacing[0])
	// An upgrade comes once all else is done.
	next := nodesOf(want, size)
	last := rosaplan.Next(pool, want, running(want.NodePool, version, next))
	if problem := condition.AsProblem(last.Problem); problem != nil && problem.Stalled {
		f.hold(problem)
	} else if len(replacing) > 0 && !replaced || last.Upgrade == "" && want.Version != "" && want.Version != was.Version {
		f.warn("no node is replaced: they are kept as they are found until the annotation %s changes", plan.RollAnnotation)
	}

	action, kept, notes := inspect.Restart, instances(min(pool.Status.Replicas, next)), []string{}
	if replaced {
		notes = append(notes, "replaces "+kept)
	}
	if last.Upgrade != "" {
		notes = append(notes, "replaces "+kept+" in an upgrade to "+last.Upgrade)
		if version == "" {
			f.warn("the nodes' version is not recorded; there is no upgrade if they run %s already", want.Version)
		}
	} else {
		want.NodePool.Version = was.NodePool.Version
	}
	// What the nodes differ in is then known only to OCM.
	if rolled := pool.Annotations[plan.RolledAnnotation]; len(notes) == 0 && rolled != "" && rolled != want.RollHash && want.VersionProblem == nil &&
		(rosaplan.HoldsBack(pool) || f.was.paused() != nil && rolled != was.RollHash && pool.Annotations[plan.RollAnnotation] == "") {
		notes = append(notes, "replaces "+kept+", with a change that was held back")
	}
	if len(notes) == 0 {
		if action = inspect.Update; len(parts) == 0 {
			return
		}
	}
	change(f, action, nodePoolRef(pool), &was.NodePool, &want.NodePool, append(notes, resizing(size, next), changing(parts))...)
}

// managedBy plans the annotation by which a MachinePool leaves its replicas to ROSA's autoscaler.
func (f *forecast) managedBy(want *string) {
	before := f.now.machinePool
	if before == nil || before.Annotations[clusterv1.ReplicasManagedByAnnotation] == ptr.Deref(want, "") {
		return
	}
	after := before.DeepCopy()
	if delete(after.Annotations, clusterv1.ReplicasManagedByAnnotation); want != nil {
		metav1.SetMetaDataAnnotation(&after.ObjectMeta, clusterv1.ReplicasManagedByAnnotation, *want)
	}
	c, err := f.c.Change(before, after)
	c.Note = "its replicas follow the node pool for as long as that autoscales"
	f.changes, f.err = append(f.changes, c), cmp.Or(f.err, err)
}
