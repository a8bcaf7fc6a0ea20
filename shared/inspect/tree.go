package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/condition"
	"quintet.dev/shared/scope"
)

// State is how something stands.
type State string

// The states.
const (
	Ready State = "Ready"
	// Unknown could not be read, or is not recorded. It blocks nothing.
	Unknown State = "Unknown"
	// Waiting may come right by itself.
	Waiting State = "Waiting"
	// Failed is not expected to.
	Failed State = "Failed"
	// Paused is left alone because its user said so.
	Paused State = "Paused"
)

func (s State) gravity() int { return max(0, slices.Index([]State{Ready, Waiting, Failed, Paused}, s)) }

// Node is something, with its state and the parts that it rests on. Children come in the
// order in which they must become ready.
type Node struct {
	Ref
	State    State  `json:"state"`
	Reason   string `json:"reason,omitempty"`
	Message  string `json:"message,omitempty"`
	Children []Node `json:"children,omitempty"`
}

// gravest returns the gravity of the worst node that holds this one up. One that is Ready
// is held up by nothing.
func (n Node) gravest() int {
	worst := n.State.gravity()
	if worst > 0 {
		for _, child := range n.Children {
			worst = max(worst, child.gravest())
		}
	}
	return worst
}

// Blocker returns the way from this node down to the cause of its trouble, or nil if it has
// none. It takes the first child that leads to the gravest state, and stops at a node that is
// worse off than all beneath it: a refused spec is not blamed on a pod that is starting.
func (n Node) Blocker() []Node {
	worst := n.gravest()
	if worst == 0 {
		return nil
	}
	i := slices.IndexFunc(n.Children, func(child Node) bool { return child.gravest() == worst })
	step := n
	step.Children = nil
	if i < 0 {
		return []Node{step}
	}
	return append([]Node{step}, n.Children[i].Blocker()...)
}

// reported is the part of a status that kinds have in common.
type reported struct {
	Status struct {
		ObservedGeneration int64
		Conditions         []metav1.Condition
	}
}

func reportOf(object client.Object) (r reported) {
	// A status of another shape counts as none.
	if encoded, err := json.Marshal(object); err == nil {
		_ = json.Unmarshal(encoded, &r)
	}
	if object, ok := object.(condition.Object); ok {
		r.Status.Conditions = object.GetConditions()
	}
	return r
}

// Summarize says how an object stands by its conditions Ready and Stalled, and by whether it
// is paused, is being deleted, or has a spec that its controller has yet to see.
func Summarize(object client.Object) Summary {
	status := reportOf(object).Status
	ready := meta.FindStatusCondition(status.Conditions, condition.Ready)
	stalled := meta.FindStatusCondition(status.Conditions, condition.Stalled)
	deleting := object.GetDeletionTimestamp() != nil
	switch {
	case scope.Paused(object):
		return Summary{State: Paused, Reason: "Paused", Message: "the annotation " + scope.PausedAnnotation + " stops all work on it; remove that to go on"}
	case deleting && (ready == nil || ready.Status == metav1.ConditionTrue):
		return beingDeleted(object)
	case ready == nil:
		return Summary{State: Waiting, Reason: "NotReported", Message: "no controller has reported on it; check that its service runs, and serves this namespace and shard"}
	case !deleting && outdated(object, max(status.ObservedGeneration, ready.ObservedGeneration)):
		return Summary{State: Waiting, Reason: "NotObserved", Message: "its controller has yet to see the latest spec; if this lasts, check that the service runs"}
	case stalled != nil && stalled.Status == metav1.ConditionTrue:
		return Summary{State: Failed, Reason: stalled.Reason, Message: stalled.Message}
	case ready.Status == metav1.ConditionTrue:
		return Summary{State: Ready, Reason: ready.Reason, Message: ready.Message}
	case ready.Reason == scope.ReasonCallFailed:
		return Summary{State: Failed, Reason: ready.Reason, Message: ready.Message}
	}
	return Summary{State: Waiting, Reason: ready.Reason, Message: ready.Message}
}

// outdated reports whether a status is about an earlier spec. Zero is that of a kind which
// records no generation.
func outdated(object client.Object, observed int64) bool {
	return observed != 0 && observed < object.GetGeneration()
}

func beingDeleted(object client.Object) Summary {
	summary := Summary{State: Waiting, Reason: "Terminating", Message: "it is being deleted"}
	if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
		summary.Message += ", and held by " + strings.Join(finalizers, ", ")
	}
	return summary
}

// Node returns a node for an object that stands as the summary says.
func (c *Cluster) Node(object client.Object, summary Summary, children ...Node) Node {
	return Node{Ref: c.Ref(object), State: summary.State, Reason: summary.Reason, Message: summary.Message, Children: children}
}

// Find reads an object into empty, and describes it. One that does not exist is Waiting.
func (c *Cluster) Find(ctx context.Context, key client.ObjectKey, empty client.Object) Node {
	err := c.Get(ctx, key, empty)
	if err == nil {
		return c.Describe(ctx, empty)
	}
	ref := Ref{Kind: c.Ref(empty).Kind, Namespace: key.Namespace, Name: key.Name}
	if apierrors.IsNotFound(err) {
		return Node{Ref: ref, State: Waiting, Reason: "NotFound", Message: "it does not exist"}
	}
	return Unreadable(ref, err)
}

// Owned describes the objects of list's kind that owner controls, in its own namespace
// unless options say otherwise.
func (c *Cluster) Owned(ctx context.Context, owner client.Object, list client.ObjectList, options ...client.ListOption) []Node {
	err := c.List(ctx, list, append([]client.ListOption{client.InNamespace(owner.GetNamespace())}, options...)...)
	var nodes []Node
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			if child := item.(client.Object); metav1.IsControlledBy(child, owner) {
				nodes = append(nodes, c.Describe(ctx, child))
			}
			return nil
		})
	}
	if err != nil {
		kind, _ := itemKind(c, list)
		return []Node{Unreadable(Ref{Kind: kind.Kind, Namespace: owner.GetNamespace(), Name: "*"}, err)}
	}
	return nodes
}

// Unreadable returns the node for something that could not be read.
func Unreadable(ref Ref, err error) Node {
	return Node{Ref: ref, State: Unknown, Reason: "Unreadable", Message: fmt.Sprint(err)}
}
