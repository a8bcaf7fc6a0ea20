package cloud

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// The most names that one call takes.
const (
	groupBatch    = 100
	templateBatch = 200
)

// describeGroup returns the Auto Scaling group of that name, or nil, and has it polled.
func (s *Session) describeGroup(ctx context.Context, name string) (*astypes.AutoScalingGroup, error) {
	return watchedAt(ctx, subject{s, groups, name}, func(ctx context.Context) (*astypes.AutoScalingGroup, error) {
		return s.groups.read(ctx, name, s.describeGroups)
	})
}

// describeTemplate returns the launch template of that name, or nil, and has it polled.
// It shows a new version as a new latest number.
func (s *Session) describeTemplate(ctx context.Context, name string) (*ec2types.LaunchTemplate, error) {
	return watchedAt(ctx, subject{s, templates, name}, func(ctx context.Context) (*ec2types.LaunchTemplate, error) {
		return s.templates.read(ctx, name, s.describeTemplates)
	})
}

// describeGroups returns all that exist of the named groups, or an error: never a part.
func (s *Session) describeGroups(ctx context.Context, names []string) (map[string]*astypes.AutoScalingGroup, error) {
	found := map[string]*astypes.AutoScalingGroup{}
	for batch := range slices.Chunk(names, groupBatch) {
		in := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: batch, MaxRecords: aws.Int32(groupBatch)}
		for more := true; more; more = aws.ToString(in.NextToken) != "" {
			page, err := call(ctx, s.scaling.DescribeAutoScalingGroups, in)
			if err != nil {
				return nil, err
			}
			for _, group := range page.AutoScalingGroups {
				sortBy(group.Instances, func(i astypes.Instance) *string { return i.InstanceId })
				sortBy(group.Tags, func(t astypes.TagDescription) *string { return t.Key })
				sortBy(group.SuspendedProcesses, func(p astypes.SuspendedProcess) *string { return p.ProcessName })
				sortBy(group.EnabledMetrics, func(m astypes.EnabledMetric) *string { return m.Metric })
				slices.Sort(group.AvailabilityZones)
				found[aws.ToString(group.AutoScalingGroupName)] = &group
			}
			in.NextToken = page.NextToken
		}
	}
	return found, nil
}

// describeTemplates uses a filter, since one missing name fails a call by names.
func (s *Session) describeTemplates(ctx context.Context, names []string) (map[string]*ec2types.LaunchTemplate, error) {
	found := map[string]*ec2types.LaunchTemplate{}
	for batch := range slices.Chunk(names, templateBatch) {
		in := &ec2.DescribeLaunchTemplatesInput{Filters: []ec2types.Filter{filter("launch-template-name", batch...)}, MaxResults: aws.Int32(templateBatch)}
		for more := true; more; more = aws.ToString(in.NextToken) != "" {
			page, err := call(ctx, s.ec2.DescribeLaunchTemplates, in)
			if err != nil {
				return nil, err
			}
			for _, template := range page.LaunchTemplates {
				sortBy(template.Tags, func(t ec2types.Tag) *string { return t.Key })
				found[aws.ToString(template.LaunchTemplateName)] = &template
			}
			in.NextToken = page.NextToken
		}
	}
	return found, nil
}

// sortBy gives an order to a list for which AWS promises none.
func sortBy[T any](list []T, key func(T) *string) {
	slices.SortFunc(list, func(a, b T) int { return cmp.Compare(aws.ToString(key(a)), aws.ToString(key(b))) })
}

// digestAll reads the named subjects of one source in batches. A missing one has the digest of nil.
func digestAll[T any](ctx context.Context, names []string, describe func(context.Context, []string) (map[string]*T, error)) (map[string]digest, error) {
	found, err := describe(ctx, names)
	if err != nil {
		return nil, err
	}
	digests := make(map[string]digest, len(names))
	for _, name := range names {
		if digests[name], err = digestOf(found[name]); err != nil {
			return nil, err
		}
	}
	return digests, nil
}
