package front

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	. "github.com/onsi/gomega"
)

type groupInput = autoscaling.CreateAutoScalingGroupInput

func (b bench) createGroup(name string, d data, edit func(*groupInput)) (template *string, err error) {
	template = b.template(name, d)
	in := &groupInput{
		AutoScalingGroupName: &name, MinSize: new(int32(0)), MaxSize: new(int32(3)), DesiredCapacity: new(int32(2)), VPCZoneIdentifier: new(strings.Join(b.subnets, ", ")),
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateId: template, Version: new("$Latest")},
	}
	edit(in)
	return template, errorOf(b.scaling.CreateAutoScalingGroup(b.ctx, in))
}

func (b bench) groups(name string) []types.AutoScalingGroup {
	return must(b.scaling.DescribeAutoScalingGroups(b.ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})).AutoScalingGroups
}

func (b bench) group(name string) types.AutoScalingGroup { return b.groups(name)[0] }

func groupRefusals(b bench) {
	asIs, plain := func(*groupInput) {}, data{ImageId: new(image)}
	for name, tc := range map[string]struct {
		data data
		edit func(*groupInput)
	}{
		"desired-above-maximum": {plain, func(in *groupInput) { in.MaxSize = new(int32(1)) }},
		"minimum-above-maximum": {plain, func(in *groupInput) { in.MinSize, in.DesiredCapacity = new(int32(4)), nil }},
		"unknown-subnet":        {plain, func(in *groupInput) { in.VPCZoneIdentifier = new("subnet-0") }},
		"unknown-image":         {data{ImageId: new("ami-00000000")}, asIs},
		"unknown-key":           {data{ImageId: new(image), KeyName: new("lost")}, asIs},
		"unknown-profile":       {data{ImageId: new(image), IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new("lost")}}, asIs},
	} {
		b.Expect(errorOf(b.createGroup(name, tc.data, tc.edit))).To(beRefused("ValidationError"), name)
		b.Expect(b.groups(name)).To(BeEmpty())
	}
	names := strings.Split(strings.Repeat("a,", 50)+"a", ",")
	b.Expect(errorOf(b.scaling.DescribeAutoScalingGroups(b.ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names}))).To(beRefused("ValidationError"))
	b.Expect(errorOf(b.scaling.DescribeAutoScalingGroups(b.ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names, MaxRecords: new(int32(100))}))).To(Succeed())
	b.Expect(errorOf(b.compute.DescribeInstances(b.ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{"i-1"}, MaxResults: new(int32(5))}))).To(beRefused("InvalidParameterCombination"))
}

func groupLife(b bench) {
	name := new("life")
	template := must(b.createGroup(*name, data{ImageId: new(image), InstanceType: "m5.large"}, func(in *groupInput) {
		in.MixedInstancesPolicy = &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{
			LaunchTemplateSpecification: in.LaunchTemplate, Overrides: []types.LaunchTemplateOverrides{{InstanceType: new("c5.large")}},
		}}
		in.LaunchTemplate = nil
	}))
	b.Expect(errorOf(b.createGroup("twin", data{ImageId: new(image)}, func(in *groupInput) { in.AutoScalingGroupName = name }))).To(beRefused("AlreadyExists"))
	b.Expect(b.version(template, "2", data{UserData: userData(1)})).To(Succeed())
	first := b.group(*name).Instances
	b.Expect(first).To(HaveEach(And(HaveField("InstanceType", new("c5.large")), HaveField("LaunchTemplate.Version", new("1")))))
	b.Expect(first[0].AvailabilityZone).NotTo(Equal(first[1].AvailabilityZone))
	b.Expect(must(b.compute.DescribeInstances(b.ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{*first[1].InstanceId}})).Reservations[0].Instances[0].Placement.AvailabilityZone).
		To(Equal(first[1].AvailabilityZone))

	b.Expect(errorOf(b.scaling.SuspendProcesses(b.ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: []string{"AzRebalance"}}))).To(beRefused("ValidationError"))
	must(b.scaling.SuspendProcesses(b.ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: []string{"Launch"}}))
	must(b.scaling.UpdateAutoScalingGroup(b.ctx, &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: name, DesiredCapacity: new(int32(3)), DefaultCooldown: new(int32(7))}))
	b.Expect(b.group(*name)).To(And(HaveField("DesiredCapacity", new(int32(3))), HaveField("Instances", HaveLen(2)), HaveField("DefaultCooldown", new(int32(7))), HaveField("MixedInstancesPolicy", Not(BeNil()))))
	b.steer(*name, Steering{Issue: "no capacity"})
	must(b.scaling.ResumeProcesses(b.ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: name}))
	b.Expect(b.group(*name).Instances).To(HaveLen(2))
	b.Expect(must(b.scaling.DescribeScalingActivities(b.ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: name})).Activities[0].StatusMessage).To(Equal(new("no capacity")))
	b.steer(*name, Steering{Hold: true})
	b.Expect(b.group(*name).Instances).To(HaveLen(3))

	refresh := &autoscaling.StartInstanceRefreshInput{AutoScalingGroupName: name}
	must(b.scaling.StartInstanceRefresh(b.ctx, refresh))
	b.wait()
	b.Expect(b.group(*name).Instances).To(ContainElement(first[0]))
	b.Expect(errorOf(b.scaling.StartInstanceRefresh(b.ctx, refresh))).To(beRefused("InstanceRefreshInProgress"))
	b.steer(*name, Steering{})
	b.Expect(b.group(*name).Instances).To(And(HaveLen(3), HaveEach(HaveField("LaunchTemplate.Version", new("2")))))

	deletion := &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: name}
	b.Expect(errorOf(b.scaling.DeleteAutoScalingGroup(b.ctx, deletion))).To(beRefused("ResourceInUse"))
	deletion.ForceDelete = new(true)
	must(b.scaling.DeleteAutoScalingGroup(b.ctx, deletion))
	b.Expect(b.group(*name).Status).To(Equal(new("Delete in progress")))
	b.wait()
	b.Expect(b.groups(*name)).To(BeEmpty())
	b.Expect(errorOf(b.scaling.DeleteAutoScalingGroup(b.ctx, deletion))).To(beRefused("ValidationError"))
}

