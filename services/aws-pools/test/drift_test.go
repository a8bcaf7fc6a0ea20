package test

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/services/aws-pools/internal/plan"
)

func groupTag(group, key, value string) astypes.Tag {
	return astypes.Tag{ResourceId: &group, ResourceType: new("auto-scaling-group"), Key: &key, Value: &value, PropagateAtLaunch: new(false)}
}

var _ = Describe("What is changed in AWS", func() {
	It("is put right, with no instance refresh, and others' tags stay", func() {
		f := example.addReady("drift", `{minSize: 1, maxSize: 5, additionalTags: {team: a}, awsLaunchTemplate: {instanceType: m5.large}}`)
		subnets := strings.Split(*f.group().VPCZoneIdentifier, ",")

		By("editing the group")
		must(scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: []astypes.Tag{groupTag(f.name, "team", "b"), groupTag(f.name, "theirs", "x")}}))
		must(scaling.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &f.name, ScalingProcesses: []string{"Terminate"}}))
		must(scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: &f.name, MaxSize: aws.Int32(9), DesiredCapacity: aws.Int32(3), VPCZoneIdentifier: &subnets[0], DefaultCooldown: aws.Int32(7),
			LaunchTemplate: &astypes.LaunchTemplateSpecification{LaunchTemplateName: &f.name, Version: new("1")},
		}))
		Eventually(f.group).Should(And(
			HaveField("MaxSize", HaveValue(BeEquivalentTo(5))), HaveField("DesiredCapacity", HaveValue(BeEquivalentTo(2))),
			HaveField("DefaultCooldown", HaveValue(BeEquivalentTo(300))), HaveField("SuspendedProcesses", BeEmpty()),
			HaveField("LaunchTemplate.Version", HaveValue(Equal("$Latest"))), HaveField("VPCZoneIdentifier", HaveValue(Equal(strings.Join(subnets, ",")))),
		))
		Eventually(f.groupTags).Should(And(HaveKeyWithValue("team", "a"), HaveKeyWithValue("theirs", "x")))
		f.awaitReported(2)
		ids := f.providerIDs()

		By("editing the template")
		template := f.templates()[0].LaunchTemplateId
		must(compute.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{*template}, Tags: []ec2types.Tag{{Key: new("team")}}}))
		must(compute.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
			LaunchTemplateId: template, LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: new(image135), InstanceType: "t3.nano"},
		}))
		Eventually(f.pool).Should(HaveField("Status.LaunchTemplateVersion", "3"))
		Expect(*f.latest()).To(And(HaveField("ImageId", HaveValue(Equal(image134))), HaveField("InstanceType", BeEquivalentTo("m5.large"))))
		Eventually(func() map[string]string { return tagMap(f.templates()[0].Tags) }).Should(HaveKeyWithValue("team", "a"))

		By("deleting the template")
		must(compute.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: template}))
		Eventually(f.pool).ShouldNot(HaveField("Status.LaunchTemplateID", *template))
		Eventually(f.group).Should(HaveField("LaunchTemplate.LaunchTemplateId", Equal(f.templates()[0].LaunchTemplateId)))
		f.awaitReported(2)
		Expect(f.providerIDs()).To(Equal(ids))
		Expect(f.refreshes()).To(BeEmpty())

		By("deleting the group")
		must(scaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &f.name, ForceDelete: new(true)}))
		Eventually(f.providerIDs).Should(And(HaveLen(2), Not(ContainElement(BeElementOf(ids)))))
		f.awaitReported(2)
	})
})

