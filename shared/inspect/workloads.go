package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/condition"
)

// Describe returns an object's state. For Kubernetes' workloads, pods and claims it goes
// down to the cause: a quota, the scheduler's verdict, an image, an exit code, a volume. Any
// other kind is judged by its Ready condition, or is Ready because it exists.
func (c *Cluster) Describe(ctx context.Context, object client.Object) Node {
	var node Node
	switch o := object.(type) {
	case *appsv1.Deployment:
		node = c.deployment(ctx, o)
	case *appsv1.StatefulSet:
		want, s := ptr.Deref(o.Spec.Replicas, 1), o.Status
		updated := s.UpdatedReplicas
		if strategy := o.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType ||
			strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0 {
			updated = want
		}
		node = c.workload(ctx, o, counts{want, s.ReadyReplicas, updated, s.Replicas, s.ObservedGeneration}, o)
	case *appsv1.DaemonSet:
		want, s := o.Status.DesiredNumberScheduled, o.Status
		updated := s.UpdatedNumberScheduled
		if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			updated = want
		}
		node = c.workload(ctx, o, counts{want, s.NumberReady, updated, s.CurrentNumberScheduled, s.ObservedGeneration}, o)
	case *batchv1.Job:
		node = c.job(ctx, o)
	case *corev1.Pod:
		node = c.pod(ctx, o)
	case *corev1.PersistentVolumeClaim:
		node = c.claim(ctx, o)
	default:
		if meta.FindStatusCondition(reportOf(object).Status.Conditions, condition.Ready) != nil {
			return c.Node(object, Summarize(object))
		}
		node = c.Node(object, Summary{State: Ready})
	}
	if object.GetDeletionTimestamp() != nil {
		return c.Node(object, beingDeleted(object), node.Children...)
	}
	return node
}

// counts are a workload's pods, and the generation that they are about.
type counts struct {
	wanted, ready, updated, existing int32
	generation                       int64
}

func (c *Cluster) deployment(ctx context.Context, d *appsv1.Deployment) Node {
	var sets appsv1.ReplicaSetList
	if err := c.List(ctx, &sets, client.InNamespace(d.Namespace)); err != nil {
		return Unreadable(c.Ref(d), err)
	}
	var makers []client.Object
	for i := range sets.Items {
		if set := &sets.Items[i]; metav1.IsControlledBy(set, d) && (set.Status.Replicas > 0 || ptr.Deref(set.Spec.Replicas, 1) > 0) {
			makers = append(makers, set)
		}
	}
	s := d.Status
	node := c.workload(ctx, d, counts{ptr.Deref(d.Spec.Replicas, 1), s.ReadyReplicas, s.UpdatedReplicas, s.Replicas, s.ObservedGeneration}, makers...)
	if node.State == Ready {
		return node
	}
	for _, reported := range s.Conditions {
		if reported.Type == appsv1.DeploymentReplicaFailure && reported.Status == corev1.ConditionTrue {
			node.State, node.Reason, node.Message = Failed, reported.Reason, reported.Message
		}
	}
	if d.Spec.Paused && s.UpdatedReplicas < ptr.Deref(d.Spec.Replicas, 1) {
		node.State, node.Reason, node.Message = Paused, "Paused", "spec.paused holds its rollout back; resume it"
	}
	return node
}

// workload describes something that keeps pods running. The makers are those pods' controllers.
func (c *Cluster) workload(ctx context.Context, object client.Object, n counts, makers ...client.Object) Node {
	node := c.Node(object, Summary{State: Ready, Message: fmt.Sprintf("%d of %s ready", n.ready, Count(int(n.wanted), "pod"))}, c.podsOf(ctx, object.GetNamespace(), makers)...)
	switch {
	case n.generation < object.GetGeneration():
		node.State, node.Reason, node.Message = Waiting, "NotObserved", "Kubernetes has yet to see its latest spec"
	case n.ready < n.wanted:
		node.State, node.Reason = Waiting, "PodsNotReady"
	case n.updated < n.wanted || n.existing > n.wanted:
		node.State, node.Reason = Waiting, "RollingOut"
		node.Message += fmt.Sprintf(", %d up to date", n.updated)
	}
	// An event outlives its trouble, so it counts only while no pod explains the wait.
	if n.existing < n.wanted && !slices.ContainsFunc(node.Children, func(pod Node) bool { return pod.State != Ready }) {
		c.blameEvent(ctx, &node, object, "FailedCreate")
	}
	return node
}

func (c *Cluster) podsOf(ctx context.Context, namespace string, makers []client.Object) []Node {
	pods, err := c.stored.items(ctx, &corev1.PodList{}, &client.ListOptions{Namespace: namespace})
	if err != nil {
		return []Node{Unreadable(Ref{Kind: "Pod", Namespace: namespace, Name: "*"}, err)}
	}
	var nodes []Node
	for _, pod := range pods {
		if slices.ContainsFunc(makers, func(maker client.Object) bool { return metav1.IsControlledBy(pod, maker) }) {
			nodes = append(nodes, c.Describe(ctx, pod))
		}
	}
	return nodes
}

func (c *Cluster) job(ctx context.Context, job *batchv1.Job) Node {
	pods := c.podsOf(ctx, job.Namespace, []client.Object{job})
	for _, reported := range job.Status.Conditions {
		switch {
		case reported.Status != corev1.ConditionTrue:
		case reported.Type == batchv1.JobComplete:
			return c.Node(job, Summary{State: Ready, Reason: "Complete"})
		case reported.Type == batchv1.JobFailed, reported.Type == batchv1.JobFailureTarget:
			return c.Node(job, Summary{State: Failed, Reason: reported.Reason, Message: reported.Message}, pods...)
		case reported.Type == batchv1.JobSuspended:
			return c.Node(job, Summary{State: Paused, Reason: "Suspended", Message: "spec.suspend holds it back; set that to false"}, pods...)
		}
	}
	node := c.Node(job, Summary{State: Waiting, Reason: "Running", Message: "it has not finished"}, pods...)
	if len(pods) == 0 {
		c.blameEvent(ctx, &node, job, "FailedCreate")
	}
	return node
}

// blameEvent fails a node with the latest warning about its object, if there is one of
// these reasons. Events are only a help, so one that cannot be read is none.
func (c *Cluster) blameEvent(ctx context.Context, node *Node, object client.Object, reasons ...string) {
	options := (&client.ListOptions{Namespace: object.GetNamespace()}).ApplyOptions([]client.ListOption{client.MatchingFields{"type": corev1.EventTypeWarning}})
	events, _ := c.stored.items(ctx, &corev1.EventList{}, options)
	var latest *corev1.Event
	for _, item := range events {
		event := item.(*corev1.Event)
		if event.InvolvedObject.UID == object.GetUID() && slices.Contains(reasons, event.Reason) && (latest == nil || !event.LastTimestamp.Before(&latest.LastTimestamp)) {
			latest = event
		}
	}
	if latest != nil {
		node.State, node.Reason, node.Message = Failed, latest.Reason, strings.TrimSpace(latest.Message)
	}
}
