package front

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	. "github.com/onsi/gomega"
)

const invalidParameter = "InvalidParameterException"

// cluster makes one of Kubernetes 1.33, and a role of the same name that the service may assume.
func (b bench) cluster(name *string, service string) (client *eks.Client, role *string) {
	role = must(iam.NewFromConfig(b.config).CreateRole(b.ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: new(
		fmt.Sprintf(`{"Statement":[{"Effect":"Allow","Principal":{"Service":%q},"Action":"sts:AssumeRole"}]}`, service))})).Role.Arn
	client = eks.NewFromConfig(b.config)
	must(client.CreateCluster(b.ctx, &eks.CreateClusterInput{Name: name, Version: new("1.33"), RoleArn: role, ResourcesVpcConfig: &types.VpcConfigRequest{}}))
	return client, role
}

func nodegroupLife(b bench) {
	name := new("managed")
	client, role := b.cluster(name, "ec2.amazonaws.com")
	read := &eks.DescribeNodegroupInput{ClusterName: name, NodegroupName: name}
	later := func() *types.Nodegroup {
		b.wait()
		return must(client.DescribeNodegroup(b.ctx, read)).Nodegroup
	}
	b.Expect(must(client.CreateNodegroup(b.ctx, &eks.CreateNodegroupInput{ClusterName: name, NodegroupName: name, NodeRole: role, Subnets: b.subnets, Tags: map[string]string{"a": "1"}})).Nodegroup).
		To(And(HaveField("Status", types.NodegroupStatusCreating), HaveField("Version", new("1.33")), HaveField("RemoteAccess", BeNil())))
	n := later()
	group := n.Resources.AutoScalingGroups[0].Name
	must(client.TagResource(b.ctx, &eks.TagResourceInput{ResourceArn: n.NodegroupArn, Tags: map[string]string{"b": "2"}}))
	must(client.UntagResource(b.ctx, &eks.UntagResourceInput{ResourceArn: n.NodegroupArn, TagKeys: []string{"a"}}))
	must(b.scaling.SetDesiredCapacity(b.ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: group, DesiredCapacity: new(int32(1))}))
	b.Expect(later()).To(And(HaveField("Tags", map[string]string{"b": "2"}), HaveField("ScalingConfig.DesiredSize", new(int32(1)))))

	config := &eks.UpdateNodegroupConfigInput{
		ClusterName: name, NodegroupName: name, ClientRequestToken: new("same"), ScalingConfig: &types.NodegroupScalingConfig{DesiredSize: new(int32(2))},
		Labels: &types.UpdateLabelsPayload{AddOrUpdateLabels: map[string]string{"l": "v"}},
	}
	b.Expect(must(client.UpdateNodegroupConfig(b.ctx, config)).Update.Id).To(Equal(must(client.UpdateNodegroupConfig(b.ctx, config)).Update.Id))
	upgrade := &eks.UpdateNodegroupVersionInput{ClusterName: name, NodegroupName: name, Version: new("1.34")}
	b.Expect(errorOf(client.UpdateNodegroupVersion(b.ctx, upgrade))).To(beRefused("ResourceInUseException"))
	b.Expect(later().Labels).To(HaveKey("l"))
	before := b.group(*group).Instances
	b.Expect(before).To(HaveLen(2))

	b.Expect(errorOf(client.UpdateNodegroupVersion(b.ctx, upgrade))).To(beRefused(invalidParameter))
	must(client.UpdateClusterVersion(b.ctx, &eks.UpdateClusterVersionInput{Name: name, Version: new("1.34")}))
	b.Expect(must(client.DescribeCluster(b.ctx, &eks.DescribeClusterInput{Name: name})).Cluster.Version).To(Equal(new("1.34")))
	b.steer(*name, Steering{Fail: true, Issue: "nodes do not join"})
	id := must(client.UpdateNodegroupVersion(b.ctx, upgrade)).Update.Id
	b.Expect(later()).To(And(HaveField("Version", new("1.33")), HaveField("Status", types.NodegroupStatusDegraded), HaveField("Health.Issues", HaveLen(1))))
	b.Expect(must(client.DescribeUpdate(b.ctx, &eks.DescribeUpdateInput{Name: name, NodegroupName: name, UpdateId: id})).Update.Status).To(Equal(types.UpdateStatusFailed))
	b.steer(*name, Steering{})
	upgrade.ClientRequestToken = new("again")
	must(client.UpdateNodegroupVersion(b.ctx, upgrade))
	b.Expect(later().ReleaseVersion).To(Equal(new("1.34.0-20260101")))
	b.Expect(b.group(*group).Instances).To(And(HaveLen(2), Not(ContainElement(HaveField("InstanceId", before[0].InstanceId)))))

	b.Expect(errorOf(client.DeleteCluster(b.ctx, &eks.DeleteClusterInput{Name: name}))).To(beRefused("ResourceInUseException"))
	must(client.DeleteNodegroup(b.ctx, &eks.DeleteNodegroupInput{ClusterName: name, NodegroupName: name}))
	b.wait()
	b.Expect(errorOf(client.DescribeNodegroup(b.ctx, read))).To(beRefused("ResourceNotFoundException"))
	b.Expect(b.groups(*group)).To(BeEmpty())
	must(client.DeleteCluster(b.ctx, &eks.DeleteClusterInput{Name: name}))
	b.Expect(errorOf(client.ListNodegroups(b.ctx, &eks.ListNodegroupsInput{ClusterName: name}))).To(beRefused("ResourceNotFoundException"))
}

