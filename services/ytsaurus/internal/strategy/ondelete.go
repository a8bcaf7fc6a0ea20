package strategy

import (
	appsv1 "k8s.io/api/apps/v1"

	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// awaitDeletion writes the new template so that it reaches only the pods that a person deletes.
func (g Group) awaitDeletion() Move {
	m := g.stay()
	live, _ := g.Live.(*appsv1.StatefulSet)
	if !g.Written && !g.checkOnce(&m) {
		return m
	}
	m.Replicas = g.Replicas
	if !g.Written || live == nil || live.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		m.Template, m.Risky = true, true
		m.Strategy = &appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
		return g.unsettled(g.leftToUser(m))
	}
	set := g.settled()
	if set == nil {
		return g.unsettled(g.leftToUser(m))
	}

	// By the pods' labels: a StatefulSet's currentRevision does not advance under OnDelete.
	var old, down []string
	missing := false
	for _, pod := range g.members(set) {
		missing = missing || !pod.present
		if pod.present && !pod.current {
			old = append(old, pod.name)
		}
		if !pod.ready {
			down = append(down, pod.name)
		}
	}
	switch {
	case len(old) > 0:
		return g.leftToUser(m).waiting("delete these pods, each once the last is ready again: %s", condition.Names(old))
	case missing || g.Replicas-int32(len(down)) < layout.MinReady(g.Spec, g.Replicas):
		return g.leftToUser(m).waiting("not ready yet: %s", condition.Names(down))
	case len(g.Pods) > int(g.Replicas):
		return g.leftToUser(m).waiting("it is being scaled down to %d pods", g.Replicas)
	}
	g.clear(&m, waitingOnDelete, podsUpdated, "every pod has the new template")
	return g.updated(m)
}

func (g Group) leftToUser(m Move) Move {
	g.set(&m, waitingOnDelete, "OnDeleteModeStarted", "a pod gets the new template when you delete it")
	return m
}
