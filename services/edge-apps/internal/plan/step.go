package plan

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/unbuilt"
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
	// Claim makes us the owner of Live and of every field of its spec, changing no
	// value there. An apply can then remove what another writer put there.
	Claim Action = "Claim"
	// Adopt makes us the owner of Live, whose fields we already own.
	Adopt Action = "Adopt"
	// Patch changes Live, which has drifted, into Want, which is an edited copy of it.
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
	// Restart is set if the pod template is to change, and Rescale if spec.replicas is.
	Restart, Rescale bool
	// Drifted is set if Live keeps a spec that is not ours.
	Drifted bool
	// Held is set if Live keeps an old pod template because its pool asks so.
	Held bool
	// Err says why the pool's workload cannot be rendered.
	Err error
}

func freshStamp(pool *v1beta1.NodePool, revisionName string) stamp {
	return stamp{Revision: &revisionName, Tolerations: tolerationsFor(pool.Spec.Taints)}
}

// update plans for a pool that has a workload.
func (a *App) update(step Step, r rendering, revisionName string) Step {
	live := step.Live
	r.SetName(live.GetName())
	r.SetSelector(live.Selector())
	step.Rescale = rescales(live, r)

	s := r.stampOf(live)
	kept := r.stamped(s)
	kept.SetReplicas(live.Replicas())
	recorded, ours := recordedHash(live), applied(live)
	// Whoever reconciled the app before had finished with this spec, so a difference
	// is that controller's doing and not a change that the user is waiting for.
	caughtUp := a.Generation > 0 && a.Status.ObservedGeneration == a.Generation
	changed := recorded != "" && recorded != r.hash
	if !ours && !changed && (recorded != "" || caughtUp) && !workload.SameSpec(live, kept.Workload) && !a.resyncs(live) {
		return a.drift(step, r)
	}
	// Once the pod template is known to be ours, what others have added to it is no change.
	if !ours || recorded == "" {
		changed = changed || !equality.Semantic.DeepEqual(live.Pod(), kept.Pod())
	}

	switch {
	case changed && unbuilt.Held(step.Pool):
		return Step{Pool: step.Pool, Action: Leave, Live: live, Held: true}
	case changed:
		s, step.Restart = freshStamp(step.Pool, revisionName), true
	case len(untolerated(step.Pool.Spec.Taints, kept.Pod().Spec.Tolerations)) > 0:
		s.Tolerations, step.Restart = tolerationsFor(step.Pool.Spec.Taints), true
	}
	step.Want = r.stamped(s)
	switch {
	case !ours:
		step.Action = Claim
	case metav1.GetControllerOf(live) == nil:
		step.Action = Adopt
	default:
		step.Action = Apply
	}
	return step
}

// drift leaves the live spec as it is, but for replicas and the taint rule.
func (a *App) drift(step Step, r rendering) Step {
	w := workload.Clone(step.Live)
	meta := w.Meta()
	meta.Labels = labels.Merge(meta.Labels, r.GetLabels())
	meta.Annotations = labels.Merge(meta.Annotations, r.GetAnnotations())
	meta.Annotations[DriftedAnnotation] = "true"
	if value := a.Annotations[ResyncAnnotation]; value != "" {
		meta.Annotations[ResyncAnnotation] = value
	}
	r.record(meta)
	if metav1.GetControllerOf(w) == nil {
		meta.OwnerReferences = append(meta.OwnerReferences, a.owner()...)
	}
	if step.Rescale {
		w.SetReplicas(r.Replicas())
	}
	pod := &w.Pod().Spec
	if missing := untolerated(step.Pool.Spec.Taints, pod.Tolerations); len(missing) > 0 {
		pod.Tolerations, step.Restart = append(pod.Tolerations, tolerationsFor(missing)...), true
	}

	step.Action, step.Want, step.Drifted = Patch, workload.Template{Workload: w}, true
	if equality.Semantic.DeepEqual(w.Object(), step.Live.Object()) {
		step.Action = Leave
	}
	return step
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

// applied reports whether we have ever made or claimed the workload's spec.
func applied(live workload.Workload) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
}
