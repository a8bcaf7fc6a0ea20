package cloud

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/aws-pools/internal/resource"
)

// Group returns the Auto Scaling group of that name, or nil.
func (s *Session) Group(ctx context.Context, name string) (*resource.Group, error) {
	found, err := s.describeGroup(ctx, name)
	if err != nil || found == nil {
		return nil, err
	}
	return fromGroup(*found), nil
}

func fromGroup(g astypes.AutoScalingGroup) *resource.Group {
	group := &resource.Group{
		ARN: aws.ToString(g.AutoScalingGroupARN), Status: aws.ToString(g.Status), Tags: map[string]string{},
		GroupSettings: resource.GroupSettings{
			MinSize: aws.ToInt32(g.MinSize), MaxSize: aws.ToInt32(g.MaxSize), Desired: g.DesiredCapacity,
			Subnets:         strings.FieldsFunc(aws.ToString(g.VPCZoneIdentifier), func(r rune) bool { return r == ',' || r == ' ' }),
			CooldownSeconds: aws.ToInt32(g.DefaultCooldown),
			// Without a warmup, Auto Scaling waits for the cooldown.
			WarmupSeconds:     aws.ToInt32(cmp.Or(g.DefaultInstanceWarmup, g.DefaultCooldown)),
			CapacityRebalance: aws.ToBool(g.CapacityRebalance),
		},
	}
	template := g.LaunchTemplate
	if policy := g.MixedInstancesPolicy; policy != nil && policy.LaunchTemplate != nil {
		template, group.Mixed = policy.LaunchTemplate.LaunchTemplateSpecification, &resource.MixedPolicy{}
		for _, override := range policy.LaunchTemplate.Overrides {
			group.Mixed.InstanceTypes = append(group.Mixed.InstanceTypes, aws.ToString(override.InstanceType))
		}
		if d := policy.InstancesDistribution; d != nil {
			group.Mixed.Distribution = &resource.Distribution{
				OnDemandStrategy: aws.ToString(d.OnDemandAllocationStrategy), SpotStrategy: aws.ToString(d.SpotAllocationStrategy),
				OnDemandBase: aws.ToInt32(d.OnDemandBaseCapacity), OnDemandPercentage: aws.ToInt32(d.OnDemandPercentageAboveBaseCapacity),
			}
		}
	}
	if template != nil {
		group.TemplateID, group.TemplateVersion = aws.ToString(template.LaunchTemplateId), aws.ToString(template.Version)
	}
	for _, tag := range g.Tags {
		group.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		if aws.ToBool(tag.PropagateAtLaunch) {
			group.Propagated = append(group.Propagated, aws.ToString(tag.Key))
		}
	}
	for _, process := range g.SuspendedProcesses {
		group.Suspended = append(group.Suspended, aws.ToString(process.ProcessName))
	}
	for _, i := range g.Instances {
		group.Instances = append(group.Instances, resource.Instance{
			ID: aws.ToString(i.InstanceId), Zone: aws.ToString(i.AvailabilityZone), InService: i.LifecycleState == astypes.LifecycleStateInService,
		})
	}
	slices.SortFunc(group.Instances, func(a, b resource.Instance) int { return cmp.Compare(a.ID, b.ID) })
	return group
}

