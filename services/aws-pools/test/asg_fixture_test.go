package test

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/shared/condition"
)

const plainSpec = `{minSize: 0, maxSize: 5, awsLaunchTemplate: {instanceType: m5.large}}`

// add makes an AWSMachinePool of two replicas in f's cluster, which goes when the scenario ends.
func (f fixture) add(name, spec string) fixture {
	GinkgoHelper()
	return f.addPool("AWSMachinePool", name, spec, "")
}

// addReady is add, and a wait until the pool is ready.
func (f fixture) addReady(name, spec string) fixture {
	GinkgoHelper()
	f = f.add(name, spec)
	Eventually(f.ready).Should(beTrue)
	return f
}

// remove deletes the pool as a user would, through its MachinePool.
func (f fixture) remove() {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(k8s.Delete(ctx, &clusterv1.MachinePool{ObjectMeta: f.meta()}))).To(Succeed())
	Eventually(f.gone).Should(BeTrue())
}

func (f fixture) gone() bool {
	return apierrors.IsNotFound(k8s.Get(ctx, client.ObjectKey{Namespace: f.namespace, Name: f.name}, &infrav1.AWSMachinePool{}))
}

func (f fixture) pool() *infrav1.AWSMachinePool {
	return get(&infrav1.AWSMachinePool{ObjectMeta: f.meta()})
}

func (f fixture) condition(conditionType string) metav1.Condition {
	if c := condition.Get(f.pool(), conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

func (f fixture) ready() metav1.Condition { return f.condition(condition.Ready) }

// awaitPolls returns once the service has read the pool's group three more times.
func (f fixture) awaitPolls() {
	GinkgoHelper()
	since := calls.mark()
	Eventually(func() int { return len(since.polls(f.name)) }).Should(BeNumerically(">=", 3))
}

func (f fixture) groups() []astypes.AutoScalingGroup {
	return must(scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{f.name}})).AutoScalingGroups
}

// group is empty if there is none.
func (f fixture) group() astypes.AutoScalingGroup {
	return append(f.groups(), astypes.AutoScalingGroup{})[0]
}

func (f fixture) groupTags() map[string]string {
	tags := map[string]string{}
	for _, tag := range f.group().Tags {
		tags[*tag.Key] = *tag.Value
	}
	return tags
}

// providerIDs are those of the instances that the group has in AWS.
func (f fixture) providerIDs() (ids []string) {
	for _, instance := range f.group().Instances {
		ids = append(ids, "aws:///"+*instance.AvailabilityZone+"/"+*instance.InstanceId)
	}
	slices.Sort(ids)
	return ids
}

// instances returns the group's running instances, also those that outlive it.
func (f fixture) instances() (instances []ec2types.Instance) {
	for _, reservation := range must(compute.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
		{Name: aws.String("tag:aws:autoscaling:groupName"), Values: []string{f.name}},
		{Name: aws.String("instance-state-name"), Values: []string{"running"}},
	}})).Reservations {
		instances = append(instances, reservation.Instances...)
	}
	return instances
}

func (f fixture) templates() []ec2types.LaunchTemplate {
	return must(compute.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{
		Filters: []ec2types.Filter{{Name: aws.String("launch-template-name"), Values: []string{f.name}}},
	})).LaunchTemplates
}

func (f fixture) versions() []ec2types.LaunchTemplateVersion {
	return must(compute.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateName: &f.name})).LaunchTemplateVersions
}

func (f fixture) latest() *ec2types.ResponseLaunchTemplateData {
	versions := f.versions()
	return versions[len(versions)-1].LaunchTemplateData
}

func (f fixture) refreshes() (statuses []string) {
	for _, refresh := range must(scaling.DescribeInstanceRefreshes(ctx, &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &f.name})).InstanceRefreshes {
		statuses = append(statuses, string(refresh.Status))
	}
	return statuses
}

// awaitReported waits until the pool reports the n instances that AWS has.
func (f fixture) awaitReported(n int) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		pool, ids := f.pool(), f.providerIDs()
		g.Expect(ids).To(HaveLen(n))
		g.Expect(pool.Spec.ProviderIDList).To(Equal(ids))
		g.Expect(pool.Status.Replicas).To(BeEquivalentTo(n))
		g.Expect(pool.Status.Instances).To(HaveLen(n))
		g.Expect(f.ready()).To(beTrue)
	}).Should(Succeed())
}

// awaitRunning also waits for Cluster API to match each instance with a Node.
func (f fixture) awaitRunning(n int) {
	GinkgoHelper()
	f.awaitReported(n)
	Eventually(f.machinePool).Should(And(
		HaveField("Status.Phase", "Running"), HaveField("Status.NodeRefs", HaveLen(n)), HaveField("Spec.ProviderIDList", f.providerIDs())))
}

func (f fixture) expectNothingInAWS() {
	GinkgoHelper()
	Expect(f.groups()).To(BeEmpty())
	Expect(f.templates()).To(BeEmpty())
	Expect(f.instances()).To(BeEmpty())
}
