package strategy

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// budgetOf is how many of a group's pods a roll may have down at once.
func budgetOf(g layout.Group, replicas int32) int32 {
	return max(1, replicas-layout.MinReady(g.Spec, replicas))
}

func partitioned(partition, maxUnavailable int32) *appsv1.StatefulSetUpdateStrategy {
	return &appsv1.StatefulSetUpdateStrategy{
		Type:          appsv1.RollingUpdateStatefulSetStrategyType,
		RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition, MaxUnavailable: new(intstr.FromInt32(maxUnavailable))},
	}
}

func partitionOf(set *appsv1.StatefulSet) int32 {
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return ptr.Deref(rolling.Partition, 0)
	}
	return 0
}

// roll lowers the StatefulSet's partition, which has Kubernetes replace the pods at or above
// it. The partition is the only record of progress, and is written together with the template.
func (g Group) roll(preChecks bool) Move {
	m, budget := Move{Replicas: g.Replicas}, budgetOf(g.Group, g.Replicas)
	live, _ := g.Live.(*appsv1.StatefulSet)
	if !g.Written || live == nil || live.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		partition := g.Replicas
		if replicas, _ := g.scale(); replicas == 0 && len(g.Pods) == 0 {
			partition = 0 // a stopped group would otherwise come back on the old template first
		}
		m.Template, m.Strategy, m.Risky = true, partitioned(partition, budget), true
		return g.unsettled(m)
	}
	set := g.settled()
	if set == nil {
		return g.unsettled(m)
	}
	pods, partition := g.members(set), min(partitionOf(set), g.Replicas)
	back := func(i int32) bool { return i >= g.Replicas || pods[i].current && pods[i].ready }
	if !g.unfence(&m, back) {
		return m
	}

	// A pod that was let go counts as down even while it still runs.
	var down []string
	leaving := ""
	for i, pod := range pods {
		letGo := int32(i) >= partition && pod.present && !pod.current
		if letGo {
			leaving = pod.name
		}
		if letGo || !pod.ready {
			down = append(down, pod.name)
		}
	}
	spent := int32(len(down))

	// After a revert, some pods have the template already.
	next := partition - 1
	for next >= 0 && pods[next].current {
		next--
	}
	// Replacing a pod that is down costs nothing, and is how a corrected spec reaches one that crashes.
	if next >= 0 && pods[next].ready && spent >= budget {
		g.set(&m, budgetExhausted, "BudgetExhausted", "%d of %d pods are down, and the budget is %d", spent, g.Replicas, budget)
		return m.waiting("the roll waits for %s", condition.Names(down))
	}
	g.clear(&m, budgetExhausted, "BudgetAvailable", "the budget holds no pod back")

	switch {
	case next < 0 && partitionOf(set) > 0:
		m.Strategy, m.Risky = partitioned(0, budget), true
		return g.unsettled(m)
	case next < 0:
		return g.finishRoll(m, pods, down)
	case preChecks && pods[next].serving && leaving != "":
		// An answer given now would say nothing of the cluster without that pod.
		return m.waiting("the roll waits for %s", condition.Names(down))
	case preChecks && pods[next].serving && !g.checkPod(&m, next, set.Status.UpdateRevision):
		return m
	}
	// Where Kubernetes honours maxUnavailable, it replaces no pod once that many are down, not even one of them.
	m.Strategy, m.Risky = partitioned(next, max(budget, spent+1)), true
	return m.waiting("the roll waits for %s", pods[next].name)
}

func (g Group) finishRoll(m Move, pods []member, down []string) Move {
	if slices.ContainsFunc(pods, func(pod member) bool { return !pod.current }) ||
		g.Replicas-int32(len(down)) < layout.MinReady(g.Spec, g.Replicas) {
		return m.waiting("the roll waits for %s", condition.Names(down))
	}
	// The group may do without a pod that is not ready, but its node must not stay fenced.
	if !g.unfence(&m, func(int32) bool { return true }) {
		return m
	}
	return g.updated(m)
}
