package strategy

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"quintet.dev/shared/condition"
)

// reasonUpdate is the reason of the conditions of a bulk stop.
const reasonUpdate = "Update"

// stopping reports whether a bulk stop has begun. The write may have outlived its condition.
func (g Group) stopping() bool {
	replicas, _ := g.scale()
	return replicas == 0 || isTrue(g.Group, removingStarted) || isTrue(g.Group, podsRemoved)
}

// stop scales the group to nothing, and is done once no pod is left, not even a terminating one.
func (g Group) stop() Move {
	replicas, observed := g.scale()
	m := Move{Risky: replicas > 0}
	g.set(&m, removingStarted, reasonUpdate, "its replicas are set to 0")
	if given(g.Group) != nil {
		g.set(&m, bulkStarted, bulkStarted, "all its pods are replaced at once")
	}
	switch {
	case replicas == 0 && isTrue(g.Group, podsRemoved):
		return m.done()
	case replicas == 0 && observed && len(g.Pods) == 0:
		g.set(&m, podsRemoved, reasonUpdate, "no pod is left")
		g.clear(&m, scalingDown, podsRemoved, "no pod is left")
		m.Risky = true
		return m.done()
	}
	if given(g.Group) != nil {
		g.set(&m, scalingDown, "RemovingPods", "its pods are stopping")
	}
	// No count or name: each pod that goes would be a write of the status.
	return m.waiting("its pods are stopping")
}

// start brings a stopped group back with the new template.
func (g Group) start() Move {
	replicas, _ := g.scale()
	switch {
	case replicas > 0 && g.Written:
		return g.started(Move{Replicas: g.Replicas}).done()
	case replicas > 0 && isTrue(g.Group, podsRemoved):
		// The spec changed again. All stop once more, so that no two versions run together.
		// That is stored first, or a crash would leave the pods counted as gone.
		m := g.stay()
		m.Conditions, m.Risky = append(m.Conditions, condition.False(g.Title()+podsRemoved, reasonUpdate, "the spec changed again")), true
		return m.waiting("its pods are stopping")
	case !isTrue(g.Group, podsRemoved):
		m := g.stop()
		m.Done = false
		return m.waiting("its pods are stopping")
	}

	m := g.started(Move{Replicas: g.Replicas, Template: true, Risky: g.Replicas > 0 || !g.Written})
	// A partition left by an unfinished roll would start pods from the old template.
	if set, ok := g.Live.(*appsv1.StatefulSet); ok && partitionOf(set) > 0 {
		m.Strategy = partitioned(0, 1)
	}
	if g.Replicas == 0 && g.Written {
		return m.done()
	}
	return m.waiting("its pods are starting")
}

func (g Group) started(m Move) Move {
	if given(g.Group) != nil {
		g.set(&m, scalingUp, "CreatingPods", "its replicas are restored")
	}
	return m
}

// checkOnce reports whether the pre-checks are on record as passed, or are not needed. A
// pass counts only once it is stored: when pods have begun to stop, it cannot be had again.
func (g Group) checkOnce(m *Move) bool {
	if !g.choice().PreChecks || isTrue(g.Group, checksPassed) || !slices.ContainsFunc(g.Pods, serving) {
		return true
	}
	if g.check(m, "all") {
		m.Wait = "its pre-checks have passed"
	}
	return false
}
