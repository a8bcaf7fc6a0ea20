package test

import (
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/shared/condition"
)

const tagPrefix = "sigs.k8s.io/cluster-api-provider-aws/"

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// fixture is a pool. Its MachinePool, bootstrap Secret, group and template have its name.
type fixture struct{ namespace, cluster, name string }

// example is the pool of deploy/examples. Scenarios that need no cluster of their own add pools to its.
var example = fixture{"aws-pools-example", "demo", "demo-workers"}

// newCluster makes a cluster in a new namespace. parentSpec is more fields of its AWSCluster.
func newCluster(namespace, name, parentSpec string) fixture {
	GinkgoHelper()
	Expect(sandbox.ApplyYAML(ctx, fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSCluster, metadata: {namespace: %[1]s, name: %[2]s}, spec: {region: %[3]s, %[4]s}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {namespace: %[1]s, name: %[2]s}
spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: %[2]s}}`, namespace, name, region, parentSpec))).To(Succeed())
	return fixture{namespace: namespace, cluster: name}
}

const plainSpec = `{minSize: 0, maxSize: 5, awsLaunchTemplate: {instanceType: m5.large}}`

// add makes a pool of two replicas in f's cluster, which goes when the scenario ends.
func (f fixture) add(name, spec string) fixture {
	GinkgoHelper()
	f.name = name
	Expect(sandbox.ApplyYAML(ctx, fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {namespace: %[1]s, name: %[3]s}, stringData: {value: join with token-1}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata: {namespace: %[1]s, name: %[3]s}
spec: %[4]s
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {namespace: %[1]s, name: %[3]s}
spec:
  clusterName: %[2]s
  replicas: 2
  template:
    spec:
      clusterName: %[2]s
      version: v1.34.3
      bootstrap: {dataSecretName: %[3]s}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachinePool, name: %[3]s}`, f.namespace, f.cluster, name, spec))).To(Succeed())
	DeferCleanup(func() {
		// Not waiting for Cluster API to pass the deletion on saves seconds.
		Expect(client.IgnoreNotFound(k8s.Delete(ctx, &infrav1.AWSMachinePool{ObjectMeta: f.meta()}))).To(Succeed())
		f.remove()
	})
	return f
}

// addReady is add, and a wait until the pool is ready.
func (f fixture) addReady(name, spec string) fixture {
	GinkgoHelper()
	f = f.add(name, spec)
	Eventually(f.ready).Should(beTrue)
	return f
}

func (f fixture) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: f.name}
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

func get[T client.Object](object T) T {
	GinkgoHelper()
	Expect(k8s.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return object
}

func patch(object client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(k8s.Patch(ctx, object, client.RawPatch(k8stypes.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

func (f fixture) pool() *infrav1.AWSMachinePool {
	return get(&infrav1.AWSMachinePool{ObjectMeta: f.meta()})
}

func (f fixture) machinePool() *clusterv1.MachinePool {
	return get(&clusterv1.MachinePool{ObjectMeta: f.meta()})
}

func (f fixture) secret() *corev1.Secret { return get(&corev1.Secret{ObjectMeta: f.meta()}) }

func (f fixture) clusterObject() *clusterv1.Cluster {
	return get(&clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: f.cluster}})
}

func (f fixture) parent() *capa.AWSCluster {
	return get(&capa.AWSCluster{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: f.cluster}})
}

func (f fixture) securityGroup(role string) string {
	return f.parent().Status.NetworkStatus.SecurityGroups[role].ID
}

// subnets returns the IDs of the stand-in's subnets, which have names like private-us-east-1a.
func (f fixture) subnets(names ...string) (ids []string) {
	for _, subnet := range f.parent().Spec.Network.Subnets {
		if slices.Contains(names, subnet.ID) {
			ids = append(ids, subnet.ResourceID)
		}
	}
	return ids
}

func (f fixture) condition(conditionType string) metav1.Condition {
	if c := condition.Get(f.pool(), conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

func (f fixture) ready() metav1.Condition { return f.condition(condition.Ready) }

var beTrue = HaveField("Status", metav1.ConditionTrue)

func beFalse(reason, message string) types.GomegaMatcher {
	return And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

// awaitPolls returns once the service has finished a pass over the pool that began after now.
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

func tagMap(tags []ec2types.Tag) map[string]string {
	out := map[string]string{}
	for _, tag := range tags {
		out[*tag.Key] = *tag.Value
	}
	return out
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
