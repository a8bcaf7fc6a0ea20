package plan

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/unbuilt"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/condition"
)

const reasonNotSupported = "NotSupported"

// A component's status, which is the reason of its condition.
const (
	statusReady      = "Ready"
	statusNeedUpdate = "NeedUpdate"
	statusPending    = "Pending"
	statusBlocked    = "Blocked"
	statusStarted    = "Started"
)

// verdict is how a component stands.
type verdict struct {
	status, message string
	// cause is the title of the component that it waits for.
	cause string
}

func pending(format string, args ...any) verdict {
	return verdict{status: statusPending, message: fmt.Sprintf(format, args...)}
}

// works reports whether others may depend on the component.
func (v verdict) works() bool { return v.status == statusReady || v.status == statusNeedUpdate }

func readyCondition(title string) string { return title + "Ready" }

func (v verdict) condition(title string) metav1.Condition {
	if v.status == statusReady {
		return condition.True(readyCondition(title), v.status, "%s", v.message)
	}
	return condition.False(readyCondition(title), v.status, "%s", v.message)
}

// conclude sums the components up into the cluster's state.
func (p *planner) conclude() {
	var waiting error
	var outdated, edited []string
	for _, part := range p.components {
		title := part.Title()
		// One that only waits for another is not the blocker.
		if v := p.verdicts[title]; !v.works() && waiting == nil && v.cause == "" {
			waiting = condition.Waiting(string(part.Kind.Type)+"NotReady", "%s: %s", title, v.message)
		}
		if s := p.servers[title]; s != nil && len(s.outdated) > 0 {
			outdated = append(outdated, part.ShortName())
		}
		if s := p.servers[title]; s != nil && s.edited() {
			edited = append(edited, s.applied.StatefulSet)
		}
	}
	if missing := unbuilt.Components(p.cluster.Ytsaurus); len(missing) > 0 && waiting == nil {
		waiting = condition.Invalid(reasonNotSupported, "%s: not supported yet, and not started; the rest runs. Remove them for the cluster to be Ready", condition.Names(missing))
	}
	if len(outdated) > 0 {
		p.Blocked = "{" + strings.Join(outdated, " ") + "}"
	}

	switch was := p.cluster.Status.State; {
	case waiting != nil && p.initializing():
		p.State = ytv1.ClusterStateInitializing
	case waiting != nil:
		p.State = ytv1.ClusterStateReconfiguration
	case p.initializing() || was == ytv1.ClusterStateReconfiguration:
		p.State, waiting = ytv1.ClusterStatePreparing, condition.Waiting("Preparing", "every component works")
	case len(outdated) > 0:
		p.State = ytv1.ClusterStateUpdateBlocked
		waiting = condition.Invalid("UpdateBlocked",
			"%s must restart for the spec's changes, and updates are not built yet; the pods run on as they were. Revert the changes to be Ready", p.Blocked)
	default:
		p.State = ytv1.ClusterStateRunning
	}
	p.Blocker = cmp.Or(p.Blocker, waiting)

	serving := condition.False
	if p.State == ytv1.ClusterStateRunning || p.State == ytv1.ClusterStateUpdateBlocked {
		serving = condition.True
	}
	templates := condition.True("PodTemplatesIntact", "AsWritten", "")
	if len(edited) > 0 {
		templates = condition.False(templates.Type, "EditedByHand", "the pod template of %s was edited; it is left so, since rewriting it restarts pods", condition.Names(edited))
	}
	notRun := func(conditionType, what string) metav1.Condition {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reasonNotSupported, Message: what + ": calls to the cluster are not built yet"}
	}
	p.Conditions = []metav1.Condition{
		condition.True("OperatorVersion", "Observed", validate.CompatibleVersion),
		serving("ReadyToWork", string(p.State), "the cluster is in state %s", p.State),
		templates,
		notRun("UpdateIsPossible", "no health check was made"),
		notRun("CypressPatchApplied", "the patches are stored, not applied"),
	}
}

// Settled reports whether a state counts as having observed the spec's generation.
func Settled(state ytv1.ClusterState) bool {
	return state == ytv1.ClusterStatePreparing || state == ytv1.ClusterStateRunning || state == ytv1.ClusterStateUpdateBlocked
}
