package strategy

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/condition"
)

// Group is a group in an update, as it was seen. Its update conditions are in its cluster's status.
type Group struct {
	layout.Group
	// Live is its StatefulSet or Deployment, or nil.
	Live client.Object
	// Written is set if Live has the template that the update leads to.
	Written bool
	// Replicas is how many pods it is to end with.
	Replicas int32
	Pods     []corev1.Pod
	Health   func(corev1.Pod) (running, ready bool)
	// Ask has a call made, and tells how it stands. It is nil where there is no cluster to ask.
	Ask func(Call) Answer
}

// Move is one pass's work for a group.
type Move struct {
	Replicas int32
	// Template has the new config and template written. Otherwise both stay.
	Template bool
	// Strategy replaces the StatefulSet's, unless it is nil.
	Strategy *appsv1.StatefulSetUpdateStrategy
	// Conditions go in updateStatus.conditions, once the rest is written.
	Conditions []metav1.Condition
	// Wait says what the group waits for, unless it is Done with the state.
	Wait string
	Done bool
	// Risky is set if the move could do harm when made on a stale observation.
	Risky bool
}

// Remove plans state WaitingForPodsRemoval, and returns a move for each group.
//
// Checks ask the cluster, and what is stopped in bulk stays down for the rest of the state.
// So nothing stops while a check is still to come: it could never pass.
//
// In a cold update the masters are read-only or down. No node could be drained or could
// register, so the groups that are not stopped keep their pods until [Create].
func Remove(groups []Group, cold bool) []Move {
	moves := make([]Move, len(groups))
	var bulk []int
	var checking, rolling string
	for i, g := range groups {
		switch choice := g.choice(); {
		case choice.Mode == Bulk:
			bulk = append(bulk, i)
		case cold:
			moves[i] = g.stay().done()
		default:
			moves[i] = g.replace(choice)
			if isTrue(g.Group, podsUpdated) {
				continue
			}
			if choice.Mode == Rolling {
				rolling = cmp.Or(rolling, "the roll of "+g.Title())
			}
			if choice.PreChecks && (choice.Mode == Rolling || !g.Written && !isTrue(g.Group, checksPassed)) || len(g.fenced()) > 0 {
				checking = cmp.Or(checking, "the pre-checks of "+g.Title())
			}
		}
	}

	// A long roll would leave these answers stale, so they are asked for after it.
	earlier := checking
	for _, i := range bulk {
		g := groups[i]
		if moves[i] = g.stay(); earlier == "" && !g.stopping() && !g.checkOnce(&moves[i]) {
			checking = cmp.Or(checking, "the pre-checks of "+g.Title())
		}
	}
	for _, i := range bulk {
		g, awaited := groups[i], checking
		if g.Kind.Type == ytv1.ComponentHTTPProxy && cmp.Or(g.Name, layout.DefaultGroup) == layout.DefaultGroup {
			awaited = cmp.Or(awaited, rolling)
		}
		if awaited == "" || g.stopping() {
			moves[i] = g.stop()
		} else if moves[i].Wait == "" {
			moves[i].Wait = "its pods stop after " + awaited
		}
	}
	return moves
}

// Create plans a group's part in state WaitingForMasterReady or WaitingForPodsCreation.
// Whether pods that it starts in bulk come to work is for the caller to judge.
func Create(g Group) Move {
	if choice := g.choice(); choice.Mode != Bulk {
		return g.replace(choice)
	}
	return g.start()
}

func (g Group) choice() Choice {
	choice := Pinned(g.Group)
	// An update that another operator began has no pin, and its plan may have changed since.
	if isTrue(g.Group, removingStarted) {
		choice.Mode = Bulk
	}
	choice.PreChecks = choice.PreChecks && g.Ask != nil
	return choice
}

func (g Group) replace(choice Choice) Move {
	switch {
	case isTrue(g.Group, podsUpdated):
		// A person may have set that to skip the rest. Our fences must go all the same.
		m := g.stay()
		if g.unfence(&m, func(int32) bool { return true }) {
			return m.done()
		}
		return m
	case choice.Mode == Rolling:
		return g.roll(choice.PreChecks)
	}
	return g.awaitDeletion()
}

// stay is the move that changes nothing.
func (g Group) stay() Move {
	if g.Live == nil {
		return Move{Replicas: g.Replicas}
	}
	replicas, _ := g.scale()
	return Move{Replicas: replicas}
}

// scale returns the live workload's size, and whether its controller has seen its latest spec.
func (g Group) scale() (replicas int32, observed bool) {
	switch live := g.Live.(type) {
	case *appsv1.StatefulSet:
		return ptr.Deref(live.Spec.Replicas, 1), live.Status.ObservedGeneration >= live.Generation
	case *appsv1.Deployment:
		return ptr.Deref(live.Spec.Replicas, 1), live.Status.ObservedGeneration >= live.Generation
	}
	return 0, true
}

func (m Move) done() Move {
	m.Done, m.Wait = true, ""
	return m
}

func (m Move) waiting(format string, args ...any) Move {
	m.Wait = fmt.Sprintf(format, args...)
	return m
}

func (g Group) set(m *Move, suffix, reason, format string, args ...any) {
	m.Conditions = append(m.Conditions, condition.True(g.Title()+suffix, reason, format, args...))
}

// clear turns a condition false if it is true.
func (g Group) clear(m *Move, suffix, reason, message string) {
	if isTrue(g.Group, suffix) {
		m.Conditions = append(m.Conditions, condition.False(g.Title()+suffix, reason, "%s", message))
	}
}

// member is one place in a StatefulSet.
type member struct {
	name string
	// present is false for a pod that is terminating, too.
	present, current, ready, serving bool
}

// members returns the places that the group is to have, by ordinal.
func (g Group) members(set *appsv1.StatefulSet) []member {
	pods := make(map[string]*corev1.Pod, len(g.Pods))
	for i := range g.Pods {
		pods[g.Pods[i].Name] = &g.Pods[i]
	}
	members := make([]member, g.Replicas)
	for i := range members {
		m := member{name: g.podName(int32(i))}
		if pod := pods[m.name]; pod != nil && pod.DeletionTimestamp == nil {
			_, m.ready = g.Health(*pod)
			m.present, m.serving = true, serving(*pod)
			m.current = pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
		}
		members[i] = m
	}
	return members
}

func (g Group) podName(ordinal int32) string { return fmt.Sprintf("%s-%d", g.StatefulSet(), ordinal) }

// serving is true even of a pod that is not ready: it may still hold jobs or chunks.
func serving(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == component.ServerContainer && c.State.Running != nil
	})
}

// settled returns the StatefulSet once its status speaks of the new template and size, else nil.
func (g Group) settled() *appsv1.StatefulSet {
	set, _ := g.Live.(*appsv1.StatefulSet)
	if replicas, observed := g.scale(); set == nil || !observed || replicas != g.Replicas || set.Status.UpdateRevision == "" {
		return nil
	}
	return set
}

func (g Group) unsettled(m Move) Move {
	return m.waiting("Kubernetes has yet to see the change to StatefulSet %s", g.StatefulSet())
}

func (g Group) updated(m Move) Move {
	g.set(&m, podsUpdated, podsUpdated, "every pod has the new template")
	m.Risky = true
	return m.done()
}