func hooks(b bench) {
	name, hook := new("hooked"), new("warm-up")
	must(b.createGroup(*name, data{ImageId: new(image)}, func(in *groupInput) {
		in.DesiredCapacity = new(int32(1))
		in.LifecycleHookSpecificationList = []types.LifecycleHookSpecification{{LifecycleHookName: hook, LifecycleTransition: new(launching), NotificationMetadata: new("note")}}
	}))
	b.Expect(must(b.scaling.DescribeLifecycleHooks(b.ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: name})).LifecycleHooks).To(HaveExactElements(
		And(HaveField("NotificationMetadata", new("note")), HaveField("RoleARN", BeNil()), HaveField("HeartbeatTimeout", new(int32(3600))))))
	b.Expect(errorOf(b.scaling.PutLifecycleHook(b.ctx, &autoscaling.PutLifecycleHookInput{AutoScalingGroupName: name, LifecycleHookName: hook, HeartbeatTimeout: new(int32(7201))}))).To(beRefused("ValidationError"))
	held := b.group(*name).Instances[0]
	b.Expect(held.LifecycleState).To(Equal(types.LifecycleStatePendingWait))
	must(b.scaling.CompleteLifecycleAction(b.ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: name, LifecycleHookName: hook, InstanceId: held.InstanceId, LifecycleActionResult: new("CONTINUE"),
	}))
	b.Expect(b.group(*name).Instances[0].LifecycleState).To(Equal(types.LifecycleStateInService))
}

func faults(b bench) {
	defer b.calls.Heal()
	const action = "DescribeLaunchTemplates"
	in := &ec2.DescribeLaunchTemplatesInput{Filters: []ec2types.Filter{{Name: new("launch-template-name"), Values: []string{"late"}}}}
	b.calls.Throttle(action, 1)
	b.Expect(errorOf(b.compute.DescribeLaunchTemplates(b.ctx, in))).To(beRefused("RequestLimitExceeded"))
	b.Expect(must(b.compute.DescribeLaunchTemplates(b.ctx, in)).LaunchTemplates).To(BeEmpty())

	b.calls.LoseReply("CreateLaunchTemplate")
	b.Expect(errorOf(b.compute.CreateLaunchTemplate(b.ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: new("late"), LaunchTemplateData: &data{ImageId: new(image)}}))).To(beRefused("ReplyLost"))
	b.calls.Lag(action, 1)
	b.Expect(must(b.compute.DescribeLaunchTemplates(b.ctx, in)).LaunchTemplates).To(BeEmpty())
	b.Expect(must(b.compute.DescribeLaunchTemplates(b.ctx, in)).LaunchTemplates).To(HaveLen(1))
	b.Expect(b.calls.Actions()).To(ContainElements("ec2:CreateLaunchTemplate", "ec2:"+action))
}

func assumedRoles(b bench) {
	role := must(iam.NewFromConfig(b.config).CreateRole(b.ctx, &iam.CreateRoleInput{RoleName: new("guarded"), AssumeRolePolicyDocument: new(
		`{"Statement":[{"Effect":"Allow","Principal":{"AWS":"*"},"Action":"sts:AssumeRole","Condition":{"StringEquals":{"sts:ExternalId":"right"}}}]}`)})).Role
	in := &sts.AssumeRoleInput{RoleArn: role.Arn, RoleSessionName: new("test"), ExternalId: new("wrong"), DurationSeconds: new(int32(3601))}
	b.Expect(errorOf(sts.NewFromConfig(b.config).AssumeRole(b.ctx, in))).To(beRefused("AccessDenied"))
	in.ExternalId = new("right")
	keys := must(sts.NewFromConfig(b.config).AssumeRole(b.ctx, in)).Credentials
	b.config.Credentials = credentials.NewStaticCredentialsProvider(*keys.AccessKeyId, *keys.SecretAccessKey, *keys.SessionToken)
	b.Expect(errorOf(sts.NewFromConfig(b.config).AssumeRole(b.ctx, in))).To(beRefused("ValidationError"))
}
