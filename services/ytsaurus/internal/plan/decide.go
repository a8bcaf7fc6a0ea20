package plan

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/strategy"
	"quintet.dev/services/ytsaurus/internal/update"
	"quintet.dev/shared/condition"
)

// answerPatience is how long stateless groups wait for health checks that cannot be made. One
// lost call must not send them to a new version ahead of the masters.
const answerPatience = 30 * time.Second

func holdsData(g layout.Group) bool { return slices.Contains(dataKinds, g.Kind) }

// groupsWhere returns the groups whose servers pass a test, in the components' order.
func (p *planner) groupsWhere(test func(*server) bool) []layout.Group {
	var groups []layout.Group
	for _, part := range p.components {
		if s := p.servers[part.Title()]; s != nil && test(s) {
			groups = append(groups, s.Group)
		}
	}
	return groups
}

// summary names groups as the status does: {ms hp dnd-ssd}.
func summary(groups []layout.Group) string {
	if len(groups) == 0 {
		return ""
	}
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.ShortName()
	}
	return "{" + strings.Join(names, " ") + "}"
}

// due reports whether a group needs an update that it could take. Masters that are shut down can write no snapshot.
func (s *server) due() bool {
	return len(s.outdated) > 0 && s.refusal() == nil && (s.Kind.Type != ytv1.ComponentMaster || !s.ShutDown())
}

// decide starts an update if one may start. Otherwise it returns the state to be in, and why.
func (p *planner) decide() (ytv1.ClusterState, error) {
	admitted, _ := strategy.Admit(p.groupsWhere((*server).due))
	state, why := ytv1.ClusterStateUpdateBlocked, condition.Invalid("UpdateBlocked",
		"%s must restart for the spec's changes, which spec.updatePlan does not allow; the pods run on as they were. Allow it there, or revert the changes", p.Blocked)
	if p.cluster.Shutdown() == ytv1.ShutdownEverything && len(p.groupsWhere(func(s *server) bool { return len(s.outdated) > 0 && s.Kind.Type == ytv1.ComponentMaster })) > 0 {
		why = condition.Invalid("UpdateBlocked",
			"%s must restart for the spec's changes, and masters that are shut down can write no snapshot; change spec.clusterMaintenance.shutdown, or revert the changes", p.Blocked)
	}

	admitted, partial := p.wholeCells(admitted)
	if partial != nil {
		why = partial
	}

	if slices.ContainsFunc(admitted, holdsData) && !p.healthy() {
		if !slices.ContainsFunc(p.Calls, func(call Call) bool { return call.Name == updateIsPossible }) {
			var checking Step
			p.health(&checking)
			p.Steps = append(p.Steps, checking)
		}
		answer := condition.Get(p.owner, updateIsPossible)
		if answer == nil || answer.ObservedGeneration != p.cluster.Generation {
			return ytv1.ClusterStatePreparing, condition.Waiting("Preparing", "the cluster's health is being checked before %s restart", summary(admitted))
		}
		held := summary(slices.DeleteFunc(slices.Clone(admitted), func(g layout.Group) bool { return !holdsData(g) }))
		why = condition.Waiting("ClusterUnhealthy", "%s restart only once the cluster is healthy: %s", held, answer.Message)
		if answer.Status != metav1.ConditionFalse {
			state = ytv1.ClusterStatePreparing
			if wait := answer.LastTransitionTime.Add(answerPatience).Sub(p.seen.Now); wait > 0 {
				p.retryAfter(wait)
				return state, why
			}
		}
		// One of these may be the cure.
		admitted, _ = strategy.Admit(p.groupsWhere(func(s *server) bool { return s.due() && !holdsData(s.Group) }))
	}
	if len(admitted) == 0 {
		return state, why
	}
	return ytv1.ClusterStateUpdating, p.begin(admitted)
}

// begin stores, in one write, all that must not change while the update runs.
func (p *planner) begin(groups []layout.Group) error {
	p.Update = ytv1.UpdateStatus{State: update.None, UpdatingComponentsSummary: summary(groups), MasterCellsMaintenance: p.Update.MasterCellsMaintenance}
	for _, g := range groups {
		p.Update.UpdatingComponents = append(p.Update.UpdatingComponents, ytv1.Component{Type: g.Kind.Type, Name: g.Name})
		p.note(strategy.Pin(g))
	}
	for _, pass := range layout.CellPasses {
		if stored := condition.Get(p.owner, pass); stored != nil {
			p.note(*stored)
		}
	}
	r := p.newRun()
	r.fix(r.table().For(r.facts()), reasonForward)
	p.Blocked, p.Risky = r.blocked(), true
	p.event(corev1.EventTypeNormal, "UpdateStarted", "updating %s", p.Update.UpdatingComponentsSummary)
	return r.starting()
}

// mayRestart reports whether a group takes the new spec with no update, since it serves nobody and
// can lose nothing. Otherwise a corrected image might never reach pods that crash. Pods that are
// merely starting do not count in a running cluster, or a repair would get round the plan.
func (p *planner) mayRestart(s *server) bool {
	if !s.behind || s.refusal() != nil || s.live == nil || s.replicas() == 0 || slices.ContainsFunc(s.pods, s.ready) {
		return false
	}
	switch kind := s.Kind.Type; {
	case kind == ytv1.ComponentMaster:
		// The status may have been lost. Only the template proves that these have never held a cluster.
		return p.initializing() && !p.everWorked(s) && s.live.spec.Template.Annotations[component.AnnotationPhase] != ""
	case p.initializing():
		return !p.everWorked(s)
	case kind == ytv1.ComponentDataNode:
		return false
	case kind == ytv1.ComponentTabletNode:
		// Their data is on data nodes, and the health checks cannot pass without them.
		admitted, _ := strategy.Admit([]layout.Group{s.Group})
		return len(admitted) > 0 && len(s.pods) > 0 && !slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool {
			running, _ := s.health(pod)
			return !running && !s.crashing(pod)
		})
	}
	return slices.ContainsFunc(s.pods, s.crashing)
}

func (s *server) ready(pod corev1.Pod) bool {
	_, ready := s.health(pod)
	return ready
}

func (s *server) crashing(pod corev1.Pod) bool {
	pod.Status.Conditions = nil // one that waits for a node may yet get one
	return podTrouble(pod) != ""
}