func nodegroupRefusals(b bench) {
	name := new("strict")
	client, role := b.cluster(name, "ec2.amazonaws.com")
	custom := &types.LaunchTemplateSpecification{Id: b.template(*name, data{ImageId: new(image)})}
	type input = eks.CreateNodegroupInput
	create := func(edit func(*input)) (*eks.CreateNodegroupOutput, error) {
		in := &input{ClusterName: name, NodegroupName: name, NodeRole: role, Subnets: b.subnets}
		edit(in)
		return client.CreateNodegroup(b.ctx, in)
	}
	for mistake, edit := range map[string]func(*input){
		"some of the sizes":           func(in *input) { in.ScalingConfig = &types.NodegroupScalingConfig{DesiredSize: new(int32(1))} },
		"an unknown subnet":           func(in *input) { in.Subnets = []string{"subnet-0"} },
		"a malformed role":            func(in *input) { in.NodeRole = name },
		"an unknown role":             func(in *input) { in.NodeRole = new(*role + "-not") },
		"another minor's release":     func(in *input) { in.ReleaseVersion = new("1.32.0-20260101") },
		"a type beside its own image": func(in *input) { in.LaunchTemplate, in.AmiType = custom, types.AMITypesAl2X8664 },
		"a disk beside a template":    func(in *input) { in.LaunchTemplate, in.DiskSize = custom, new(int32(30)) },
		"a taint in Kubernetes' form": func(in *input) { in.Taints = []types.Taint{{Key: name, Effect: "NoSchedule"}} },
	} {
		b.Expect(errorOf(create(edit))).To(beRefused(invalidParameter), mistake)
	}
	b.Expect(must(create(func(in *input) { in.LaunchTemplate = custom })).Nodegroup).To(And(
		HaveField("AmiType", types.AMITypesCustom), HaveField("ReleaseVersion", new(image)), HaveField("DiskSize", BeNil()), HaveField("LaunchTemplate.Version", new("1"))))
	b.Expect(errorOf(create(func(*input) {}))).To(beRefused("ResourceInUseException"))
	b.wait()
	b.Expect(errorOf(client.UpdateNodegroupVersion(b.ctx, &eks.UpdateNodegroupVersionInput{ClusterName: name, NodegroupName: name, LaunchTemplate: custom, Version: new("1.33")}))).
		To(beRefused(invalidParameter))
}

func fargate(b bench) {
	cluster := new("serverless")
	client, role := b.cluster(cluster, "eks-fargate-pods.amazonaws.com")
	create := func(name string, selectors int) error {
		in := &eks.CreateFargateProfileInput{ClusterName: cluster, FargateProfileName: &name, PodExecutionRoleArn: role, Subnets: b.subnets}
		for i := range selectors {
			in.Selectors = append(in.Selectors, types.FargateProfileSelector{Namespace: new(fmt.Sprint("team-", i))})
		}
		return errorOf(client.CreateFargateProfile(b.ctx, in))
	}
	remove := func(name string) error {
		return errorOf(client.DeleteFargateProfile(b.ctx, &eks.DeleteFargateProfileInput{ClusterName: cluster, FargateProfileName: &name}))
	}
	b.Expect(create("first", maxSelectors+1)).To(beRefused(invalidParameter))
	b.Expect(create("first", maxSelectors)).To(Succeed())
	b.Expect(create("second", 1)).To(beRefused("ResourceInUseException"))
	b.wait()
	b.Expect(create("second", 1)).To(Succeed())
	b.wait()
	b.steer("first", Steering{Fail: true})
	b.Expect(remove("first")).To(Succeed())
	b.Expect(remove("second")).To(beRefused("ResourceInUseException"))
	b.wait()
	b.Expect(remove("second")).To(Succeed())
	b.wait()
	b.Expect(must(client.ListFargateProfiles(b.ctx, &eks.ListFargateProfilesInput{ClusterName: cluster})).FargateProfileNames).To(ConsistOf("first"))
	b.Expect(must(client.DescribeFargateProfile(b.ctx, &eks.DescribeFargateProfileInput{ClusterName: cluster, FargateProfileName: new("first")})).FargateProfile.Status).
		To(Equal(types.FargateProfileStatusDeleteFailed))
}
