package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/test/kit/proof"
)

func init() {
	scenarios = append(scenarios, nodegroupLife)
	states = append(states, (*account).nodegroupState)
	// The hash covers the run's own names.
	volatile = append(volatile, `^AWSManagedMachinePool .*quintet.dev/rolled=v1-(\w+)`)
}

// managedPool has one zone, so that masking the instances' IDs leaves their order out of the state.
func managedPool(instanceType, key string) string {
	return fmt.Sprintf(`
---
{apiVersion: v1, kind: Secret, metadata: {namespace: "${RUN}", name: join}, stringData: {value: join}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedMachinePool
metadata: {namespace: "${RUN}", name: "${RUN}"}
spec:
  eksNodegroupName: "${RUN}-nodes"
  roleName: "${RUN}-nodes"
  availabilityZones: [%sa]
  awsLaunchTemplate: {instanceType: %s}
  labels: {%[3]s: demo}
  additionalTags: {%[3]s: demo}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {namespace: "${RUN}", name: nodes}
spec:
  clusterName: demo
  replicas: 1
  template:
    spec:
      clusterName: demo
      version: v1.34.3
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSManagedMachinePool, name: "${RUN}"}`, region, instanceType, key)
}

func nodegroupLife(a *account) proof.Scenario {
	return proof.Scenario{
		Name: "nodegroup", Spacing: 5,
		Steps: []proof.Step{
			proof.Apply(eksCluster+managedPool("m5.large", "team"),
				`^aws nodegroup is.status=ACTIVE`, `^aws nodegroup is.labels.team=demo`, `^aws nodegroup is.groupTags.team=demo`,
				`^aws nodegroup is.instances\[0\]=m5.large, reported`, `^aws nodeRole is.team=demo`, `!is.rolls\[0\]`, `^MachinePool .* spec.providerIDList\[0\]=`),
			proof.Apply(managedPool("c5.large", "owner"),
				`^aws nodegroup is.instances\[0\]=c5.large, reported`, `is.rolls\[0\]=Successful`, `!is.rolls\[1\]`, `^aws nodegroup is.labels.owner=demo`,
				`^aws nodegroup is.tags.owner=demo`, `^aws nodeTemplate is.owner=demo`, `!^aws .*team`, `!quintet.dev/rolling`),
			proof.Delete(managedPool("c5.large", "owner"), `!^aws `, `!MachinePool `),
		},
		Invariants: []func(context.Context, *proof.Run) error{a.nodegroupIsCovered},
		History: []string{
			// A new node group starts from the first version and is never rolled. A second roll is not excused.
			`^AWSManagedMachinePool .* status.launchTemplateVersion=`, `^aws nodegroup is.rolls\[0\]=Successful`,
		},
		Tamper: map[string]func(context.Context, *proof.Run) error{
			"node group deleted": func(ctx context.Context, r *proof.Run) error {
				_, err := a.eks.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: new(r.Prefix + "_demo"), NodegroupName: nodesName(r)})
				return err
			},
			"node group edited": func(ctx context.Context, r *proof.Run) error {
				_, err := a.eks.UpdateNodegroupConfig(ctx, &eks.UpdateNodegroupConfigInput{
					ClusterName: new(r.Prefix + "_demo"), NodegroupName: nodesName(r),
					Labels: &ekstypes.UpdateLabelsPayload{AddOrUpdateLabels: map[string]string{"team": "edited"}},
				})
				return err
			},
		},
	}
}

// nodesName is that of a run's node group and of its role.
func nodesName(r *proof.Run) *string { return new(r.Prefix + "-nodes") }

// nodegroupParts has nil for what does not exist.
type nodegroupParts struct {
	group    *ekstypes.Nodegroup
	role     *iamtypes.Role
	template *ec2types.LaunchTemplate
}

func (a *account) nodegroupParts(ctx context.Context, r *proof.Run) (parts nodegroupParts, err error) {
	if out, err := a.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: new(r.Prefix + "_demo"), NodegroupName: nodesName(r)}); err == nil {
		parts.group = out.Nodegroup
	} else if !errors.As(err, new(*ekstypes.ResourceNotFoundException)) {
		return parts, err
	}
	if out, err := a.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: nodesName(r)}); err == nil {
		parts.role = out.Role
	} else if !errors.As(err, new(*iamtypes.NoSuchEntityException)) {
		return parts, err
	}
	out, err := a.compute.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{
		Filters: []ec2types.Filter{{Name: new("launch-template-name"), Values: []string{"demo-" + r.Prefix}}},
	})
	if err == nil && len(out.LaunchTemplates) > 0 {
		parts.template = &out.LaunchTemplates[0]
	}
	return parts, err
}

// onEKS is true only in a run that can have a node group, which spares the others its reads.
func (a *account) onEKS(ctx context.Context, r *proof.Run) (bool, error) {
	var cluster clusterv1.Cluster
	err := a.k8s.Get(ctx, client.ObjectKey{Namespace: r.Prefix, Name: "demo"}, &cluster)
	return cluster.Spec.ControlPlaneRef.Kind == "AWSManagedControlPlane", client.IgnoreNotFound(err)
}

func (a *account) managedPool(ctx context.Context, r *proof.Run) (pool infrav1.AWSManagedMachinePool, err error) {
	err = a.k8s.Get(ctx, client.ObjectKey{Namespace: r.Prefix, Name: r.Prefix}, &pool)
	return pool, client.IgnoreNotFound(err)
}

