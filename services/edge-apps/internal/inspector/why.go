package inspector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1alpha1"
	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/observe"
	"quintet.dev/services/edge-apps/internal/plan"
	"quintet.dev/services/edge-apps/internal/pool"
	"quintet.dev/services/edge-apps/internal/rollout"
	"quintet.dev/services/edge-apps/internal/tweak"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

const rivalKind = "MutatingWebhookConfiguration"

// Why returns the tree beneath a pool, an app or an overrider.
func Why(ctx context.Context, c *inspect.Cluster, object client.Object) (inspect.Node, error) {
	switch o := object.(type) {
	case *v1beta1.NodePool:
		return c.Node(o, Summary(o), members(ctx, c, o)...), nil
	case *v1alpha1.YurtAppOverrider:
		return whyOverrider(ctx, c, o), nil
	case *v1alpha1.YurtAppDaemon, *v1beta1.YurtAppSet:
		return whyApp(ctx, c, o), nil
	}
	return inspect.Node{}, fmt.Errorf("%s is none of edge-apps' kinds", c.Ref(object))
}

// members describes a pool's nodes, or their lack.
func members(ctx context.Context, c *inspect.Cluster, p *v1beta1.NodePool) []inspect.Node {
	all := inspect.Ref{Kind: "Node", Name: "*"}
	var list corev1.NodeList
	if err := c.List(ctx, &list, client.MatchingLabels{v1beta1.NodePoolLabel: p.Name}); err != nil {
		return []inspect.Node{inspect.Unreadable(all, err)}
	} else if len(list.Items) == 0 {
		return []inspect.Node{{Ref: all, State: inspect.Failed, Reason: "NoNodes", Message: noNodes(p)}}
	}
	var nodes []inspect.Node
	for i := range list.Items {
		node := &list.Items[i]
		summary := inspect.Summary{State: inspect.Failed, Reason: "NotReady", Message: "its kubelet has never reported"}
		if pool.Ready(node) {
			summary = inspect.Summary{State: inspect.Ready}
		} else if j := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); j >= 0 {
			reported := node.Status.Conditions[j]
			summary.Reason, summary.Message = cmp.Or(reported.Reason, summary.Reason), cmp.Or(reported.Message, "it is not ready")
		}
		nodes = append(nodes, c.Node(node, summary))
	}
	return nodes
}

// subjectOf reads an overrider's app. Its kind must be a valid one.
func subjectOf(ctx context.Context, c *inspect.Cluster, o *v1alpha1.YurtAppOverrider) (client.Object, error) {
	var app client.Object = &v1alpha1.YurtAppDaemon{}
	if o.Subject.Kind == plan.SetKind {
		app = &v1beta1.YurtAppSet{}
	}
	return app, c.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Subject.Name}, app)
}

func absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// outranked says why an overrider does not apply to its app, or returns "".
func outranked(ctx context.Context, c *inspect.Cluster, o *v1alpha1.YurtAppOverrider, app client.Object) string {
	// A user who may read only this one learns nothing of others.
	all, _ := observe.Overriders(ctx, c, o.Namespace)
	if bound := plan.OverriderOf(app, all); bound != nil && bound.Name != o.Name {
		return "it has no effect, since " + bound.Name + " is older and an app takes only one overrider; merge them"
	}
	return ""
}

func whyOverrider(ctx context.Context, c *inspect.Cluster, o *v1alpha1.YurtAppOverrider) inspect.Node {
	summary := Summary(o)
	if summary.State != inspect.Ready {
		return c.Node(o, summary)
	}
	app, err := subjectOf(ctx, c, o)
	ref := inspect.Ref{Kind: o.Subject.Kind, Namespace: o.Namespace, Name: o.Subject.Name}
	var subject inspect.Node
	switch {
	case absent(err):
		subject = inspect.Node{Ref: ref, State: inspect.Waiting, Reason: "NotFound", Message: "it does not exist; make it, or an overrider for another app"}
	case err != nil:
		return c.Node(o, summary, inspect.Unreadable(ref, err))
	default:
		if why := outranked(ctx, c, o, app); why != "" {
			return c.Node(o, inspect.Summary{State: inspect.Failed, Reason: "NotOldest", Message: why})
		}
		subject = whyApp(ctx, c, app)
	}
	if subject.State != inspect.Ready {
		summary = inspect.Summary{State: inspect.Waiting, Reason: "SubjectNotReady", Message: "its app is not ready"}
	}
	return c.Node(o, summary, subject)
}

func whyApp(ctx context.Context, c *inspect.Cluster, object client.Object) inspect.Node {
	node := c.Node(object, Summary(object))
	refused := func(err error) inspect.Node {
		if !scope.Paused(object) {
			node.State, node.Reason, node.Message = inspect.Failed, "InvalidSpec", err.Error()
		}
		return node
	}
	app, invalid := plan.ParseObject(object)
	if app == nil {
		return refused(invalid.ToAggregate())
	}
	if node.Reason == observe.ReasonRival {
		if name, problem := observe.Rival(ctx, c); name != "" {
			node.Children = []inspect.Node{{Ref: inspect.Ref{Kind: rivalKind, Name: name}, State: inspect.Failed, Reason: node.Reason, Message: problem.Error()}}
		}
	}
	seen, err := observe.App(ctx, c, app)
	if err != nil {
		// Pools are cluster-scoped, so a tenant may see the workloads alone.
		node.Children = slices.Concat(node.Children, []inspect.Node{inspect.Unreadable(inspect.Ref{Kind: "NodePool", Name: "*"}, err)},
			c.Owned(ctx, object, app.Template.Kind().NewList()))
		return node
	}
	next := app.Plan(seen)
	if next.Invalid != nil {
		return refused(next.Invalid)
	}
	// An overrider that breaks a pool shows beneath that pool instead.
	if next.Overrider != nil && !slices.ContainsFunc(next.Steps, func(s plan.Step) bool { return tweak.FromOverrider(s.Err) }) {
		node.Children = append(node.Children, c.Node(next.Overrider, inspect.Summary{State: inspect.Ready, Reason: "Bound"}))
	}
	node.Children = slices.Concat(node.Children, sites(ctx, c, next, node.Reason), missingPools(next, seen))
	return node
}

