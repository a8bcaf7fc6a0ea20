package plan

import (
	"cmp"
	"fmt"
	"slices"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/services/edge-apps/internal/unbuilt"
	"quintet.dev/services/edge-apps/internal/workload"
	"quintet.dev/shared/condition"
)

// FillStatus sets what the status says of pools and workloads.
func (p Plan) FillStatus(status *v1alpha1.YurtAppDaemonStatus) {
	status.CurrentRevision = p.Target.Revision.Name
	status.CollisionCount = &p.Target.Collisions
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

// Drifted names the pools whose workloads keep a spec that is not ours.
func (p Plan) Drifted() []string { return p.pools(func(s Step) bool { return s.Drifted }) }

// Blocker returns the first reason why the app is not ready, or nil. writeFailed is
// that of carrying the plan out, if there is one.
func (p Plan) Blocker(writeFailed error) error {
	if len(p.Steps) == 0 {
		return condition.Waiting("NoPools", "spec.nodepoolSelector (%s) matches no NodePool; "+
			"it selects on a pool's metadata.labels, not its spec.labels", cmp.Or(p.App.PoolSelector.String(), "{}"))
	}
	failed := func(s Step) bool { return s.Err != nil }
	if i := slices.IndexFunc(p.Steps, failed); i >= 0 {
		return condition.Invalid("RenderFailed", "no workload can be rendered for %s; pool %s: %v",
			condition.Names(p.pools(failed)), p.Steps[i].Pool.Name, p.Steps[i].Err)
	}
	if writeFailed != nil {
		return writeFailed
	}
	if held := p.pools(func(s Step) bool { return s.Held }); len(held) > 0 {
		return condition.Waiting("RolloutHeld", "the old pod template stays in %s; remove the annotation %s from each pool to update it",
			condition.Names(held), unbuilt.HoldAnnotation)
	}
	waiting := p.pools(Step.waits)
	if len(waiting) == 0 {
		return nil
	}
	done := fmt.Sprintf("%d of %s done", len(p.Steps)-len(waiting), Count(len(p.Steps), "pool"))
	if offline := p.pools(func(s Step) bool { return s.waits() && s.Pool.Status.ReadyNodeNum == 0 }); len(offline) > 0 {
		return condition.Waiting("PoolOffline", "%s; no node is ready in %s", done, condition.Names(offline))
	}
	for _, s := range p.Steps {
		if s.waits() && s.Live != nil && s.Live.Progress().Trouble != "" {
			return condition.Waiting("Progressing", "%s; waiting for %s; %s %s reports %s",
				done, condition.Names(waiting), s.Live.Kind().Name, s.Live.GetName(), s.Live.Progress().Trouble)
		}
	}
	return condition.Waiting("Progressing", "%s; waiting for %s", done, condition.Names(waiting))
}

func (s Step) waits() bool {
	return s.Live == nil || s.Restart || s.Rescale || s.Live.GetDeletionTimestamp() != nil || !workload.Done(s.Live)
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
