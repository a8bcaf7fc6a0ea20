package test

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/shared/condition"
)

const sharedNodeRole = "eks-nodegroup.cluster-api-provider-aws.sigs.k8s.io"

// nodegroupFixture is an AWSManagedMachinePool with the default name in EKS.
type nodegroupFixture struct{ fixture }

func nodegroupIn(cluster fixture, name string) nodegroupFixture {
	cluster.name = name
	return nodegroupFixture{cluster}
}

func (f nodegroupFixture) create(spec, templateSpec string) nodegroupFixture {
	GinkgoHelper()
	return nodegroupFixture{f.addPool("AWSManagedMachinePool", f.name, spec, templateSpec)}
}

func (f nodegroupFixture) awsName() string { return f.namespace + "_" + f.name }

func (f nodegroupFixture) key() *infrav1.AWSManagedMachinePool {
	return &infrav1.AWSManagedMachinePool{ObjectMeta: f.meta()}
}

func (f nodegroupFixture) object() *infrav1.AWSManagedMachinePool { return get(f.key()) }

func (f nodegroupFixture) ready() metav1.Condition { return conditionOf(f.key(), condition.Ready) }

func (f nodegroupFixture) upToDate() metav1.Condition {
	return conditionOf(f.key(), "EKSNodegroupUpToDate")
}

func (f nodegroupFixture) gone() bool { return isGone(f.key()) }

func (f nodegroupFixture) inEKS() (*ekstypes.Nodegroup, error) {
	out, err := eksAPI.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: new(f.eksName()), NodegroupName: new(f.awsName())})
	if err != nil {
		return nil, err
	}
	return out.Nodegroup, nil
}

// members returns the Auto Scaling group of a node group that is running.
func (f nodegroupFixture) members() astypes.AutoScalingGroup {
	GinkgoHelper()
	name := *must(f.inEKS()).Resources.AutoScalingGroups[0].Name
	return must(scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})).AutoScalingGroups[0]
}

// memberTags returns each tag of the Auto Scaling group as "KEY=VALUE PROPAGATED".
func (f nodegroupFixture) memberTags() (tags []string) {
	for _, tag := range f.members().Tags {
		tags = append(tags, fmt.Sprintf("%s=%s %t", *tag.Key, *tag.Value, *tag.PropagateAtLaunch))
	}
	return tags
}

func (f nodegroupFixture) hookNames() (names []string) {
	in := &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: f.members().AutoScalingGroupName}
	for _, hook := range must(scaling.DescribeLifecycleHooks(ctx, in)).LifecycleHooks {
		names = append(names, *hook.LifecycleHookName)
	}
	return names
}

// rolls returns the states of the node group's version updates.
func (f nodegroupFixture) rolls() (states []string) {
	GinkgoHelper()
	for pages := eks.NewListUpdatesPaginator(eksAPI, &eks.ListUpdatesInput{Name: new(f.eksName()), NodegroupName: new(f.awsName())}); pages.HasMorePages(); {
		for _, id := range must(pages.NextPage(ctx)).UpdateIds {
			update := must(eksAPI.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: new(f.eksName()), NodegroupName: new(f.awsName()), UpdateId: &id})).Update
			if update.Type == ekstypes.UpdateTypeVersionUpdate {
				states = append(states, string(update.Status))
			}
		}
	}
	return states
}

// preexist makes the node group in EKS as someone else would have. The template may be nil.
func (f nodegroupFixture) preexist(tags map[string]string, template *ekstypes.LaunchTemplateSpecification) {
	GinkgoHelper()
	role := must(iamAPI.GetRole(ctx, &iam.GetRoleInput{RoleName: new(sharedNodeRole)})).Role
	in := &eks.CreateNodegroupInput{
		ClusterName: new(f.eksName()), NodegroupName: new(f.awsName()), NodeRole: role.Arn, Tags: tags,
		Subnets: f.subnets("private-us-east-1a"), LaunchTemplate: template,
	}
	if template == nil {
		in.AmiType = ekstypes.AMITypesAl2X8664
	}
	must(eksAPI.CreateNodegroup(ctx, in))
	Eventually(f.inEKS).Should(HaveField("Status", ekstypes.NodegroupStatusActive))
}
