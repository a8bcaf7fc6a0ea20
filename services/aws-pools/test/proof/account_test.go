package proof

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/test/standin"
	"quintet.dev/test/kit/proof"
)

const region = "us-east-1"

// account reads AWS without the service's own code. A run's pool, group and template
// are all named by its prefix.
type account struct {
	scaling *autoscaling.Client
	compute *ec2.Client
	k8s     client.Client
	// lists has the providerIDList that each run was last seen with.
	lists sync.Map
	// edited has, for a run in which a person edited the "group" or the "template", which.
	edited sync.Map
}

func newAccount(endpoint string, k8s client.Client) *account {
	config := standin.Config(endpoint, region)
	return &account{scaling: autoscaling.NewFromConfig(config), compute: ec2.NewFromConfig(config), k8s: k8s}
}

func describe(_ *http.Request, body []byte) (operation string, write bool) {
	form, _ := url.ParseQuery(string(body))
	action := form.Get("Action")
	return action, !strings.HasPrefix(action, "Describe") && !strings.HasPrefix(action, "Get")
}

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

func (a *account) state(ctx context.Context, r *proof.Run) (map[string]any, error) {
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
	return things, err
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
	tags := map[string]string{}
	for _, tag := range template.Tags {
		tags[*tag.Key] = *tag.Value
	}
	return map[string]any{
		"tags": a.ourTags(r, "template", tags), "versions": fmt.Sprint(numbers), "latest": latest.LaunchTemplateData, "userData": string(userData),
		"reported": pool.Status.LaunchTemplateID == *template.LaunchTemplateId && pool.Status.LaunchTemplateVersion == fmt.Sprint(*latest.VersionNumber),
		"rolled":   aws.ToString(latest.VersionDescription) == plan.RolledAnnotation+"="+pool.Annotations[plan.RolledAnnotation],
	}, err
}

func (a *account) groupState(ctx context.Context, r *proof.Run, group *astypes.AutoScalingGroup, template *ec2types.LaunchTemplate, pool *infrav1.AWSMachinePool) (map[string]any, error) {
	out, err := a.scaling.DescribeInstanceRefreshes(ctx, &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: group.AutoScalingGroupName})
	if err != nil {
		return nil, err
	}
	var refreshes, suspended, instances []string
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
		"launchesFrom": launchesFrom, "instances": instances, "refreshes": refreshes,
		"reported": pool.Spec.ProviderID == *group.AutoScalingGroupARN,
	}, nil
}
