package convert

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
)

// placement is v1beta1's way to say what a topology says, and more.
type placement struct {
	NodePoolSelector *metav1.LabelSelector   `json:"nodepoolSelector,omitempty"`
	Pools            []string                `json:"pools,omitempty"`
	Tweaks           []v1beta1.WorkloadTweak `json:"workloadTweaks,omitempty"`
}

// replicas sees only tweaks that name the pool: conversion cannot read pools' labels.
func (p placement) replicas(pool string, fallback int32) int32 {
	for _, tweak := range slices.Backward(p.Tweaks) {
		if tweak.Tweaks.Replicas != nil && slices.Contains(tweak.Pools, pool) {
			return *tweak.Tweaks.Replicas
		}
	}
	return fallback
}

// liftTopology returns the placement that a topology asks for. Of the one from
// which the topology was made, it keeps all that no edit since contradicts.
func liftTopology(topology v1alpha1.Topology, before *placement, fallback int32) placement {
	var plain placement
	for _, entry := range topology.Pools {
		names := poolsOf(entry)
		plain.Pools = append(plain.Pools, names...)
		plain.Tweaks = append(plain.Tweaks, replicasTweak(names, entry.Replicas))
	}
	plain.Pools = unique(plain.Pools)
	if before == nil {
		return plain
	}

	merged := *before
	if !slices.Equal(unique(before.Pools), plain.Pools) {
		merged.Pools = plain.Pools
	}
	// Without this, each edit through v1alpha1 would leave a dead tweak behind.
	merged.Tweaks = slices.DeleteFunc(slices.Clone(before.Tweaks), func(tweak v1beta1.WorkloadTweak) bool {
		if len(tweak.Pools) != 1 || tweak.NodePoolSelector != nil || len(tweak.Tweaks.ContainerImages)+len(tweak.Tweaks.Patches) > 0 {
			return false
		}
		pool := tweak.Pools[0]
		if !slices.Contains(plain.Pools, pool) {
			return slices.Contains(before.Pools, pool)
		}
		return before.replicas(pool, fallback) != plain.replicas(pool, fallback)
	})
	for _, pool := range plain.Pools {
		if want := plain.replicas(pool, fallback); merged.replicas(pool, fallback) != want || !slices.Contains(before.Pools, pool) {
			merged.Tweaks = append(merged.Tweaks, replicasTweak([]string{pool}, want))
		}
	}
	return merged
}

// lowerPlacement returns the topology for a placement: the one from which it was
// made while they agree, else an entry per pool with that pool's extras.
func lowerPlacement(p placement, before *v1alpha1.Topology, fallback int32) v1alpha1.Topology {
	pools := unique(p.Pools)
	var extras []v1alpha1.TopologyPool
	if before != nil {
		extras = before.Pools
		was := liftTopology(*before, nil, fallback)
		rescaled := func(pool string) bool { return was.replicas(pool, fallback) != p.replicas(pool, fallback) }
		if slices.Equal(was.Pools, pools) && !slices.ContainsFunc(pools, rescaled) {
			return *before
		}
	}
	var topology v1alpha1.Topology
	for _, pool := range pools {
		var entry v1alpha1.TopologyPool
		for _, extra := range extras {
			if slices.Contains(poolsOf(extra), pool) {
				entry = *extra.DeepCopy()
			}
		}
		entry.Name, entry.Replicas = pool, p.replicas(pool, fallback)
		term := &entry.NodeSelectorTerm
		term.MatchExpressions = slices.Insert(slices.DeleteFunc(term.MatchExpressions, namesPools), 0,
			corev1.NodeSelectorRequirement{Key: v1beta1.NodePoolLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{pool}})
		topology.Pools = append(topology.Pools, entry)
	}
	return topology
}

func namesPools(r corev1.NodeSelectorRequirement) bool {
	return r.Key == v1beta1.NodePoolLabel && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 0
}

func poolsOf(entry v1alpha1.TopologyPool) []string {
	if i := slices.IndexFunc(entry.NodeSelectorTerm.MatchExpressions, namesPools); i >= 0 {
		return entry.NodeSelectorTerm.MatchExpressions[i].Values
	}
	return []string{entry.Name}
}

func replicasTweak(pools []string, replicas int32) v1beta1.WorkloadTweak {
	return v1beta1.WorkloadTweak{Pools: pools, Tweaks: v1beta1.Tweaks{Replicas: &replicas}}
}

// unique keeps the first of each name, in order.
func unique(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