// launchFrom returns the one of its two results that a group with these settings takes.
func launchFrom(templateID string, mixed *resource.MixedPolicy) (*astypes.LaunchTemplateSpecification, *astypes.MixedInstancesPolicy) {
	template := &astypes.LaunchTemplateSpecification{LaunchTemplateId: &templateID, Version: aws.String(resource.LatestVersion)}
	if mixed == nil {
		return template, nil
	}
	// An empty list clears the overrides, where none would keep them.
	policy := &astypes.MixedInstancesPolicy{
		LaunchTemplate: &astypes.LaunchTemplate{LaunchTemplateSpecification: template, Overrides: []astypes.LaunchTemplateOverrides{}},
	}
	for _, instanceType := range mixed.InstanceTypes {
		policy.LaunchTemplate.Overrides = append(policy.LaunchTemplate.Overrides, astypes.LaunchTemplateOverrides{InstanceType: &instanceType})
	}
	if d := mixed.Distribution; d != nil {
		policy.InstancesDistribution = &astypes.InstancesDistribution{
			OnDemandAllocationStrategy: &d.OnDemandStrategy, SpotAllocationStrategy: &d.SpotStrategy,
			OnDemandBaseCapacity: &d.OnDemandBase, OnDemandPercentageAboveBaseCapacity: &d.OnDemandPercentage,
		}
	}
	return nil, policy
}

// CreateGroup makes a group. Its name makes a repeat harmless.
func (s *Session) CreateGroup(ctx context.Context, name, templateID string, g resource.GroupSettings, tags map[string]string, hooks []resource.Hook) error {
	in := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, Tags: groupTags(name, tags, false), VPCZoneIdentifier: aws.String(strings.Join(g.Subnets, ",")),
		MinSize: &g.MinSize, MaxSize: &g.MaxSize, DesiredCapacity: g.Desired,
		DefaultCooldown: &g.CooldownSeconds, DefaultInstanceWarmup: &g.WarmupSeconds, CapacityRebalance: &g.CapacityRebalance,
		LifecycleHookSpecificationList: hookSpecifications(hooks),
	}
	in.LaunchTemplate, in.MixedInstancesPolicy = launchFrom(templateID, g.Mixed)
	_, err := call(ctx, s.scaling.CreateAutoScalingGroup, in)
	return lagging(err, "AlreadyExists")
}

// UpdateGroup sets all of a group's settings.
func (s *Session) UpdateGroup(ctx context.Context, name, templateID string, g resource.GroupSettings) error {
	in := &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &name, VPCZoneIdentifier: aws.String(strings.Join(g.Subnets, ",")),
		MinSize: &g.MinSize, MaxSize: &g.MaxSize, DesiredCapacity: g.Desired,
		DefaultCooldown: &g.CooldownSeconds, DefaultInstanceWarmup: &g.WarmupSeconds, CapacityRebalance: &g.CapacityRebalance,
	}
	in.LaunchTemplate, in.MixedInstancesPolicy = launchFrom(templateID, g.Mixed)
	_, err := call(ctx, s.scaling.UpdateAutoScalingGroup, in)
	return err
}

// SetProcesses suspends and resumes processes. It never sends an empty list, which AWS reads as all.
func (s *Session) SetProcesses(ctx context.Context, name string, suspend, resume []string) (err error) {
	if len(suspend) > 0 {
		_, err = call(ctx, s.scaling.SuspendProcesses, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &name, ScalingProcesses: suspend})
	}
	if err == nil && len(resume) > 0 {
		_, err = call(ctx, s.scaling.ResumeProcesses, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &name, ScalingProcesses: resume})
	}
	return err
}

// TagGroup changes the tags of a group whose instances get theirs from the template.
func (s *Session) TagGroup(ctx context.Context, name string, change resource.TagChange) error {
	return s.tagGroup(ctx, name, change, false)
}

// TagGroupAndInstances changes a group's tags, and has it pass them on to the instances that it launches.
func (s *Session) TagGroupAndInstances(ctx context.Context, name string, change resource.TagChange) error {
	return s.tagGroup(ctx, name, change, true)
}

func (s *Session) tagGroup(ctx context.Context, name string, change resource.TagChange, propagate bool) (err error) {
	if len(change.Set) > 0 {
		_, err = call(ctx, s.scaling.CreateOrUpdateTags, &autoscaling.CreateOrUpdateTagsInput{Tags: groupTags(name, change.Set, propagate)})
	}
	if err == nil && len(change.Remove) > 0 {
		in := &autoscaling.DeleteTagsInput{}
		for _, key := range change.Remove {
			in.Tags = append(in.Tags, groupTag(name, key))
		}
		_, err = call(ctx, s.scaling.DeleteTags, in)
	}
	return err
}

