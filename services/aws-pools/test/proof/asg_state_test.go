package proof

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ignition"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/test/kit/proof"
)

// pool is empty if there is none.
func (a *account) pool(ctx context.Context, r *proof.Run) (*infrav1.AWSMachinePool, error) {
	pool := &infrav1.AWSMachinePool{}
	return pool, client.IgnoreNotFound(a.k8s.Get(ctx, client.ObjectKey{Namespace: r.Prefix, Name: r.Prefix}, pool))
}

// resources returns nil for what does not exist.
func (a *account) resources(ctx context.Context, r *proof.Run) (*astypes.AutoScalingGroup, *ec2types.LaunchTemplate, error) {
	group, err := a.group(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	out, err := a.compute.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{
		Filters: []ec2types.Filter{{Name: aws.String("launch-template-name"), Values: []string{r.Prefix}}},
	})
	if err != nil || len(out.LaunchTemplates) == 0 {
		return group, nil, err
	}
	return group, &out.LaunchTemplates[0], nil
}

func (a *account) group(ctx context.Context, r *proof.Run) (*astypes.AutoScalingGroup, error) {
	out, err := a.scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{r.Prefix}})
	if err != nil || len(out.AutoScalingGroups) == 0 {
		return nil, err
	}
	return &out.AutoScalingGroups[0], nil
}

func providerID(instance astypes.Instance) string {
	return "aws:///" + aws.ToString(instance.AvailabilityZone) + "/" + aws.ToString(instance.InstanceId)
}

func init() { states = append(states, (*account).groupAndTemplate) }

func (a *account) groupAndTemplate(ctx context.Context, r *proof.Run) (map[string]any, error) {
	pool, err := a.pool(ctx, r)
	if err != nil {
		return nil, err
	}
	group, template, err := a.resources(ctx, r)
	things := map[string]any{}
	if err == nil && template != nil {
		things["template"], err = a.templateState(ctx, r, template, pool)
	}
	if err == nil && group != nil {
		things["group"], err = a.groupState(ctx, r, group, template, pool)
	}
	if err != nil {
		return nil, err
	}
	objects, err := a.bootstrapObjects(ctx, r)
	if len(objects) > 0 {
		things["objects"] = map[string]any{"kept": objects}
	}
	return things, err
}

// bootstrapObjects returns the keys in the run's bucket, if it has one.
func (a *account) bootstrapObjects(ctx context.Context, r *proof.Run) (keys []string, err error) {
	out, err := a.s3.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &r.Prefix})
	if _, none := errors.AsType[*s3types.NoSuchBucket](err); none {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, object := range out.Contents {
		keys = append(keys, *object.Key)
	}
	return keys, nil
}

// fetch returns what an instance with this user data would get from S3.
func (a *account) fetch(ctx context.Context, r *proof.Run, userData []byte) string {
	stub := ignition.Parse(userData)
	if stub == nil {
		return "no stub"
	}
	out, err := a.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &r.Prefix, Key: new(strings.TrimPrefix(stub.Source, "s3://"+r.Prefix+"/"))})
	if err != nil {
		return "no object"
	}
	defer out.Body.Close()
	data, _ := io.ReadAll(out.Body)
	return string(data)
}

func (a *account) templateState(ctx context.Context, r *proof.Run, template *ec2types.LaunchTemplate, pool *infrav1.AWSMachinePool) (map[string]any, error) {
	out, err := a.compute.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: template.LaunchTemplateId})
	if err != nil {
		return nil, err
	}
	var numbers []int64
	for _, version := range out.LaunchTemplateVersions {
		numbers = append(numbers, *version.VersionNumber)
	}
	latest := out.LaunchTemplateVersions[len(numbers)-1]
	userData, err := base64.StdEncoding.DecodeString(aws.ToString(latest.LaunchTemplateData.UserData))
	// The encoding would hide the run's names from the kit.
	latest.LaunchTemplateData.UserData = new(string(userData))
	tags := map[string]string{}
	for _, tag := range template.Tags {
		tags[*tag.Key] = *tag.Value
	}
	return map[string]any{
		"tags": a.ourTags(r, "template", tags), "versions": fmt.Sprint(numbers), "latest": latest.LaunchTemplateData, "bootstrapData": a.fetch(ctx, r, userData),
		"reported": pool.Status.LaunchTemplateID == *template.LaunchTemplateId && pool.Status.LaunchTemplateVersion == fmt.Sprint(*latest.VersionNumber),
		"rolled":   aws.ToString(latest.VersionDescription) == plan.RolledAnnotation+"="+pool.Annotations[plan.RolledAnnotation],
	}, err
}

func (a *account) groupState(ctx context.Context, r *proof.Run, group *astypes.AutoScalingGroup, template *ec2types.LaunchTemplate, pool *infrav1.AWSMachinePool) (map[string]any, error) {
	out, err := a.scaling.DescribeInstanceRefreshes(ctx, &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: group.AutoScalingGroupName})
	if err != nil {
		return nil, err
	}
	described, err := a.scaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: group.AutoScalingGroupName})
	if err != nil {
		return nil, err
	}
	var refreshes, suspended, instances, hooks []string
	for _, hook := range described.LifecycleHooks {
		hooks = append(hooks, *hook.LifecycleHookName)
	}
	for _, refresh := range out.InstanceRefreshes {
		refreshes = append(refreshes, string(refresh.Status))
	}
	if _, edited := a.edited.Load(r.Prefix); edited && len(refreshes) > 0 {
		refreshes = append(refreshes, "caused by an edit in AWS")
	}
	for _, process := range group.SuspendedProcesses {
		suspended = append(suspended, *process.ProcessName)
	}
	for _, instance := range group.Instances {
		standing := "missed"
		if slices.Contains(pool.Spec.ProviderIDList, providerID(instance)) {
			standing = "reported"
		}
		instances = append(instances, aws.ToString(instance.InstanceType)+", "+standing)
	}
	tags := map[string]string{}
	for _, tag := range group.Tags {
		tags[*tag.Key] = *tag.Value
	}
	launchesFrom := "something else"
	if from := group.LaunchTemplate; from != nil && template != nil && aws.ToString(from.LaunchTemplateId) == *template.LaunchTemplateId {
		launchesFrom = "the template at " + aws.ToString(from.Version)
	}
	return map[string]any{
		"min": group.MinSize, "max": group.MaxSize, "desired": group.DesiredCapacity, "subnets": group.VPCZoneIdentifier,
		"cooldown": group.DefaultCooldown, "warmup": group.DefaultInstanceWarmup, "tags": a.ourTags(r, "group", tags), "suspended": suspended,
		"launchesFrom": launchesFrom, "instances": instances, "refreshes": refreshes, "hooks": hooks,
		"reported": pool.Spec.ProviderID == *group.AutoScalingGroupARN,
	}, nil
}
