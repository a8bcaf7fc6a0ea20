package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/shared/condition"
)

// FillStatus sets what the app's status says of revisions, pools and workloads.
func (p Plan) FillStatus() {
	if p.App.Set != nil {
		p.fillSet(&p.App.Set.Status)
	} else {
		p.fillDaemon(&p.App.Daemon.Status)
	}
}

func (p Plan) fillDaemon(status *v1alpha1.YurtAppDaemonStatus) {
	status.CurrentRevision, status.CollisionCount = p.Revision, &p.Target.Collisions
	status.NodePools, status.WorkloadSummaries = nil, nil
	for _, step := range p.Steps {
		status.NodePools = append(status.NodePools, step.Pool.Name)
		if step.Live == nil {
			continue
		}
		progress := step.Live.Progress()
		status.WorkloadSummaries = append(status.WorkloadSummaries, v1alpha1.WorkloadSummary{
			WorkloadName: step.Live.GetName(), Replicas: progress.Replicas,
			ReadyReplicas: progress.Ready, AvailableCondition: progress.Available,
		})
	}
	slices.SortFunc(status.WorkloadSummaries, func(a, b v1alpha1.WorkloadSummary) int {
		return cmp.Compare(a.WorkloadName, b.WorkloadName)
	})
}

func (p Plan) fillSet(status *v1beta1.YurtAppSetStatus) {
	count := func(match func(Step) bool) int32 { return int32(len(p.pools(match))) }
	status.CurrentRevision, status.CollisionCount = p.Revision, &p.Target.Collisions
	status.TotalWorkloads = count(func(s Step) bool { return s.Live != nil })
	status.ReadyWorkloads = count(Step.ready)
	status.UpdatedWorkloads = count(func(s Step) bool {
		if s.Live == nil || s.Err != nil || s.Pending || s.Updates() {
			return false
		}
		progress := s.Live.Progress()
		return progress.Observed && progress.Updated >= s.Live.Replicas()
	})
}

func (s Step) ready() bool {
	if s.Live == nil {
		return false
	}
	progress := s.Live.Progress()
	return progress.Observed && progress.Ready >= s.Live.Replicas()
}

// Unready names the pools that have no workload with all its replicas ready.
func (p Plan) Unready() []string { return p.pools(func(s Step) bool { return !s.ready() }) }

// Drifted names the pools whose workloads keep a spec that is not ours.
func (p Plan) Drifted() []string { return p.pools(func(s Step) bool { return s.Drifted }) }

// Untolerated names the pools from which a taint keeps a set's pods.
// It needs a plan that recalled nothing.
func (p Plan) Untolerated() []string {
	return p.pools(func(s Step) bool { return len(p.Repelling(s)) > 0 })
}

// Repelling returns the taints that keep a set's pods out of a step's pool.
func (p Plan) Repelling(s Step) []corev1.Taint {
	if p.App.Set == nil || s.rendering.Workload == nil {
		return nil
	}
	return slices.DeleteFunc(untolerated(s.Pool.Spec.Taints, s.rendering.Pod().Spec.Tolerations), func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule
	})
}

// Blocker returns the first reason why the app is not ready, or nil. writeFailed is
// that of carrying the plan out, if there is one.
func (p Plan) Blocker(writeFailed error) error {
	failed := func(s Step) bool { return s.Err != nil }
	switch i := slices.IndexFunc(p.Steps, failed); {
	case p.Invalid != nil:
		return p.Invalid
	case len(p.Steps) == 0:
		return condition.Waiting("NoPools", "%s", p.App.NoPools())
	case i >= 0:
		return condition.Invalid("RenderFailed", "no workload can be rendered for %s; pool %s: %v",
			condition.Names(p.pools(failed)), p.Steps[i].Pool.Name, p.Steps[i].Err)
	case writeFailed != nil:
		return writeFailed
	case p.Rollout.Blocker != nil:
		return p.Rollout.Blocker
	}
	return nil
}

// NoPools says why an app that selects no pool does not.
func (a *App) NoPools() string {
	selector := "spec.nodepoolSelector (" + cmp.Or(a.poolSelector.String(), "{}") + ") matches no NodePool; " +
		"it selects on a pool's metadata.labels, not its spec.labels"
	if a.Set == nil {
		return selector
	}
	named := "no NodePool in spec.pools (" + condition.Names(a.poolNames.UnsortedList()) + ") exists"
	switch hasSelector := a.Set.Spec.NodePoolSelector != nil; {
	case len(a.poolNames) == 0 && hasSelector:
		return selector
	case hasSelector:
		return named + ", and " + selector
	case len(a.poolNames) > 0:
		return named + "; make one, or correct the names"
	}
	return "the set chooses no NodePool; give it spec.pools or spec.nodepoolSelector"
}

func (p Plan) pools(match func(Step) bool) []string {
	var names []string
	for _, step := range p.Steps {
		if match(step) {
			names = append(names, step.Pool.Name)
		}
	}
	return names
}
