package test

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/test/standin"
	"quintet.dev/test/kit"
)

// objectWrites leaves out events, which are sent some time after the change that they tell of.
func objectWrites(since time.Time) []kit.Request {
	return slices.DeleteFunc(must(sandbox.Writes(serviceName, since)), func(r kit.Request) bool { return r.Resource == "events" })
}

var _ = Describe("A pool", func() {
	It("of the example has one template version and a group, and its MachinePool runs", func() {
		example.awaitRunning(2)
		pool, group := example.pool(), example.group()
		tags := map[string]string{
			"Name": "demo-workers", "team": "demo", "kubernetes.io/cluster/demo": "owned", tagPrefix + "cluster/demo": "owned", tagPrefix + "role": "node",
		}
		Expect(example.groupTags()).To(Equal(tags))
		Expect(tagMap(example.templates()[0].Tags)).To(Equal(tags))
		Expect(strings.Split(*group.VPCZoneIdentifier, ",")).To(ConsistOf(example.subnets("private-us-east-1a", "private-us-east-1b", "private-us-east-1c")))
		Expect(*group.LaunchTemplate.Version).To(Equal("$Latest"))
		Expect(pool.Spec.ProviderID).To(Equal(*group.AutoScalingGroupARN))
		Expect(pool.Status).To(And(HaveField("Ready", true), HaveField("LaunchTemplateID", *group.LaunchTemplate.LaunchTemplateId), HaveField("LaunchTemplateVersion", "1")))
		Expect(pool.Annotations).To(HaveKeyWithValue(plan.LastAppliedTagsAnnotation, `{"team":"demo"}`))

		data := example.latest()
		Expect(*data.ImageId).To(Equal(image134), "the newest of the right owner and architecture")
		Expect(*data.IamInstanceProfile.Name).To(Equal("nodes.cluster-api-provider-aws.sigs.k8s.io"))
		Expect(data.SecurityGroupIds).To(ConsistOf(example.securityGroup("node"), example.securityGroup("lb")))
		Expect(base64.StdEncoding.DecodeString(*data.UserData)).To(Equal(example.secret().Data["value"]))
		Expect(example.versions()).To(HaveLen(1))
		Expect(example.refreshes()).To(BeEmpty())
	})

	It("follows its replicas and sizes, shows new instances by the next poll (report 5323), and leaves nothing when deleted", func() {
		f := example.addReady("sizes", plainSpec)

		By("refusing replicas beyond the sizes, while Cluster API still hears of the instances")
		patch(f.machinePool(), `{"spec": {"replicas": 6}}`)
		Eventually(f.ready).Should(beFalse("ReplicasOutOfRange", "6 replicas, outside spec.minSize 0 to spec.maxSize 5"))
		Expect(f.condition("Stalled")).To(beTrue)
		Expect(f.pool().Status).To(And(HaveField("Ready", true), HaveField("Replicas", BeEquivalentTo(2))))
		patch(f.pool(), `{"spec": {"minSize": 2, "maxSize": 6}}`)
		f.awaitReported(6)
		Expect(f.group()).To(And(HaveField("MinSize", HaveValue(BeEquivalentTo(2))), HaveField("MaxSize", HaveValue(BeEquivalentTo(6)))))
		Expect(f.condition("Stalled").Type).To(BeEmpty())

		patch(f.pool(), `{"spec": {"minSize": 0}}`)
		patch(f.machinePool(), `{"spec": {"replicas": 0}}`)
		f.awaitReported(0)

		By("taking its replicas from the group once an autoscaler manages them")
		patch(f.machinePool(), `{"metadata": {"annotations": {%q: "cluster-autoscaler"}}, "spec": {"replicas": 2}}`, clusterv1.ReplicasManagedByAnnotation)
		Eventually(f.machinePool).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(0))))
		since := calls.mark()
		must(scaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &f.name, DesiredCapacity: aws.Int32(1)}))
		// Nothing changes in Kubernetes, so it is the poll that finds the instance.
		Eventually(f.machinePool).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(1))))
		patch(f.pool(), `{"spec": {"maxSize": 9}}`)
		Eventually(f.group).Should(HaveField("MaxSize", HaveValue(BeEquivalentTo(9))))
		Expect(since.of("UpdateAutoScalingGroup")).To(HaveEach(HaveField("Form", Not(HaveKey("DesiredCapacity")))))
		f.awaitRunning(1)
		Expect(f.versions()).To(HaveLen(1))

		f.remove()
		f.expectNothingInAWS()
		Eventually(func() ([]corev1.Node, error) {
			var nodes corev1.NodeList
			err := k8s.List(ctx, &nodes, client.MatchingLabels{standin.NamespaceLabel: f.namespace})
			return nodes.Items, err
		}).Should(HaveLen(2), "only the example's")
	})

	It("passes every setting on to AWS, and then writes nothing, also across a restart", func() {
		spot := example.add("spot", `
  minSize: 1
  maxSize: 4
  defaultCoolDown: 90s
  defaultInstanceWarmup: 2m
  capacityRebalance: true
  suspendProcesses: {processes: {azRebalance: true}}
  subnets: [{filters: [{name: "tag:tier", values: [public]}]}, {filters: [{name: availability-zone, values: [us-east-1b]}]}]
  ignition: {storageType: UnencryptedUserData}
  awsLaunchTemplate:
    instanceType: m6g.large
    sshKeyName: default
    spotMarketOptions: {maxPrice: "0.050"}
    rootVolume: {size: 40, type: gp3, throughput: 200}
    nonRootVolumes: [{deviceName: /dev/sdb, size: 10, type: gp3, iops: 4000, encrypted: true}]
    additionalSecurityGroups: [{filters: [{name: group-name, values: [bastion]}]}]
    instanceMetadataOptions: {httpTokens: required, httpProtocolIpv6: enabled}
    privateDnsName: {enableResourceNameDnsARecord: true}`)
		mixed := example.add("mixed", `
  minSize: 1
  maxSize: 4
  availabilityZones: [us-east-1c]
  availabilityZoneSubnetType: private
  mixedInstancesPolicy:
    overrides: [{instanceType: m5.large}, {instanceType: c5.large}]
    instancesDistribution: {onDemandPercentageAboveBaseCapacity: 50, spotAllocationStrategy: capacity-optimized}
  awsLaunchTemplate: {ami: {id: `+image135+`}, capacityReservationId: cr-1, capacityReservationPreference: CapacityReservationsOnly}`)
		spot.awaitReported(2)
		mixed.awaitReported(2)

		group, data := spot.group(), spot.latest()
		Expect([]int32{*group.DefaultCooldown, *group.DefaultInstanceWarmup}).To(Equal([]int32{90, 120}))
		Expect(*group.CapacityRebalance).To(BeTrue())
		Expect(group.SuspendedProcesses).To(ConsistOf(HaveField("ProcessName", HaveValue(Equal("AZRebalance")))))
		Expect(spot.subnets("public-us-east-1b")).To(ConsistOf(*group.VPCZoneIdentifier))
		Expect([]string{*data.ImageId, *data.KeyName, *data.InstanceMarketOptions.SpotOptions.MaxPrice}).To(Equal([]string{image134Arm, "default", "0.050"}))
		Expect(data.SecurityGroupIds).To(And(HaveLen(3), ContainElement(spot.securityGroup("bastion"))))
		Expect(*data.MetadataOptions).To(And(HaveField("HttpTokens", BeEquivalentTo("required")), HaveField("HttpProtocolIpv6", BeEquivalentTo("enabled"))))
		Expect(*data.PrivateDnsNameOptions.EnableResourceNameDnsARecord).To(BeTrue())
		Expect(data.BlockDeviceMappings).To(Equal([]ec2types.LaunchTemplateBlockDeviceMapping{
			{DeviceName: new("/dev/sda1"), Ebs: &ec2types.LaunchTemplateEbsBlockDevice{
				VolumeSize: aws.Int32(40), VolumeType: "gp3", Throughput: aws.Int32(200), DeleteOnTermination: new(true),
			}},
			{DeviceName: new("/dev/sdb"), Ebs: &ec2types.LaunchTemplateEbsBlockDevice{
				VolumeSize: aws.Int32(10), VolumeType: "gp3", Iops: aws.Int32(4000), Encrypted: new(true), DeleteOnTermination: new(true),
			}},
		}))

		group, data = mixed.group(), mixed.latest()
		Expect(mixed.subnets("private-us-east-1c")).To(ConsistOf(*group.VPCZoneIdentifier))
		Expect(group.MixedInstancesPolicy.LaunchTemplate.Overrides).To(HaveExactElements(
			HaveField("InstanceType", HaveValue(Equal("m5.large"))), HaveField("InstanceType", HaveValue(Equal("c5.large")))))
		Expect(*group.MixedInstancesPolicy.InstancesDistribution.OnDemandPercentageAboveBaseCapacity).To(BeEquivalentTo(50))
		Expect([]string{*data.ImageId, *data.CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId}).To(Equal([]string{image135, "cr-1"}))

		By("resting")
		spot.awaitPolls()
		since, began := calls.mark(), time.Now()
		restart()
		mixed.awaitPolls()
		Expect(since.polls(spot.name)).NotTo(BeEmpty())
		Expect(since.mutations()).To(BeEmpty())
		Expect(objectWrites(began)).To(BeEmpty())
	})

	It("says why AWS refuses a call, once, and goes on when it stops", func() {
		calls.fail("CreateAutoScalingGroup", "LimitExceeded")
		f := example.add("refused", plainSpec)
		Eventually(f.ready).Should(beFalse("ASGProvisionFailed", "AWS CreateAutoScalingGroup: LimitExceeded: refused by the test"))
		Eventually(f.pool).Should(HaveField("Status", And(HaveField("LaunchTemplateVersion", "1"), HaveField("Ready", false))))
		since, began := calls.mark(), time.Now()
		Eventually(since.mutations).Should(WithTransform(func(tries []string) int { return len(tries) }, BeNumerically(">=", 2)))
		Expect(objectWrites(began)).To(BeEmpty())

		calls.fail("", "")
		f.awaitReported(2)
		Expect(f.versions()).To(HaveLen(1))

		By("keeping its instances listed while the group cannot be read")
		ids := f.providerIDs()
		calls.fail("DescribeAutoScalingGroups", "AccessDenied")
		patch(f.pool(), `{"spec": {"maxSize": 6}}`)
		Eventually(f.ready).Should(beFalse("CallFailed", "AccessDenied"))
		Expect(f.pool()).To(And(HaveField("Spec.ProviderIDList", ids), HaveField("Status.Ready", true)))
	})

	It("names each missing link, and goes on when it appears", func() {
		f := fixture{"links", "links", "linked"}
		Expect(sandbox.ApplyYAML(ctx, `
{apiVersion: v1, kind: Namespace, metadata: {name: links}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachinePool, metadata: {namespace: links, name: linked}, spec: `+plainSpec+`}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {namespace: links, name: links, annotations: {`+standin.HoldAnnotation+`: ""}}
spec: {region: us-east-1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {namespace: links, name: links}
spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: links}}`)).To(Succeed())
		Eventually(f.ready).Should(beFalse("WaitingForMachinePool", "infrastructureRef"))

		By("waking by watches alone")
		restart("--poll-interval=1h")
		DeferCleanup(func() { restart() })
		f.add(f.name, plainSpec)
		Eventually(f.ready).Should(beFalse("WaitingForClusterInfrastructure", "AWSCluster links"))
		Expect(k8s.Delete(ctx, f.secret())).To(Succeed())
		patch(f.machinePool(), `{"spec": {"template": {"spec": {"version": "v1.99.0"}}}}`)
		patch(f.parent(), `{"metadata": {"annotations": null}}`)
		Eventually(f.ready).Should(beFalse("WaitingForBootstrapData", "Secret linked does not exist"))
		Expect(k8s.Create(ctx, &corev1.Secret{ObjectMeta: f.meta(), StringData: map[string]string{"value": "join"}})).To(Succeed())
		Eventually(f.ready).Should(beFalse("ImageNotFound", "capa-ami-ubuntu-24.04-?1.99.0-*"))
		f.expectNothingInAWS()
		patch(f.machinePool(), `{"spec": {"template": {"spec": {"version": "v1.35.0"}}}}`)
		f.awaitReported(2)
		patch(f.parent(), `{"spec": {"additionalTags": {"cost": "7"}}}`)
		Eventually(f.groupTags).Should(HaveKeyWithValue("cost", "7"))
	})
})