var _ = Describe("Instances", func() {
	It("stay when the bootstrap token rotates, and old template versions go", func() {
		f := example.addReady("token", plainSpec)
		ids, rolled := f.providerIDs(), f.pool().Annotations[plan.RolledAnnotation]
		for _, data := range []string{"token-2", "token-3", "token-2", "token-4"} {
			patch(f.secret(), `{"stringData": {"value": %q}}`, data)
			Eventually(f.latest).Should(HaveField("UserData", HaveValue(Equal(base64.StdEncoding.EncodeToString([]byte(data))))))
		}
		Eventually(func() (numbers []int64) {
			for _, version := range f.versions() {
				numbers = append(numbers, *version.VersionNumber)
			}
			return numbers
		}).Should(Equal([]int64{1, 4, 5}))
		Expect(f.providerIDs()).To(Equal(ids))
		Expect(f.refreshes()).To(BeEmpty())
		Expect(f.pool().Annotations).To(HaveKeyWithValue(plan.RolledAnnotation, rolled))
		Expect(sandbox.Log(serviceName)).NotTo(ContainSubstring("token-"))
	})

	It("are replaced by exactly one refresh, though the service stops before it and never hears that it began", func() {
		f := example.addReady("roll", `{minSize: 1, maxSize: 5, awsLaunchTemplate: {instanceType: m5.large},
  refreshPreferences: {instanceWarmup: 10, minHealthyPercentage: 50, maxHealthyPercentage: 150}}`)
		ids, since := f.providerIDs(), calls.mark()
		calls.fail("StartInstanceRefresh", "AccessDenied")
		patch(f.machinePool(), `{"spec": {"template": {"spec": {"version": "v1.35.0"}}}}`)
		Eventually(f.ready).Should(beFalse("InstanceRefreshNotStarted", "AccessDenied"))
		Expect(sandbox.StopService(serviceName)).To(Succeed())
		calls.loseReply("StartInstanceRefresh")
		restart()

		Eventually(f.refreshes).Should(Equal([]string{"Successful"}))
		f.awaitReported(2)
		Expect(f.providerIDs()).NotTo(ContainElement(BeElementOf(ids)))
		Expect(f.instances()).To(HaveEach(HaveField("ImageId", HaveValue(Equal(image135)))))
		Expect(f.versions()).To(HaveLen(2))
		Expect(f.refreshes()).To(HaveLen(1))
		Expect(since.of("StartInstanceRefresh")[0].Form).To(And(
			HaveKeyWithValue("Strategy", ConsistOf("Rolling")), HaveKeyWithValue("Preferences.InstanceWarmup", ConsistOf("10")),
			HaveKeyWithValue("Preferences.MinHealthyPercentage", ConsistOf("50")), HaveKeyWithValue("Preferences.MaxHealthyPercentage", ConsistOf("150"))))
	})

	It("are replaced on request: a newer change cancels the refresh, and one cancelled by hand is only reported", func() {
		// A refresh runs for as long as its process is suspended.
		f := example.addReady("cancel", `{minSize: 1, maxSize: 5, additionalTags: {old: a}, suspendProcesses: {processes: {instanceRefresh: true}}, awsLaunchTemplate: {}}`)
		patch(f.pool(), `{"metadata": {"annotations": {%q: "1"}}}`, plan.RollAnnotation)
		Eventually(f.ready).Should(beFalse("InstanceRefreshRunning", "InProgress"))
		Expect(f.pool().Status.Ready).To(BeTrue())
		// AWS's times have whole seconds.
		Eventually(time.Now).Should(BeTemporally(">", time.Now().Truncate(time.Second).Add(time.Second)))

		patch(f.pool(), `{"spec": {"additionalTags": {"old": null}}}`)
		Eventually(f.refreshes).Should(Equal([]string{"InProgress", "Cancelled"}))
		Expect(f.groupTags()).NotTo(HaveKey("old"))
		Expect(tagMap(f.templates()[0].Tags)).NotTo(HaveKey("old"))

		must(scaling.CancelInstanceRefresh(ctx, &autoscaling.CancelInstanceRefreshInput{AutoScalingGroupName: &f.name}))
		Eventually(f.ready).Should(beFalse("InstanceRefreshFailed", plan.RollAnnotation))

		By("changing the template with refreshes disabled")
		patch(f.pool(), `{"spec": {"refreshPreferences": {"disable": true}, "awsLaunchTemplate": {"instanceType": "c5.large"}}}`)
		Eventually(f.ready).Should(beTrue)
		Expect(f.latest().InstanceType).To(BeEquivalentTo("c5.large"))
		Expect(f.refreshes()).To(HaveLen(2))
	})
})
