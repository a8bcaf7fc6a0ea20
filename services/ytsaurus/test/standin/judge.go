package standin

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

const controllerFlag = "//sys/@disable_bundle_controller"

// judge holds the operator to the invariants of an update. From the status it takes only
// whether an update runs and which cell counts are saved, never which step it claims to be in.
//
// A cluster can fall ill just after any check. So where a rule asks for a check, the judge
// asks whether the cluster gave a good answer, not whether it is well at the time.
type judge struct {
	c         *Cluster
	namespace string
	verdicts  *verdicts

	memory
	// clock orders answers and stops.
	clock int
	// owesRefresh is set while a job has chunk refresh off.
	owesRefresh bool
}

// memory is what a judge has of one Ytsaurus.
type memory struct {
	owner  types.UID
	wishes wishes
	// settled is the last generation on which the operator had nothing to do.
	settled int64
	groups  map[string]group
	pasts   map[identity]*past
	claims  map[types.UID]string
	// saved are the cell counts that Kubernetes holds.
	saved []ytv1.SavedBundle
	// update is nil between updates. updated is set from the end of one until the cluster runs.
	update  *update
	updated bool
}

// update is what is known of the update that runs.
type update struct {
	// partial is set if it had begun before the judge's first look, so that what came earlier is unknown.
	partial bool
	// These are from before it.
	safeMode   bool
	controller yson.Value
	fenced     []string
	// cells are the bundles' counts just before the first was removed, and nil until then.
	cells map[string]int
	// answers has when the cluster last gave a good answer, by what was asked.
	answers map[string]int
	// cold is set from the snapshot until safe mode ends, and imaginary once data nodes may be stopped for their chunks.
	cold, imaginary bool
	// keepsCells is set if the user has asked that tablet nodes restart under their cells.
	keepsCells bool
	// unmigrated has the groups that run a new version on old tables.
	unmigrated map[string]bool
}

// InFirstRun reports whether a cluster has yet to run, in which time nothing is judged.
func InFirstRun(yt *ytv1.Ytsaurus) bool {
	return slices.Contains([]ytv1.ClusterState{"", ytv1.ClusterStateCreated, ytv1.ClusterStateInitializing}, yt.Status.State)
}

// look judges the way from the last instant to this one. The tree has not changed on that way.
func (j *judge) look(now Objects, running map[string][]pod) {
	yt := now.Ytsaurus
	if j.owner != yt.UID {
		j.memory = memory{owner: yt.UID}
	}
	// An update outlives the loss of its status.
	if yt.DeletionTimestamp != nil || InFirstRun(yt) && j.update == nil {
		j.memory = memory{owner: yt.UID}
		return
	}
	j.clock++
	first, state := j.groups == nil, yt.Status.State
	if first {
		j.pasts = map[identity]*past{}
	} else if yt.Generation > j.wishes.latest().generation+1 {
		j.wishes = append(j.wishes, nil)
	}
	if first || j.wishes.latest() == nil || j.wishes.latest().generation != yt.Generation {
		j.wishes = append(j.wishes, wishOf(yt))
	}
	j.saved = savedCounts(now)
	if state == ytv1.ClusterStateUpdating && j.update == nil {
		j.begin(yt, first)
	}

	if j.update != nil && yt.Annotations["quintet.dev/keep-tablet-cells"] == "true" {
		j.update.keepsCells = true
	}

	before := j.groups
	j.groups = groupsOf(now, running, before)
	j.lookAtGroups(before)
	j.lookAtJobs(now)
	j.lookAtClaims(now.Claims)
	if j.update != nil {
		j.lookAtSavedCounts()
	}

	switch state {
	case ytv1.ClusterStateRunning, ytv1.ClusterStateMaintenance:
		j.end()
		j.atRest(yt)
	case ytv1.ClusterStateUpdateFinished, ytv1.ClusterStateUpdateCanceled, ytv1.ClusterStateUpdateBlocked:
		j.end()
	}
	if j.update == nil && reported(yt) == yt.Generation {
		if j.wishes = j.wishes[len(j.wishes)-1:]; state == ytv1.ClusterStateRunning {
			j.settled = yt.Generation
		}
	}
}