// sites describes every selected pool, by wave. Those that hold up no other come last.
func sites(ctx context.Context, c *inspect.Cluster, next plan.Plan, reason string) []inspect.Node {
	places, steps := next.Places(), slices.Clone(next.Steps)
	skipped := func(s plan.Step) int {
		if place := places[s.Pool.Name]; place.Failure == "" && (place.Obstacle == rollout.Offline || rollout.Held(s.Pool)) {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(steps, func(a, b plan.Step) int {
		return cmp.Or(skipped(a)-skipped(b), places[a.Pool.Name].Wave-places[b.Pool.Name].Wave)
	})
	var nodes []inspect.Node
	for _, step := range steps {
		place := places[step.Pool.Name]
		runs := inspect.Node{
			Ref:   inspect.Ref{Kind: next.App.Template.Kind().Name, Namespace: next.App.Namespace, Name: step.Name()},
			State: inspect.Waiting, Reason: "NotFound", Message: "it has not been made",
		}
		if step.Live != nil {
			runs = c.Describe(ctx, step.Live.Object())
		}
		node := c.Node(step.Pool, standing(step, place, runs.State, reason))
		switch {
		case tweak.FromOverrider(step.Err):
			node.Children = []inspect.Node{c.Node(next.Overrider, inspect.Summary{State: inspect.Failed, Reason: node.Reason, Message: step.Err.Error()})}
		case step.Err == nil && step.Pool.Status.ReadyNodeNum == 0:
			node.Children = members(ctx, c, step.Pool)
		}
		// These come before the pods, for which the scheduler names no taint.
		if node.State != inspect.Ready && !step.Pending {
			for _, taint := range next.Repelling(step) {
				node.Children = append(node.Children, inspect.Node{
					Ref: inspect.Ref{Kind: "Taint", Name: taint.ToString()}, State: inspect.Failed, Reason: "NotTolerated", Message: intolerant,
				})
			}
		}
		node.Children = append(node.Children, runs)
		nodes = append(nodes, node)
	}
	return nodes
}

const intolerant = "the set's pods do not tolerate the pool's spec.taints, so add tolerations to its template"

// standing says how a pool stands for one app, whose Ready condition has that reason.
func standing(step plan.Step, place rollout.Place, runs inspect.State, reason string) inspect.Summary {
	summary := func(state inspect.State, reason, message string) inspect.Summary {
		return inspect.Summary{State: state, Reason: reason, Message: sentence(place.Stage, message)}
	}
	switch {
	case step.Err != nil:
		return summary(inspect.Failed, "RenderFailed", step.Err.Error())
	case place.Failure != "":
		return summary(inspect.Failed, "UpdateFailed", "it "+place.Failure)
	// A hold outranks every fault, so it counts as one only if it is what the app waits for.
	case step.Pending && place.Obstacle == rollout.Hold && reason == string(rollout.Hold):
		return summary(inspect.Paused, reason, place.Cure)
	case step.Pending && place.Obstacle != "":
		return summary(inspect.Waiting, string(place.Obstacle), place.Cure)
	case step.Pending:
		return summary(inspect.Waiting, "Pending", "it runs the old pod template until its turn")
	case runs == inspect.Unknown:
		return summary(inspect.Unknown, "Unreadable", "")
	case runs != inspect.Ready && step.Pool.Status.ReadyNodeNum == 0:
		return summary(inspect.Waiting, string(rollout.Offline), "it has no ready node")
	case runs != inspect.Ready:
		return summary(inspect.Waiting, rollout.Progressing, "")
	case step.Drifted:
		return summary(inspect.Ready, "Drifted", drift(step))
	}
	return summary(inspect.Ready, "", "")
}

func drift(step plan.Step) string {
	return "it differs from the template in " + condition.Names(step.Drift()) + ", and stays so until the pod template changes " +
		"or the app's annotation " + plan.ResyncAnnotation + " gets a new value"
}

// sentence joins the clauses that are not empty.
func sentence(clauses ...string) string {
	return strings.Join(slices.DeleteFunc(clauses, func(clause string) bool { return clause == "" }), "; ")
}

// missingPools describes those that a set names in vain. They block it only if it has no other.
func missingPools(next plan.Plan, seen plan.Seen) []inspect.Node {
	if next.App.Set == nil {
		return nil
	}
	state := inspect.Unknown
	if len(next.Steps) == 0 {
		state = inspect.Waiting
	}
	var nodes []inspect.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(next.App.Set.Spec.Pools))) {
		if !slices.ContainsFunc(seen.Pools, func(p v1beta1.NodePool) bool { return p.Name == name }) {
			nodes = append(nodes, inspect.Node{
				Ref: inspect.Ref{Kind: "NodePool", Name: name}, State: state, Reason: "NotFound",
				Message: "spec.pools names it, and it does not exist; make it, or correct the name",
			})
		}
	}
	return nodes
}
