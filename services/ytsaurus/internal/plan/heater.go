package plan

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const heaterComplete = "ImageHeaterComplete"

func (p *planner) wantedHeaters(part component.Component) ([]*appsv1.DaemonSet, error) {
	return part.Heaters(p.components, slices.Sorted(maps.Keys(p.seen.DaemonSets)))
}

// heaters keeps the DaemonSets that pull images ahead of need. They follow the spec at
// once, and only a new cluster waits for them.
func (p *planner) heaters(part component.Component, step *Step) verdict {
	wanted, err := p.wantedHeaters(part)
	if err != nil {
		p.stall(invalidSpec(err, 0))
		return blocked("%v", err)
	}
	var cold []string
	spare := maps.Clone(p.seen.DaemonSets)
	for _, set := range wanted {
		live := p.seen.DaemonSets[set.Name]
		delete(spare, set.Name)
		step.Apply = append(step.Apply, apply.Object{Object: carry(set, live)})
		p.Risky = p.Risky || live == nil
		if !heated(set, live) {
			cold = append(cold, set.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spare)) {
		p.discard(step, spare[name])
	}

	if len(cold) == 0 {
		const message = "every node has pulled its images"
		step.Conditions = append(step.Conditions, condition.True(heaterComplete, "Sync", message))
		return verdict{status: statusReady, message: message}
	}
	v := pending("%d of %d DaemonSets are ready; images are being pulled by %s", len(wanted)-len(cold), len(wanted), condition.Names(cold))
	step.Conditions = append(step.Conditions, condition.False(heaterComplete, "Sync", "%s", v.message))
	if !p.initializing() {
		v.status = statusReady
	}
	return v
}

func heated(wanted, live *appsv1.DaemonSet) bool {
	if live == nil || live.Annotations[component.AnnotationInstanceHash] != wanted.Annotations[component.AnnotationInstanceHash] {
		return false
	}
	status := live.Status
	return status.ObservedGeneration >= live.Generation &&
		status.UpdatedNumberScheduled >= status.DesiredNumberScheduled && status.NumberAvailable >= status.DesiredNumberScheduled
}
