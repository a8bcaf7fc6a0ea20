package plan

import (
	"crypto/sha256"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/workload"
)

// FieldManager is the name that the service writes under.
const FieldManager = "quintet-edge-apps"

// Action is what a pass does for one pool.
type Action string

// The actions.
const (
	// Create makes Want.
	Create Action = "Create"
	// Apply keeps Live as Want says. It writes only if they differ.
	Apply Action = "Apply"
	// Hold gives Live, which is pending, the metadata, replicas and tolerations of Want.
	// The rest of its spec stays.
	Hold Action = "Hold"
	// Claim makes us the owner of Live and of every field of its spec, changing no
	// value there. An apply can then remove what another writer put there.
	Claim Action = "Claim"
	// Adopt makes us the owner of Live, whose fields we already own.
	Adopt Action = "Adopt"
	// Patch changes Live, whose spec is not ours, into Want, which is an edited copy of it.
	Patch Action = "Patch"
	// Leave does nothing.
	Leave Action = "Leave"
)

// Step is the plan for one selected pool.
type Step struct {
	Pool   *v1beta1.NodePool
	Action Action
	// Live is nil if the pool has no workload.
	Live workload.Workload
	Want workload.Template
	// Restart is set if the pod template is to change now, and Rescale if spec.replicas is.
	Restart, Rescale bool
	// Starts is set if it is the pool's turn in the rollout, which a new toleration does not wait for.
	Starts bool
	// Pending is set if Live's pod template is not the wanted one, whether or not its turn has come.
	Pending bool
	// Drifted is set if Live keeps a spec that is not ours.
	Drifted bool
	// Err says why the pool's workload cannot be rendered.
	Err error

	// name is for a new workload.
	name string
	// basis names all that the step was made from.
	basis string
	// rendering is unset if the step was recalled.
	rendering rendering
	// stamp is Live's, and tainted is set if its pods lack a toleration.
	stamp   stamp
	tainted bool
}

// Name is that of the pool's workload, which may be yet to be made.
func (s Step) Name() string {
	if s.Live != nil {
		return s.Live.GetName()
	}
	return s.name
}

// Settled is what is known of a pool whose step needed no write.
type Settled struct {
	basis            string
	pending, drifted bool
}

// Settled returns what a later plan may recall, if carrying the step out wrote nothing.
func (s Step) Settled() (Settled, bool) {
	quiet := s.basis != "" && s.Err == nil && !s.Restart && !s.Rescale && (s.Action == Leave || s.Action == Apply)
	return Settled{s.basis, s.Pending, s.Drifted}, quiet
}

// recall saves rendering a pool for which nothing has changed: during a rollout to a
// thousand, each pass is about a few.
func (s *Step) recall(basis string, settled Settled) bool {
	if s.Live == nil {
		return false
	}
	s.basis = basis + "/" + s.Pool.ResourceVersion + "/" + apartFromStatus(s.Live)
	if settled.basis != s.basis {
		return false
	}
	s.Pending, s.Drifted = settled.pending, settled.drifted
	return true
}

