package inspector

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// neighbours returns what the pool rests on in Kubernetes. Each is judged only by what the
// pool needs of it: a MachinePool that waits for its nodes is the effect, not the cause.
func (s *setting) neighbours(ctx context.Context, c *inspect.Cluster) (nodes []inspect.Node) {
	if s.machinePool != nil {
		nodes = append(nodes, c.Node(s.machinePool, inspect.Summary{State: inspect.Ready, Message: asks(s.machinePool)}))
	} else if s.machinePoolErr != nil {
		nodes = append(nodes, judged(refIn(s.ref.Namespace, "MachinePool", "*"), s.machinePoolErr))
	}
	if s.cluster != nil {
		nodes = append(nodes, s.clusterNode(ctx, c))
	} else if s.clusterErr != nil {
		nodes = append(nodes, judged(refIn(s.ref.Namespace, "Cluster", s.parent.Cluster), s.clusterErr))
	}
	if ref := s.parent.Spec.IdentityRef; ref != nil {
		node := judged(refIn("", ref.Kind, ref.Name), s.identityErr)
		// Only the service sees into the identity's Secret.
		if ready := conditionOf(s.pool, condition.Ready); strings.Contains(ready.Reason, "Identity") || strings.Contains(ready.Reason, "Principal") {
			node = part(s.pool, node.Ref, ready)
		}
		nodes = append(nodes, node)
	}
	if s.machinePool != nil && s.needsBootstrap() {
		nodes = append(nodes, s.bootstrapNode(ctx, c))
	}
	if s.controlPlane != nil && s.controlPlane.Spec.CredentialsSecretRef.Name != "" {
		nodes = append(nodes, c.Find(ctx, client.ObjectKey{Namespace: s.ref.Namespace, Name: s.controlPlane.Spec.CredentialsSecretRef.Name}, &corev1.Secret{}))
	}
	return nodes
}

func asks(machinePool *clusterv1.MachinePool) string {
	text := "asks for " + inspect.Count(int(ptr.Deref(machinePool.Spec.Replicas, 1)), "replica")
	if version := machinePool.Spec.Template.Spec.Version; version != "" {
		text += " of " + version
	}
	return text
}

// judged returns the node of something that was looked for with this outcome.
func judged(ref inspect.Ref, err error) inspect.Node {
	switch problem := condition.AsProblem(err); {
	case err == nil:
		return inspect.Node{Ref: ref, State: inspect.Ready}
	case problem == nil:
		return inspect.Unreadable(ref, err)
	case problem.Stalled:
		return inspect.Node{Ref: ref, State: inspect.Failed, Reason: problem.Reason, Message: problem.Message}
	default:
		return inspect.Node{Ref: ref, State: inspect.Waiting, Reason: problem.Reason, Message: problem.Message}
	}
}

func (s *setting) clusterNode(ctx context.Context, c *inspect.Cluster) inspect.Node {
	spec, wait := s.cluster.Spec, s.unprovisioned()
	node := judged(c.Ref(s.cluster), cmp.Or(s.parentErr, wait))
	if s.parent.Name != "" {
		parent := judged(refIn(s.ref.Namespace, s.parent.Kind, s.parent.Name), s.parentErr)
		switch ready := conditionOf(s.pool, condition.Ready); {
		case s.parentErr != nil:
		case wait != nil && !s.parent.Status.Ready:
			ref := spec.InfrastructureRef
			if s.parent.Kind == spec.ControlPlaneRef.Kind {
				ref = spec.ControlPlaneRef
			}
			parent = awaited(ctx, c, s.ref.Namespace, ref, "its provider has not made it ready")
		case ready.Reason == "WaitingForSecurityGroups", ready.Reason == link.WaitingForEKS, ready.Reason == link.WaitingForROSA:
			parent = part(s.pool, parent.Ref, ready)
		default:
			parent.Message = "in " + s.parent.Spec.Region
		}
		if node.Children = []inspect.Node{parent}; node.State == inspect.Ready {
			node.State = parent.State
		}
	}
	if ptr.Deref(spec.Paused, false) {
		node.State, node.Reason, node.Message = inspect.Paused, "Paused", "spec.paused stops all work on its pools; set that to false"
	}
	return node
}

func (s *setting) bootstrapNode(ctx context.Context, c *inspect.Cluster) inspect.Node {
	config := s.machinePool.Spec.Template.Spec.Bootstrap.ConfigRef
	switch {
	case s.secret == "" && config.Name != "":
		return awaited(ctx, c, s.ref.Namespace, config, "its provider has not made the bootstrap data")
	case s.secret == "":
		return judged(refIn(s.ref.Namespace, "Secret", "*"), condition.Waiting(link.WaitingForBootstrap,
			"MachinePool %s has no bootstrap data; set configRef or dataSecretName in its spec.template.spec.bootstrap", s.machinePool.Name))
	}
	node := c.Find(ctx, client.ObjectKey{Namespace: s.ref.Namespace, Name: s.secret}, &corev1.Secret{})
	switch ready := conditionOf(s.pool, condition.Ready); {
	case node.State == inspect.Waiting:
		node.Message += "; MachinePool " + s.machinePool.Name + " names it for its bootstrap data"
	case ready.Reason == link.WaitingForBootstrap:
		// Only the service sees into it.
		node = part(s.pool, node.Ref, ready)
	}
	return node
}

// awaited describes another provider's object, of any kind, in its own words if it has any.
func awaited(ctx context.Context, c *inspect.Cluster, namespace string, ref clusterv1.ContractVersionedObjectReference, otherwise string) inspect.Node {
	node := inspect.Node{Ref: refIn(namespace, ref.Kind, ref.Name), State: inspect.Waiting, Reason: "NotReady", Message: otherwise}
	mapping, err := c.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		node.Message += ": " + err.Error()
		return node
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	if found := c.Find(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, object); found.State != inspect.Ready && found.State != inspect.Unknown {
		found.Message = cmp.Or(found.Message, otherwise)
		return found
	}
	return node
}
