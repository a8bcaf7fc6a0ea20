package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// starting are the reasons for which a healthy container waits.
var starting = []string{"", "ContainerCreating", "PodInitializing"}

func (c *Cluster) pod(ctx context.Context, pod *corev1.Pod) Node {
	conditions := map[corev1.PodConditionType]corev1.PodCondition{}
	for _, reported := range pod.Status.Conditions {
		conditions[reported.Type] = reported
	}
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return c.Node(pod, Summary{State: Ready, Reason: "Succeeded"})
	case conditions[corev1.PodReady].Status == corev1.ConditionTrue:
		return c.Node(pod, Summary{State: Ready, Message: "on node " + pod.Spec.NodeName})
	}

	node := c.Node(pod, Summary{State: Waiting, Reason: string(pod.Status.Phase), Message: "it has not started on node " + pod.Spec.NodeName})
	if scheduled := conditions[corev1.PodScheduled]; pod.Spec.NodeName == "" {
		node.Reason, node.Message = cmp.Or(scheduled.Reason, "Pending"), cmp.Or(scheduled.Message, "it has not been scheduled")
		if scheduled.Reason == corev1.PodReasonUnschedulable {
			// What preemption could not do is as long again, and adds no cause.
			node.Message, _, _ = strings.Cut(node.Message, " preemption: ")
			node.Message, _, _ = strings.Cut(node.Message, " no new claims to deallocate")
			node.State = Failed
		}
		node.Children = c.unboundClaims(ctx, pod)
		return node
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if reason, message := trouble(pod, container); reason != "" {
			node.State, node.Reason, node.Message = Failed, reason, "container "+container.Name+message
			return node
		}
	}
	switch pod.Status.Phase {
	case corev1.PodFailed:
		node.State, node.Reason, node.Message = Failed, cmp.Or(pod.Status.Reason, "Failed"), pod.Status.Message
		return node
	case corev1.PodRunning:
		node.Reason, node.Message = "NotReady", cmp.Or(conditions[corev1.PodReady].Message, "it runs, and is not ready")
	default:
		c.blameEvent(ctx, &node, pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
	}
	node.Children = c.downNode(ctx, pod.Spec.NodeName)
	return node
}

// trouble says what is wrong with a container, if anything. A termination message is the
// container's own text and may hold a secret, so it points to the log instead.
func trouble(pod *corev1.Pod, container corev1.ContainerStatus) (reason, message string) {
	logs := fmt.Sprintf("; see kubectl logs -n %s %s -c %s", pod.Namespace, pod.Name, container.Name)
	waiting, ended, last := container.State.Waiting, container.State.Terminated, container.LastTerminationState.Terminated
	switch {
	case ended != nil && ended.ExitCode != 0:
		return cmp.Or(ended.Reason, "Error"), fmt.Sprintf(" exited with code %d%s", ended.ExitCode, logs)
	case waiting == nil || slices.Contains(starting, waiting.Reason):
		return "", ""
	case waiting.Reason == "CrashLoopBackOff" && last != nil:
		return waiting.Reason, fmt.Sprintf(" keeps ending, last with code %d (%s)%s --previous", last.ExitCode, cmp.Or(last.Reason, "Error"), logs)
	case strings.Contains(waiting.Reason, "Image") && !strings.Contains(waiting.Message, container.Image):
		return waiting.Reason, strings.TrimSuffix(" cannot get the image "+container.Image+": "+waiting.Message, ": ")
	}
	return waiting.Reason, strings.TrimSuffix(": "+waiting.Message, ": ")
}

func (c *Cluster) unboundClaims(ctx context.Context, pod *corev1.Pod) []Node {
	var claims []Node
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		key := client.ObjectKey{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName}
		if claim := c.Find(ctx, key, &corev1.PersistentVolumeClaim{}); claim.State != Ready {
			claims = append(claims, claim)
		}
	}
	return claims
}

func (c *Cluster) claim(ctx context.Context, claim *corev1.PersistentVolumeClaim) Node {
	switch claim.Status.Phase {
	case corev1.ClaimBound:
		return c.Node(claim, Summary{State: Ready, Reason: "Bound"})
	case corev1.ClaimLost:
		return c.Node(claim, Summary{State: Failed, Reason: "Lost", Message: "its volume " + claim.Spec.VolumeName + " has gone"})
	}
	node := c.Node(claim, Summary{State: Waiting, Reason: "Pending", Message: "no volume is bound to it"})
	c.blameEvent(ctx, &node, claim, "ProvisioningFailed", "FailedBinding", "VolumeMismatch")
	return node
}

// downNode returns the node of that name if it says that it is not ready.
func (c *Cluster) downNode(ctx context.Context, name string) []Node {
	var machine corev1.Node
	if c.Get(ctx, client.ObjectKey{Name: name}, &machine) != nil {
		return nil
	}
	for _, reported := range machine.Status.Conditions {
		if reported.Type == corev1.NodeReady && reported.Status != corev1.ConditionTrue {
			return []Node{c.Node(&machine, Summary{State: Failed, Reason: reported.Reason, Message: reported.Message})}
		}
	}
	return nil
}