// apartFromStatus stands for a workload's metadata and, by its generation, its spec. Its status
// changes with every pod that starts, and no rendering depends on that.
func apartFromStatus(live workload.Workload) string {
	meta := *live.Meta()
	meta.ResourceVersion = ""
	meta.ManagedFields = slices.DeleteFunc(slices.Clone(meta.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" })
	encoded, _ := meta.Marshal() // API types always encode
	sum := sha256.Sum256(encoded)
	return string(sum[:16])
}

// Updates reports whether the step carries a change of the app or the pool to a workload.
func (s Step) Updates() bool {
	return s.Live != nil && (s.Action == Apply || s.Action == Hold || s.Action == Patch) &&
		(s.Restart || s.Rescale || s.Want.GetLabels()[v1beta1.RevisionLabel] != s.Live.GetLabels()[v1beta1.RevisionLabel])
}

// assess renders the pool's workload, and compares the live one with it.
func (p *Plan) assess(step *Step) {
	a, live := p.App, step.Live
	step.rendering, step.Err = a.render(p.wanted, step.Pool, p.Overrider)
	if step.Err != nil || live == nil || live.GetDeletionTimestamp() != nil {
		return
	}
	r := step.rendering
	r.SetName(live.GetName())
	r.SetSelector(live.Selector())
	step.Rescale, step.stamp = rescales(live, r), a.stampOf(live, r)

	recorded, ours := recordedHash(live), applied(live)
	step.Pending = recorded != "" && recorded != r.hash
	// Once the pod template is known to be ours, what others have added to it is no change.
	if !step.Pending && (!ours || recorded == "") {
		kept := r.stamped(step.stamp)
		kept.SetReplicas(live.Replicas())
		// If whoever reconciled the app before had finished with this spec, a difference
		// is that controller's doing and not a change that the user is waiting for.
		finished := recorded != "" || a.caughtUp && firstSight(live)
		step.Drifted = !ours && finished && !workload.SameSpec(live, kept.Workload) && !a.resyncs(live)
		step.Pending = !step.Drifted && !equality.Semantic.DeepEqual(live.Pod(), kept.Pod())
	}
	tolerations := live.Pod().Spec.Tolerations
	if !step.Pending && !step.Drifted {
		tolerations = slices.Concat(r.Pod().Spec.Tolerations, step.stamp.Tolerations)
	}
	step.tainted = len(untolerated(r.taints, tolerations)) > 0
}

// member returns the step as a rollout sees it.
func (s Step) member() rollout.Pool {
	member := rollout.Observe(s.Pool, s.Live)
	member.Pending, member.Changing = s.Pending, s.Rescale || s.tainted
	if s.Err != nil {
		member.Pending, member.Refused = s.Live != nil, s.Err.Error()
	}
	return member
}

// finish picks the action, once the rollout has said whether it is the pool's turn.
func (p *Plan) finish(step *Step, turn rollout.Step) {
	live := step.Live
	step.Action, step.Restart, step.Starts = Leave, false, turn.Start
	switch {
	case step.Err != nil, live != nil && live.GetDeletionTimestamp() != nil:
		return
	case live == nil:
		r := p.newcomer(*step, turn.Revision)
		step.Action, step.Want = Create, r.stamped(r.fresh())
		step.Want.SetName(step.name)
		return
	case step.rendering.Workload == nil:
		if !turn.Start && turn.Stamp == live.GetAnnotations()[rollout.StampAnnotation] {
			return
		}
		p.assess(step)
	}

	step.Restart = turn.Start || step.tainted
	if step.Drifted || step.Pending && !turn.Start {
		p.keepPods(step, turn.Stamp)
		return
	}
	r, s := step.rendering, step.stamp
	if turn.Start {
		s = r.fresh()
	} else if step.tainted {
		s.Tolerations = tolerationsFor(r.taints)
	}
	step.Want = r.stamped(s)
	setOrDelete(step.Want.Meta(), rollout.StampAnnotation, turn.Stamp)
	switch {
	case !applied(live):
		step.Action = Claim
	case metav1.GetControllerOfNoCopy(live) == nil:
		step.Action = Adopt
	default:
		step.Action = Apply
	}
}

// newcomer returns a new pool's workload with the pods of the named revision. Like a pending
// pool's, its metadata and replicas are the target's.
func (p *Plan) newcomer(step Step, revisionName string) rendering {
	target := step.rendering
	v, ok := p.history.version(revisionName)
	if !ok || revisionName == p.Revision {
		return target
	}
	older, err := p.App.render(v, step.Pool, p.Overrider)
	if err != nil || older.hash == target.hash {
		return target
	}
	*older.Meta() = *target.Meta()
	older.SetReplicas(target.Replicas())
	return older
}

func setOrDelete(meta *metav1.ObjectMeta, annotation, value string) {
	if value == "" {
		delete(meta.Annotations, annotation)
	} else {
		metav1.SetMetaDataAnnotation(meta, annotation, value)
	}
}

func (a *App) resyncs(live workload.Workload) bool {
	value := a.Annotations[ResyncAnnotation]
	return value != "" && metav1.HasAnnotation(*live.Meta(), DriftedAnnotation) && live.GetAnnotations()[ResyncAnnotation] != value
}

// rescales is false at first sight: an autoscaler may have set what is there.
func rescales(live workload.Workload, r rendering) bool {
	recorded, ok := live.GetAnnotations()[ReplicasAnnotation]
	return ok && recorded != strconv.Itoa(int(r.Replicas()))
}

// firstSight reports whether we have never written to the workload.
func firstSight(live workload.Workload) bool {
	return !metav1.HasAnnotation(*live.Meta(), RenderedAnnotation) && !applied(live)
}

// applied reports whether we have ever made or claimed the workload's spec.
func applied(live workload.Workload) bool {
	return slices.ContainsFunc(live.GetManagedFields(), isOurApply)
}

func isOurApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}