func (a *account) nodegroupState(ctx context.Context, r *proof.Run) (map[string]any, error) {
	if possible, err := a.onEKS(ctx, r); !possible {
		return nil, err
	}
	parts, err := a.nodegroupParts(ctx, r)
	things := map[string]any{}
	if parts.role != nil {
		tags := map[string]string{}
		for _, tag := range parts.role.Tags {
			tags[*tag.Key] = *tag.Value
		}
		things["nodeRole"] = tags
	}
	if parts.template != nil {
		tags := map[string]string{}
		for _, tag := range parts.template.Tags {
			tags[*tag.Key] = *tag.Value
		}
		things["nodeTemplate"] = tags
	}
	if g := parts.group; g != nil && err == nil {
		state := map[string]any{"status": g.Status, "labels": g.Labels, "tags": g.Tags, "scaling": g.ScalingConfig, "role": g.NodeRole}
		things["nodegroup"] = state
		if err = errors.Join(a.addRolls(ctx, g, state), a.addMembers(ctx, r, g, state)); errors.As(err, new(*ekstypes.ResourceNotFoundException)) {
			return things, nil
		}
	}
	return things, err
}

func (a *account) addRolls(ctx context.Context, g *ekstypes.Nodegroup, state map[string]any) error {
	var rolls []ekstypes.UpdateStatus
	for pages := eks.NewListUpdatesPaginator(a.eks, &eks.ListUpdatesInput{Name: g.ClusterName, NodegroupName: g.NodegroupName}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, id := range page.UpdateIds {
			out, err := a.eks.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: g.ClusterName, NodegroupName: g.NodegroupName, UpdateId: &id})
			if err != nil {
				return err
			}
			if out.Update.Type == ekstypes.UpdateTypeVersionUpdate {
				rolls = append(rolls, out.Update.Status)
				state["rolls"] = rolls
			}
		}
	}
	return nil
}

func (a *account) addMembers(ctx context.Context, r *proof.Run, g *ekstypes.Nodegroup, state map[string]any) error {
	pool, err := a.managedPool(ctx, r)
	if err != nil || g.Resources == nil {
		return err
	}
	out, err := a.scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{*g.Resources.AutoScalingGroups[0].Name}})
	if err != nil || len(out.AutoScalingGroups) == 0 {
		return err
	}
	tags, instances := map[string]string{}, []string{}
	for _, tag := range out.AutoScalingGroups[0].Tags {
		tags[*tag.Key] = *tag.Value
	}
	for _, instance := range out.AutoScalingGroups[0].Instances {
		text := *instance.InstanceType
		if slices.Contains(pool.Spec.ProviderIDList, providerID(instance)) {
			text += ", reported"
		}
		instances = append(instances, text)
	}
	state["groupTags"], state["instances"] = tags, instances
	return nil
}

// nodegroupIsCovered requires that a node group has its role and template, and that a finalizer covers
// all three. Reading on both sides of the pool keeps a creation or deletion in between from counting.
func (a *account) nodegroupIsCovered(ctx context.Context, r *proof.Run) error {
	before, err := a.nodegroupParts(ctx, r)
	if err != nil || before == (nodegroupParts{}) {
		return err
	}
	pool, err := a.managedPool(ctx, r)
	whole := before.group == nil || before.role != nil && before.template != nil
	if err != nil || whole && len(pool.Finalizers) > 0 {
		return err
	}
	after, err := a.nodegroupParts(ctx, r)
	switch {
	case err != nil:
		return err
	case !whole && after.group != nil && *after.group.NodegroupArn == *before.group.NodegroupArn:
		return errors.New("the node group has outlived its role or template")
	case len(pool.Finalizers) == 0 && before.role != nil && after.role != nil && *before.role.RoleId == *after.role.RoleId,
		len(pool.Finalizers) == 0 && before.template != nil && after.template != nil && *before.template.LaunchTemplateId == *after.template.LaunchTemplateId:
		return errors.New("no finalizer covers the node group's role or template")
	}
	return nil
}

func TestNodegroupFields(t *testing.T) {
	base := func(spec string) string { return manifest(nodegroup.Kind, spec) }
	// The service writes providerIDList itself, and reads it back to keep its order.
	seen := nodegroup.Seen{
		Group:   &resource.Nodegroup{Groups: []string{"asg"}},
		Members: []nodegroup.Members{{Group: &resource.Group{Instances: []resource.Instance{{ID: "i-1", Zone: "a"}, {ID: "i-2", Zone: "a"}}}}},
	}
	proof.Fields[*infrav1.AWSManagedMachinePool]{
		CRD:   crd("awsmanagedmachinepools"),
		Bases: []string{base(""), base(`availabilityZones: [a], remoteAccess: {}`)},
		Within: map[string][]string{"spec.awsLaunchTemplate": {
			base(""), base(`awsLaunchTemplate: {}`),
			base(`awsLaunchTemplate: {rootVolume: {size: 20, type: gp3}, nonRootVolumes: [{deviceName: /dev/sdb, size: 20, type: gp3}]}`),
		}},
		Values: map[string][]string{"spec.providerIDList": {`["aws:///a/i-2", "aws:///a/i-1"]`}},
		Plan: func(pool *infrav1.AWSManagedMachinePool) (any, []string, error) {
			outside, warnings, err := nodegroup.Render(pool, nil)
			return []any{outside, seen.ProviderIDs(pool.Spec.ProviderIDList)}, warnings, err
		},
	}.Test(t)
}