func groupTag(name, key string) astypes.Tag {
	return astypes.Tag{ResourceId: &name, ResourceType: aws.String("auto-scaling-group"), Key: &key}
}

func groupTags(name string, tags map[string]string, propagate bool) []astypes.Tag {
	var out []astypes.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		tag := groupTag(name, key)
		tag.Value, tag.PropagateAtLaunch = aws.String(tags[key]), &propagate
		out = append(out, tag)
	}
	return out
}

// DeleteGroup starts to delete a group, with its instances. It may be gone already.
func (s *Session) DeleteGroup(ctx context.Context, name string) error {
	_, err := call(ctx, s.scaling.DeleteAutoScalingGroup, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &name, ForceDelete: aws.Bool(true)})
	// Auto Scaling has no code for a missing group.
	if hasCode(err, "ValidationError") && strings.Contains(err.Error(), "not found") {
		return nil
	}
	return err
}

// Refreshes returns the group's latest instance refreshes, newest first.
func (s *Session) Refreshes(ctx context.Context, name string) ([]resource.Refresh, error) {
	return watched(ctx, s, "refreshes "+name, func(ctx context.Context) (refreshes []resource.Refresh, err error) {
		out, err := call(ctx, s.scaling.DescribeInstanceRefreshes, &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &name})
		if err != nil {
			return nil, err
		}
		for _, r := range out.InstanceRefreshes {
			refreshes = append(refreshes, resource.Refresh{
				ID: aws.ToString(r.InstanceRefreshId), Status: string(r.Status), Started: aws.ToTime(r.StartTime),
				Percent: aws.ToInt32(r.PercentageComplete), Reason: aws.ToString(r.StatusReason),
			})
		}
		return refreshes, nil
	})
}

// LaunchFailure returns why the group's last scaling activity failed, if it did. It is only
// a diagnosis, and the usual policy does not allow it, so its own failure gives none.
func (s *Session) LaunchFailure(ctx context.Context, name string) string {
	failure, err := watched(ctx, s, "activities "+name, func(ctx context.Context) (string, error) {
		out, err := call(ctx, s.scaling.DescribeScalingActivities, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &name, MaxRecords: aws.Int32(1)})
		if err != nil || len(out.Activities) == 0 || out.Activities[0].StatusCode != astypes.ScalingActivityStatusCodeFailed {
			return "", err
		}
		// The encoded part differs at each try.
		message, _, _ := strings.Cut(aws.ToString(out.Activities[0].StatusMessage), " Encoded authorization failure message")
		return message, nil
	})
	if err != nil {
		log.FromContext(ctx).V(1).Info("Cannot read why instances are missing", "error", err)
	}
	return failure
}

// StartRefresh starts to replace every instance of the group.
func (s *Session) StartRefresh(ctx context.Context, name string, r resource.RefreshRequest) error {
	_, err := call(ctx, s.scaling.StartInstanceRefresh, &autoscaling.StartInstanceRefreshInput{
		AutoScalingGroupName: &name, Strategy: astypes.RefreshStrategy(r.Strategy),
		Preferences: &astypes.RefreshPreferences{InstanceWarmup: r.WarmupSeconds, MinHealthyPercentage: r.MinHealthy, MaxHealthyPercentage: r.MaxHealthy},
	})
	return lagging(err, "InstanceRefreshInProgress")
}

// CancelRefresh cancels the running refresh, if there still is one.
func (s *Session) CancelRefresh(ctx context.Context, name string) error {
	_, err := call(ctx, s.scaling.CancelInstanceRefresh, &autoscaling.CancelInstanceRefreshInput{AutoScalingGroupName: &name})
	return ignore(err, "ActiveInstanceRefreshNotFound")
}
