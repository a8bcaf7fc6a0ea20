package strategy

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/shared/condition"
)

// Call is work over HTTP that is safe to repeat. An answer counts only for the same Name and
// Digest, and must be forgotten as soon as a pass does not ask for it.
type Call struct {
	Name, Digest string
	Run          func(context.Context, *ytclient.Client) ([]metav1.Condition, error)
}

// Answer is how a [Call] stands.
type Answer struct {
	// Done is set once it has succeeded, with Conditions. Err is how it last failed.
	Done       bool
	Conditions []metav1.Condition
	Err        error
	// Wait says why there is neither yet.
	Wait string
}

// HasPreChecks reports whether anything is checked before a type's pods are replaced in a mode.
func HasPreChecks(kind ytv1.ComponentType, mode Mode) bool {
	return cypress.HasPreCheck(kind) || kind == ytv1.ComponentExecNode && mode == Rolling
}

// check has the type's pre-check made once for an occasion, and reports whether it has passed.
func (g Group) check(m *Move, occasion string) bool {
	kind := g.Kind.Type
	instances, _ := g.scale()
	return g.judge(m, g.askCheck(occasion, func(ctx context.Context, client *ytclient.Client) ([]metav1.Condition, error) {
		return nil, cypress.PreCheck(ctx, client, kind, int(instances))
	}))
}

func (g Group) askCheck(occasion string, run func(context.Context, *ytclient.Client) ([]metav1.Condition, error)) Answer {
	return g.Ask(Call{Name: "the pre-check of " + g.Title(), Digest: occasion, Run: run})
}

func (g Group) judge(m *Move, answer Answer) bool {
	if answer.Done {
		const reason, message = "PreChecksCompleted", "the pre-checks have passed"
		m.Conditions = append(m.Conditions, condition.False(g.Title()+checksRunning, reason, message))
		g.set(m, checksPassed, reason, message)
		return true
	}
	g.set(m, checksRunning, "RunningPreChecks", "no pod is replaced until they pass")
	m.Wait = cmp.Or(answer.Wait, "its pre-checks are under way")
	if answer.Err != nil {
		m.Conditions = append(m.Conditions, condition.False(g.Title()+checksPassed, "PreChecksFailed", "%v", answer.Err))
		m.Wait = fmt.Sprintf("a pre-check fails: %v; it is repeated until it passes, or spec.updatePlan has runPreChecks: false", answer.Err)
	}
	return false
}

// checkPod reports whether a roll may replace a pod now. Each pod gets an answer of its own.
//
// An exec node is fenced, so that it takes no new job, and then drained. The fence is claimed
// in an update condition before it is set, and only a claimed one is lifted: after a crash,
// nothing else could tell ours from an administrator's.
func (g Group) checkPod(m *Move, ordinal int32, revision string) bool {
	occasion := g.podName(ordinal) + " to " + revision
	if g.Kind.Type != ytv1.ComponentExecNode {
		return g.check(m, occasion)
	}
	node := g.execNode(ordinal)
	if isTrue(g.Group, fence(ordinal)) {
		return g.judge(m, g.askCheck(occasion+", claimed", func(ctx context.Context, client *ytclient.Client) ([]metav1.Condition, error) {
			if err := node.Fence(ctx, client); err != nil {
				return nil, err
			}
			return nil, node.Idle(ctx, client)
		}))
	}
	claim := condition.True(g.Title()+fence(ordinal), "Draining", "the update disables new jobs on %s, and will enable them again", node)
	answer := g.askCheck(occasion, func(ctx context.Context, client *ytclient.Client) ([]metav1.Condition, error) {
		switch fenced, err := node.Fenced(ctx, client); {
		case err != nil:
			return nil, err
		case fenced:
			return nil, node.Idle(ctx, client)
		}
		return []metav1.Condition{claim}, nil
	})
	if answer.Done && len(answer.Conditions) > 0 {
		m.Conditions, answer = append(m.Conditions, answer.Conditions...), Answer{}
	}
	return g.judge(m, answer)
}

func (g Group) execNode(ordinal int32) cypress.ExecNode {
	return cypress.ExecNode(g.Addresses(g.Host(g.podName(ordinal)))[0])
}

const fencePrefix = "JobsDisabledOnPod"

func fence(ordinal int32) string { return fencePrefix + strconv.Itoa(int(ordinal)) }

// fenced returns the ordinals of the pods whose fence we have claimed.
func (g Group) fenced() []int32 {
	var ordinals []int32
	for _, c := range g.Cluster.Status.UpdateStatus.Conditions {
		digits, ours := strings.CutPrefix(c.Type, g.Title()+fencePrefix)
		if ordinal, err := strconv.ParseUint(digits, 10, 31); ours && err == nil && c.Status == metav1.ConditionTrue {
			ordinals = append(ordinals, int32(ordinal))
		}
	}
	return ordinals
}

// unfence lifts those of our fences that are due, and reports whether none of them is still on record.
func (g Group) unfence(m *Move, due func(ordinal int32) bool) bool {
	for _, ordinal := range g.fenced() {
		if g.Ask == nil || !due(ordinal) {
			continue
		}
		node := g.execNode(ordinal)
		answer := g.Ask(Call{Name: "enabling jobs on " + g.Title(), Digest: string(node), Run: func(ctx context.Context, client *ytclient.Client) ([]metav1.Condition, error) {
			return nil, node.Unfence(ctx, client)
		}})
		m.Wait = "jobs are being enabled again on " + g.podName(ordinal)
		if answer.Done {
			g.clear(m, fence(ordinal), "JobsEnabled", "jobs are enabled again")
		} else if answer.Err != nil {
			m.Wait += ": " + answer.Err.Error()
		}
		return false
	}
	return true
}

// Abandon ends the update of a group that has left the spec. Cypress keeps its nodes, which
// would come back fenced. Only the move's Conditions, Wait and Done count.
func Abandon(g Group) Move {
	var m Move
	m.Done = g.unfence(&m, func(int32) bool { return true })
	return m
}
