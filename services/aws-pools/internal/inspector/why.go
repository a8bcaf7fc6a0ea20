package inspector

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/plan"
	rosaplan "quintet.dev/services/aws-pools/internal/rosa/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// Why returns a pool's neighbours in Kubernetes, then its parts in AWS or OCM.
func Why(ctx context.Context, c *inspect.Cluster, pool client.Object) (inspect.Node, error) {
	s, summary := observe(ctx, c, c.Ref(pool), pool), Summary(pool)
	// A ROSA pool that was handed over does not report that its Cluster is paused.
	if why := s.paused(); why != nil && summary.State != inspect.Paused {
		summary = inspect.Summary{State: inspect.Paused, Reason: "Paused", Message: why.Error()}
	}
	neighbours := s.neighbours(ctx, c)
	// Deletion needs none of them, so one that has gone first is not to blame.
	if pool.GetDeletionTimestamp() != nil {
		neighbours = slices.DeleteFunc(neighbours, func(n inspect.Node) bool { return n.State == inspect.Waiting })
	}
	return c.Node(pool, summary, append(neighbours, s.parts()...)...), nil
}

// parts returns what the pool has outside Kubernetes, as its conditions record it.
func (s *setting) parts() []inspect.Node {
	var nodes []inspect.Node
	add := func(ref inspect.Ref, conditionType string) {
		nodes = append(nodes, part(s.pool, ref, conditionOf(s.pool, conditionType)))
	}
	addIfReported := func(ref inspect.Ref, conditionType string) {
		if conditionOf(s.pool, conditionType).Status != "" {
			add(ref, conditionType)
		}
	}
	switch pool := s.pool.(type) {
	case *infrav1.AWSMachinePool:
		add(inAWS("LaunchTemplate", pool.Name), plan.LaunchTemplateReady)
		describeTemplate(&nodes[0], pool.Status.LaunchTemplateID, pool.Status.LaunchTemplateVersion)
		add(inAWS("AutoScalingGroup", pool.Name), plan.ASGReady)
		addIfReported(inAWS("LifecycleHooks", pool.Name), plan.LifecycleHookReady)
		addIfReported(inAWS("InstanceRefresh", pool.Name), plan.InstancesReplaced)
	case *infrav1.AWSManagedMachinePool:
		names, recorded := nodegroup.RecordedNames(pool)
		if !recorded {
			names = nodegroup.Names{Nodegroup: nodegroup.Name(pool), Template: nodegroup.TemplateName(pool, s.parent.Name)}
		}
		addIfReported(inAWS("Role", pool.Spec.RoleName), nodegroup.RoleReady)
		if names.Template != "" || conditionOf(pool, plan.LaunchTemplateReady).Status == metav1.ConditionFalse {
			add(inAWS("LaunchTemplate", cmp.Or(names.Template, pool.Status.LaunchTemplateID, names.Nodegroup)), plan.LaunchTemplateReady)
			describeTemplate(&nodes[len(nodes)-1], pool.Status.LaunchTemplateID, pool.Status.LaunchTemplateVersion)
		}
		add(inAWS("Nodegroup", names.Nodegroup), nodegroup.NodegroupReady)
		addIfReported(inAWS("NodegroupUpdate", names.Nodegroup), nodegroup.NodesUpToDate)
		addIfReported(inAWS("LifecycleHooks", names.Nodegroup), plan.LifecycleHookReady)
	case *infrav1.AWSFargateProfile:
		addIfReported(inAWS("Role", pool.Spec.RoleName), profile.RoleReady)
		add(inAWS("FargateProfile", profile.Name(pool)), profile.ProfileReady)
	case *infrav1.ROSAMachinePool:
		nodes = rosaParts(pool)
	}
	return nodes
}

func part(pool client.Object, ref inspect.Ref, c metav1.Condition) inspect.Node {
	node := inspect.Node{Ref: ref, State: inspect.Waiting, Reason: c.Reason, Message: c.Message}
	switch stalled := conditionOf(pool, condition.Stalled); {
	case c.Status == "":
		node.State, node.Reason, node.Message = inspect.Unknown, "NotReported", "the status does not record it"
	case c.Status == metav1.ConditionTrue:
		node.State = inspect.Ready
	case failure(c.Reason), stalled.Status == metav1.ConditionTrue && stalled.Reason == c.Reason:
		node.State = inspect.Failed
	}
	// A pass that stops early leaves the later parts' conditions as they were.
	if ready := conditionOf(pool, condition.Ready); node.State != inspect.Ready && c.Status != "" && ready.Reason != c.Reason && early(ready.Reason) {
		node.State = inspect.Unknown
	}
	return node
}

// early reports whether a pool with this reason has not come as far as comparing its parts with the spec.
func early(reason string) bool {
	return slices.Contains([]string{"CallFailed", "WaitingForMachinePool", "IdentityNotFound", "WaitingForOCMCredentials", "WaitingForRosaControlPlane"}, reason) ||
		strings.HasPrefix(reason, "WaitingForCluster")
}

func describeTemplate(node *inspect.Node, id, version string) {
	if node.Message == "" && id != "" {
		node.Message = id + ", version " + version
	}
}

func rosaParts(pool *infrav1.ROSAMachinePool) []inspect.Node {
	ready, own, upgrade := conditionOf(pool, condition.Ready), conditionOf(pool, rosaplan.PoolReady), conditionOf(pool, rosaplan.Upgrading)
	var nodes []inspect.Node
	// These are in Ready alone.
	switch ready.Reason {
	case "WaitingForOCMCredentials", "InvalidOCMCredentials", "OCMLoginRefused":
		nodes = append(nodes, part(pool, inspect.Ref{System: "ocm", Kind: "Login", Name: pool.Labels[clusterv1.ClusterNameLabel]}, ready))
	case "OCMRefused", "InstancesNotFound", "Deleting":
		own = ready
	}
	nodes = append(nodes, part(pool, nodePoolRef(pool), own))

	// This condition is true while there is work, and false when there is none or it cannot start.
	switch {
	case upgrade.Status == "" || upgrade.Reason == "upgraded":
		return nodes
	case upgrade.Reason == "Held":
		upgrade.Status = metav1.ConditionTrue
	case ready.Reason == "UpgradeFailed":
		upgrade = ready
	default:
		upgrade.Status = metav1.ConditionFalse
	}
	return append(nodes, part(pool, inspect.Ref{System: "ocm", Kind: "Upgrade", Name: pool.Spec.NodePoolName}, upgrade))
}
