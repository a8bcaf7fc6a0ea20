package test

import (
	"encoding/base64"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/scope"
)

// preexistingTemplate makes a template as the original provider would for a pool of m5.large
// instances, and returns its tags.
func preexistingTemplate(name, cluster, image string, securityGroups ...string) (tags []ec2types.Tag) {
	GinkgoHelper()
	for key, value := range map[string]string{"Name": name, "kubernetes.io/cluster/" + cluster: "owned", tagPrefix + "cluster/" + cluster: "owned", tagPrefix + "role": "node"} {
		tags = append(tags, ec2types.Tag{Key: &key, Value: &value})
	}
	must(compute.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name, TagSpecifications: []ec2types.TagSpecification{{ResourceType: "launch-template", Tags: tags}},
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: &image, InstanceType: "m5.large", UserData: new(base64.StdEncoding.EncodeToString([]byte("join with token-1"))),
			SecurityGroupIds:  securityGroups,
			TagSpecifications: []ec2types.LaunchTemplateTagSpecificationRequest{{ResourceType: "instance", Tags: tags}, {ResourceType: "volume", Tags: tags}},
		},
	}))
	return tags
}

// preexisting makes a template and a group of two as the original provider would for a
// pool with plainSpec in the example's namespace, but with the given image and cluster.
func preexisting(name, cluster, image string) fixture {
	GinkgoHelper()
	var groupTags []astypes.Tag
	for _, tag := range preexistingTemplate(name, cluster, image, example.securityGroup("lb"), example.securityGroup("node")) {
		groupTags = append(groupTags, groupTag(name, *tag.Key, *tag.Value))
	}
	must(scaling.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, Tags: groupTags, MinSize: aws.Int32(0), MaxSize: aws.Int32(5), DesiredCapacity: aws.Int32(2),
		LaunchTemplate:    &astypes.LaunchTemplateSpecification{LaunchTemplateName: &name, Version: new("$Latest")},
		VPCZoneIdentifier: new(strings.Join(example.subnets("private-us-east-1a", "private-us-east-1b", "private-us-east-1c"), ",")),
	}))
	return fixture{name: name}
}

var _ = Describe("What exists already", func() {
	It("is adopted with no instance replaced, if it has the cluster's tags", func() {
		same, older := preexisting("same", "demo", image134).providerIDs(), preexisting("older", "demo", image135).providerIDs()
		since := calls.mark()
		Expect(example.addReady("same", plainSpec).pool().Spec.ProviderIDList).To(Equal(same))
		Expect(since.mutations()).To(BeEmpty())

		f := example.addReady("older", plainSpec)
		Eventually(f.pool).Should(HaveField("Status.LaunchTemplateVersion", "2"))
		Expect(since.mutations()).To(ConsistOf("CreateLaunchTemplateVersion"))
		Expect(f.providerIDs()).To(Equal(older))
		Expect(f.condition(plan.InstancesReplaced).Message).To(And(ContainSubstring("differ in image"), ContainSubstring(plan.RollAnnotation)))
	})

	It("is neither changed nor deleted, if it is another cluster's", func() {
		preexisting("foreign", "other", image135)
		since := calls.mark()
		f := example.add("foreign", plainSpec)
		Eventually(f.ready).Should(beFalse("NameTaken", tagPrefix+"cluster/demo=owned"))
		Expect(f.pool().Spec.ProviderIDList).To(BeEmpty())

		By("deleting a pool that holds the original provider's finalizer")
		patch(f.pool(), `{"metadata": {"finalizers": ["awsmachinepool.infrastructure.cluster.x-k8s.io"]}}`)
		f.remove()
		Expect(since.mutations()).To(BeEmpty())
		Expect(f.instances()).To(HaveLen(2))
	})

	It("stays with the older of two pools that lead to it", func() {
		since := calls.mark()
		twin := newCluster("twin", example.cluster, "").add(example.name, plainSpec)
		Eventually(twin.ready).Should(beFalse("NameTaken", "aws-pools-example/demo-workers"))
		patch(twin.pool(), `{"metadata": {"finalizers": ["awsmachinepool.infrastructure.cluster.x-k8s.io"]}}`)
		twin.remove()
		Expect(since.mutations()).To(BeEmpty())
		Expect(example.ready()).To(beTrue)
	})
})

var _ = Describe("Deleting a pool", func() {
	It("finishes when its cluster and its group are gone first", func() {
		f := newCluster("orphan", "orphan", "").addReady("orphan", plainSpec)

		By("refusing to follow the cluster to another region")
		patch(f.parent(), `{"spec": {"region": "eu-west-1"}}`)
		Eventually(f.ready).Should(beFalse("LocationChanged", "made in region us-east-1"))

		patch(f.pool(), `{"metadata": {"annotations": {%q: "true"}}}`, scope.PausedAnnotation)
		Expect(k8s.Delete(ctx, f.parent())).To(Succeed())
		cluster := f.clusterObject()
		Expect(k8s.Delete(ctx, cluster)).To(Succeed())
		Eventually(f.pool).Should(HaveField("DeletionTimestamp", Not(BeNil())))
		patch(cluster, `{"metadata": {"finalizers": null}}`)
		must(scaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &f.name, ForceDelete: new(true)}))
		Expect(f.templates()).To(HaveLen(1))

		patch(f.pool(), `{"metadata": {"annotations": {%q: null}}}`, scope.PausedAnnotation)
		Eventually(f.gone).Should(BeTrue())
		f.expectNothingInAWS()
	})

	It("waits, as every change does, while the pool or its Cluster is paused", func() {
		f := newCluster("paused", "paused", "").addReady("paused", plainSpec)
		paused := func() string { return f.condition(clusterv1.PausedCondition).Message }
		patch(f.clusterObject(), `{"spec": {"paused": true}}`)
		Eventually(paused).Should(ContainSubstring("spec.paused"))
		since := calls.mark()
		patch(f.pool(), `{"spec": {"maxSize": 7}, "metadata": {"annotations": {%q: ""}}}`, clusterv1.PausedAnnotation)
		Eventually(paused).Should(ContainSubstring(clusterv1.PausedAnnotation))
		patch(f.clusterObject(), `{"spec": {"paused": false}}`)
		Expect(k8s.Delete(ctx, f.machinePool())).To(Succeed())
		Eventually(f.pool).Should(HaveField("DeletionTimestamp", Not(BeNil())))
		// A poll that began before the pause may still be on its way.
		Eventually(func() []awsCall {
			later := calls.mark()
			example.awaitPolls()
			return later.polls(f.name)
		}).Should(BeEmpty())
		Expect(since.mutations()).To(BeEmpty())

		patch(f.pool(), `{"metadata": {"annotations": {%q: null}}}`, clusterv1.PausedAnnotation)
		Eventually(f.gone).Should(BeTrue())
		f.expectNothingInAWS()
	})
})

var _ = Describe("--watch-filter", func() {
	It("serves only the pools with Cluster API's label", func() {
		restart("--watch-filter=blue")
		DeferCleanup(func() { restart() })
		other, blue := example.add("unlabelled", plainSpec), example.add("blue", plainSpec)
		patch(blue.pool(), `{"metadata": {"labels": {%q: "blue"}}}`, clusterv1.WatchLabel)
		blue.awaitReported(2)
		Expect(other.pool().Status.Conditions).To(BeEmpty())
		other.expectNothingInAWS()
	})
})
