package plan

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/condition"
)

// A component's status, which is the reason of its condition.
const (
	statusReady      = "Ready"
	statusNeedUpdate = "NeedUpdate"
	statusPending    = "Pending"
	statusBlocked    = "Blocked"
	statusStarted    = "Started"
	statusUpdating   = "Updating"
)

// verdict is how a component stands.
type verdict struct {
	status, message string
	// cause is the title of the component that it waits for.
	cause string
	// routine is set for a wait that passes by itself at once. An update does not write its status for it.
	routine bool
}

func (v verdict) asRoutine() verdict {
	v.routine = true
	return v
}

var underWay = pending("it is under way").asRoutine()

func pending(format string, args ...any) verdict {
	return verdict{status: statusPending, message: fmt.Sprintf(format, args...)}
}

func blocked(format string, args ...any) verdict {
	return verdict{status: statusBlocked, message: fmt.Sprintf(format, args...)}
}

var done = verdict{status: statusReady, message: "its work is done"}

// works reports whether others may depend on the component.
func (v verdict) works() bool { return v.status == statusReady || v.status == statusNeedUpdate }

func readyCondition(title string) string { return title + "Ready" }

func (v verdict) condition(title string) metav1.Condition {
	if v.status == statusReady {
		return condition.True(readyCondition(title), v.status, "%s", v.message)
	}
	return condition.False(readyCondition(title), v.status, "%s", v.message)
}

// serversWhere names the servers that pass a test, in the components' order.
func (p *planner) serversWhere(test func(*server) bool, name func(*server) string) []string {
	var names []string
	for _, part := range p.components {
		if s := p.servers[part.Title()]; s != nil && test(s) {
			names = append(names, name(s))
		}
	}
	return names
}

// conclude sums the components, and the operator's own upkeep, up into the cluster's state.
func (p *planner) conclude(upkeep verdict) {
	var waiting error
	// An update may be the cure for a group that does not work, but any other's trouble comes first.
	updatable := !p.initializing() && p.ledgerObject() == nil
	for _, part := range p.components {
		title := part.Title()
		s := p.servers[title]
		// One that only waits for another is not the blocker.
		if v := p.verdicts[title]; !v.works() && v.cause == "" {
			waiting = cmp.Or(waiting, condition.Waiting(string(part.Kind.Type)+"NotReady", "%s: %s", title, v.message))
			updatable = updatable && s != nil && s.live != nil && s.due()
		}
		if s != nil {
			p.stall(s.refusal())
		}
	}
	p.Blocked = summary(p.groupsWhere(func(s *server) bool { return len(s.outdated) > 0 }))

	switch was := p.cluster.Status.State; {
	case waiting != nil && p.initializing():
		p.State = ytv1.ClusterStateInitializing
	case waiting == nil && (p.initializing() || was == ytv1.ClusterStateReconfiguration):
		p.State, waiting = ytv1.ClusterStatePreparing, condition.Waiting("Preparing", "every component works")
	case updatable && p.Blocked != "":
		state, why := p.decide()
		if waiting == nil || state == ytv1.ClusterStateUpdating {
			p.State, waiting = state, why
		} else {
			p.State = ytv1.ClusterStateReconfiguration
			waiting = condition.Waiting(condition.AsProblem(waiting).Reason, "%v. %v", waiting, why)
		}
	case waiting != nil:
		p.State = ytv1.ClusterStateReconfiguration
	case !updatable:
		p.State, waiting = ytv1.ClusterStatePreparing, condition.Waiting("Preparing", "an earlier update is being cleared away")
	case !upkeep.works():
		p.State, waiting = ytv1.ClusterStatePreparing, condition.Waiting("Preparing", "%s", upkeep.message)
	case p.cluster.Shutdown() != "":
		p.State = ytv1.ClusterStateMaintenance
	default:
		p.State = ytv1.ClusterStateRunning
	}
	p.stall(waiting)
	p.report()
	p.Conditions = append(p.Conditions, p.templates())
}

// report sets the conditions that every pass has.
func (p *planner) report() {
	p.reportShutdown()
	serving := condition.False
	if p.State == ytv1.ClusterStateRunning || p.State == ytv1.ClusterStateUpdateBlocked && p.cluster.Shutdown() == "" {
		serving = condition.True
	}
	p.Conditions = append(p.Conditions,
		condition.True("OperatorVersion", "Observed", validate.CompatibleVersion),
		serving("ReadyToWork", string(p.State), "the cluster is in state %s", p.State),
	)
}

// templates reports pod templates that are not the spec's, and that we leave so.
func (p *planner) templates() metav1.Condition {
	const conditionType, why = "PodTemplatesIntact", "it is left so, since rewriting it restarts pods"
	name := func(s *server) string { return s.applied.Name }
	if edited := p.serversWhere(func(s *server) bool {
		return s.live != nil && !holds(s.live.spec.Template, s.applied.Workload.Template)
	}, name); len(edited) > 0 {
		return condition.False(conditionType, "EditedByHand", "the pod template of %s was edited; %s", condition.Names(edited), why)
	}
	if drifted := p.serversWhere(func(s *server) bool { return s.applied.Drifted }, name); len(drifted) > 0 {
		return condition.False(conditionType, "OlderThanSpec", "the pod template of %s differed from the spec when it was adopted; %s", condition.Names(drifted), why)
	}
	return condition.True(conditionType, "AsWritten", "")
}

// Settled reports whether a state counts as having observed the spec's generation.
func Settled(state ytv1.ClusterState) bool {
	return state == ytv1.ClusterStatePreparing || state == ytv1.ClusterStateRunning || state == ytv1.ClusterStateUpdateBlocked ||
		state == ytv1.ClusterStateMaintenance
}
