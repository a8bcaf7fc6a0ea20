package inspector

import (
	"context"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/release"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

const reasonNotFound = "NotFound"

// tree builds the nodes beneath one object.
type tree struct {
	*inspect.Cluster
	owner client.Object
}

func why(ctx context.Context, c *inspect.Cluster, object client.Object) (inspect.Node, error) {
	t, root := tree{c, object}, c.Node(object, summary(object))
	switch o := object.(type) {
	case *ytv1.RemoteYtsaurus:
	case *ytv1.Ytsaurus:
		root.Children = slices.Concat(t.overrides(ctx, root), t.cluster(ctx, o))
	case *ytv1.Chyt, *ytv1.Spyt:
		root.Children = t.release(ctx, root)
	default:
		far := &ytv1.RemoteYtsaurus{}
		if wanted := validate.NamedBy(o).RemoteYtsaurus; wanted != "" {
			node := t.find(ctx, wanted, far)
			if node.State == inspect.Ready {
				node = c.Node(far, summary(far))
			}
			root.Children = append(root.Children, node)
		}
		root.Children = slices.Concat(root.Children, t.overrides(ctx, root), c.Owned(ctx, o, &appsv1.StatefulSetList{}))
	}
	return root, nil
}

func (t tree) find(ctx context.Context, name string, empty client.Object) inspect.Node {
	return t.Find(ctx, client.ObjectKey{Namespace: t.owner.GetNamespace(), Name: name}, empty)
}

func (t tree) overrides(ctx context.Context, root inspect.Node) []inspect.Node {
	wanted := validate.NamedBy(t.owner).Overrides
	if wanted == "" {
		return nil
	}
	node := t.find(ctx, wanted, &corev1.ConfigMap{})
	if node.Reason == reasonNotFound {
		node.State, node.Message = inspect.Ready, "it does not exist, so nothing is overridden"
	} else if root.Reason == "InvalidOverride" {
		node.State, node.Reason, node.Message = inspect.Failed, root.Reason, root.Message
	}
	return []inspect.Node{node}
}

func (t tree) release(ctx context.Context, root inspect.Node) []inspect.Node {
	wanted, yt := release.ClusterName(t.owner), &ytv1.Ytsaurus{}
	if wanted == "" {
		return nil
	}
	cluster := t.find(ctx, wanted, yt)
	if yt.Name == "" {
		return []inspect.Node{cluster}
	}
	// A cluster holds a release up only by its state: one that is UpdateBlocked is not Ready, and takes releases.
	if cluster = t.Node(yt, summary(yt)); root.Reason == "YtsaurusNotRunning" {
		of := tree{t.Cluster, yt}
		cluster.Children = slices.Concat(of.overrides(ctx, cluster), of.cluster(ctx, yt))
	} else {
		cluster = t.Node(yt, inspect.Summary{State: inspect.Ready, Reason: string(yt.Status.State)})
	}
	if len(components(yt)) == 0 {
		return []inspect.Node{cluster}
	}
	part := release.Describe(t.owner, named(yt))
	return append([]inspect.Node{cluster}, t.tasks(ctx, part, slices.Concat(part.Before, part.Then))...)
}

func (t tree) cluster(ctx context.Context, yt *ytv1.Ytsaurus) []inspect.Node {
	var nodes []inspect.Node
	if admin := yt.Spec.AdminCredentials; admin != nil && admin.Name != "" {
		node := t.find(ctx, admin.Name, &corev1.Secret{})
		if _, works := plan.Reported(yt, named(yt).Primary().Title()); node.Reason == reasonNotFound && works {
			node.State, node.Message = inspect.Ready, "it does not exist; the administrator is made once it does"
		} else if node.Reason == reasonNotFound && yt.Status.State == ytv1.ClusterStateInitializing {
			node.State, node.Message = inspect.Failed, "the masters' job needs it; create it, or remove spec.adminCredentials"
		}
		nodes = append(nodes, node)
	}
	for _, part := range inStartingOrder(components(yt)) {
		nodes = append(nodes, t.component(ctx, yt, part))
	}
	if patches := condition.Get(yt, plan.ConditionPatches); patches != nil {
		nodes = append(nodes, fromCondition(outside(yt, "CypressPatch", yt.Name), *patches, plan.PatchFailed(*patches)))
	}
	if health := condition.Get(yt, plan.ConditionHealth); health != nil {
		nodes = append(nodes, fromCondition(outside(yt, "Health", yt.Name), *health, health.Status == metav1.ConditionFalse))
	}
	// Last, so that a pod or a Job that the step waits for is named in its place.
	if steps, at := plan.StepsOf(yt); at >= 0 {
		node := inspect.Node{
			Ref: outside(yt, "UpdateStep", string(steps[at].State)), State: inspect.Waiting,
			Reason: string(yt.Status.State), Message: steps[at].Does,
		}
		if ready := condition.Get(yt, condition.Ready); ready != nil {
			node.Message = ready.Message
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// inStartingOrder puts each component after those that it or its tasks wait for.
func inStartingOrder(all []component.Component) []component.Component {
	var ordered []component.Component
	seen := map[string]bool{}
	var visit func(component.Component)
	visit = func(part component.Component) {
		if seen[part.Title()] {
			return
		}
		seen[part.Title()] = true
		awaited := slices.Clone(part.After)
		for _, task := range slices.Concat(part.Before, part.Then) {
			after, _ := task.Needs()
			awaited = append(awaited, after...)
		}
		for _, other := range all {
			if slices.ContainsFunc(awaited, other.Matches) {
				visit(other)
			}
		}
		ordered = append(ordered, part)
	}
	for _, part := range all {
		visit(part)
	}
	return ordered
}

func (t tree) component(ctx context.Context, yt *ytv1.Ytsaurus, part component.Component) inspect.Node {
	node := inspect.Node{Ref: outside(yt, "Component", part.Title()), State: inspect.Unknown, Reason: "NotReported"}
	node.Children = t.tasks(ctx, part, part.Before)
	if part.Heaters != nil {
		node.Children = t.Owned(ctx, yt, &appsv1.DaemonSetList{})
	}
	if part.Server != nil {
		var workload client.Object = &appsv1.StatefulSet{}
		if part.Server.Deployment != nil {
			workload = &appsv1.Deployment{}
		}
		// One that is missing waits for its turn, and the component says for what.
		if found := t.find(ctx, part.WorkloadName(), workload); found.Reason != reasonNotFound {
			node.Children = append(node.Children, found)
		}
	}
	node.Children = append(node.Children, t.tasks(ctx, part, part.Then)...)

	reported, works := plan.Reported(yt, part.Title())
	if reported == nil {
		return node
	}
	node.State, node.Reason, node.Message = inspect.Waiting, reported.Reason, reported.Message
	if yt.Status.State == ytv1.ClusterStateUpdating {
		// An update does not keep components' conditions current.
		works = !slices.ContainsFunc(node.Children, func(child inspect.Node) bool { return child.Blocker() != nil })
	}
	if works {
		node.State = inspect.Ready
	}
	if node.Reason == string(node.State) {
		node.Reason = ""
	}
	return node
}

// tasks describes the jobs and set-ups that have begun.
func (t tree) tasks(ctx context.Context, part component.Component, tasks []component.Task) []inspect.Node {
	var nodes []inspect.Node
	for _, task := range tasks {
		switch task := task.(type) {
		case component.Setup:
			if stored := condition.Get(t.owner.(condition.Object), task.Condition); stored != nil {
				nodes = append(nodes, fromCondition(outside(t.owner, "Setup", task.Condition), *stored, false))
			}
		case component.Job:
			node := t.find(ctx, part.JobName(task), &batchv1.Job{})
			if node.Reason == reasonNotFound || slices.ContainsFunc(nodes, func(n inspect.Node) bool { return n.Ref == node.Ref }) {
				continue
			}
			switch stored := condition.Get(t.owner.(condition.Object), plan.JobCondition(part, task)); {
			case stored == nil || node.State == inspect.Ready:
			case stored.Status == metav1.ConditionTrue:
				node.State, node.Reason, node.Message = inspect.Ready, "Skipped", "its condition "+stored.Type+" is true"
			default:
				blameJob(&node, *stored)
			}
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// blameJob adds what a job's condition remembers, since Kubernetes may have deleted the pod that failed.
// The failed pods get the log's last line, which the status has already, so that the cause tells it.
func blameJob(job *inspect.Node, stored metav1.Condition) {
	trouble, lastLine := plan.JobTrouble(stored)
	job.Message += trouble
	for i := range job.Children {
		if pod := &job.Children[i]; pod.State == inspect.Failed && lastLine != "" {
			pod.Message = "the job said " + strconv.Quote(lastLine) + "; " + pod.Message
		}
	}
}

func fromCondition(ref inspect.Ref, c metav1.Condition, failed bool) inspect.Node {
	node := inspect.Node{Ref: ref, State: inspect.Waiting, Reason: c.Reason, Message: c.Message}
	if c.Status == metav1.ConditionTrue {
		node.State = inspect.Ready
	} else if failed {
		node.State = inspect.Failed
	}
	return node
}