// reported returns the last generation that the operator has shown that it knows.
func reported(yt *ytv1.Ytsaurus) int64 {
	generation := yt.Status.ObservedGeneration
	for _, c := range yt.Status.Conditions {
		generation = max(generation, c.ObservedGeneration)
	}
	return generation
}

func (j *judge) begin(yt *ytv1.Ytsaurus, partial bool) {
	// The plan of a generation that needed no update does not excuse this one.
	if oldest := j.wishes[0]; len(j.wishes) > 1 && oldest != nil && oldest.generation == j.settled && reported(yt) > j.settled {
		j.wishes = j.wishes[1:]
	}
	j.update = &update{
		partial: partial, safeMode: j.c.safeMode(), controller: j.c.read(controllerFlag), fenced: j.c.fencedNodes(),
		answers: map[string]int{}, unmigrated: map[string]bool{}, imaginary: partial,
	}
}

func (j *judge) end() {
	u := j.update
	if u == nil {
		return
	}
	if j.c.readOnly() {
		j.breach(7, "the update ended with the masters read-only")
	}
	if !u.partial {
		if now := j.c.safeMode(); now != u.safeMode {
			j.breach(7, "safe mode was %t before the update, and is %t after it", u.safeMode, now)
		}
		if now := j.c.read(controllerFlag); written(now) != written(u.controller) {
			j.breach(7, "%s was %s before the update, and is %s after it", controllerFlag, written(u.controller), written(now))
		}
		for _, address := range j.c.fencedNodes() {
			if !slices.Contains(u.fenced, address) {
				j.breach(7, "the update left %s closed to jobs", address)
			}
		}
	}
	j.eachBundle(func(name string, had, has int) {
		if has != had {
			j.breach(7, "bundle %s had %d cells before the update, and has %d after it", name, had, has)
		}
	})
	for _, p := range j.pasts {
		p.away = false
	}
	j.update, j.updated = nil, true
}

// atRest judges what may take several updates, or a retry after the last.
func (j *judge) atRest(yt *ytv1.Ytsaurus) {
	if !j.updated {
		return
	}
	if j.owesRefresh && j.c.read(chunkRefresh) == off {
		j.breach(11, "the cluster is in state %s with chunk refresh off", yt.Status.State)
	}
	if yt.Status.State != ytv1.ClusterStateRunning {
		return
	}
	if published := ytclient.Child("//sys/clusters", yt.Name); written(j.c.read(published)) != written(j.c.read(connection)) {
		j.breach(12, "after the update, %s differs from %s", published, connection)
	}
	j.updated = false
}

func written(v yson.Value) string {
	if v == nil {
		return "absent"
	}
	return yson.Compact(sorted(v))
}

func (c *Cluster) fencedNodes() []string {
	nodes := c.at("sys", "exec_nodes")
	return slices.DeleteFunc(nodes.names(), func(address string) bool { return !flag(nodes.children[address].attributes, fenced) })
}

// lookAtJobs counts a deleted Job for as long as its pod runs.
func (j *judge) lookAtJobs(now Objects) {
	active := map[types.UID]bool{}
	ofMasters := func(labels map[string]string) bool { return labels[layout.LabelKind] == master+"-init-job" }
	for _, job := range now.Jobs {
		ended := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
		})
		if ofMasters(job.Spec.Template.Labels) && !ended {
			active[job.UID] = true
		}
	}
	for _, p := range now.Pods {
		if owner := metav1.GetControllerOfNoCopy(p); owner != nil && ofMasters(p.Labels) && p.Status.Phase == corev1.PodRunning {
			active[owner.UID] = true
		}
	}
	if len(active) > 1 {
		j.breach(13, "%d jobs of the masters run at once", len(active))
	}
}

// lookAtClaims leaves users free to delete claims between updates.
func (j *judge) lookAtClaims(claims []*corev1.PersistentVolumeClaim) {
	before := j.claims
	j.claims = map[types.UID]string{}
	for _, claim := range claims {
		if claim.DeletionTimestamp == nil {
			j.claims[claim.UID] = claim.Name
		}
	}
	var deleted []string
	for uid, name := range before {
		if _, kept := j.claims[uid]; !kept && j.update != nil {
			deleted = append(deleted, name)
		}
	}
	if slices.Sort(deleted); len(deleted) > 0 {
		j.breach(13, "claims were deleted during an update: %s", strings.Join(deleted, ", "))
	}
}
