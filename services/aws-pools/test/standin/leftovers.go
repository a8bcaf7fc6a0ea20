package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Leftovers returns a sorted line for each thing in an account and region that a pool may
// have made: its kind, its name and, where the name may not tell whose it is, its tags.
func Leftovers(ctx context.Context, config aws.Config) ([]string, error) {
	i := &inventory{}
	err := errors.Join(i.clusters(ctx, eks.NewFromConfig(config)), i.groups(ctx, autoscaling.NewFromConfig(config)), i.compute(ctx, ec2.NewFromConfig(config)),
		i.roles(ctx, iam.NewFromConfig(config)), i.objects(ctx, s3.NewFromConfig(config)))
	slices.Sort(i.lines)
	return i.lines, err
}

type inventory struct{ lines []string }

func (i *inventory) add(format string, args ...any) {
	i.lines = append(i.lines, fmt.Sprintf(format, args...))
}

type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

func each[Page, Options any](ctx context.Context, pages paginator[Page, Options], visit func(Page) error) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err == nil {
			err = visit(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (i *inventory) groups(ctx context.Context, client *autoscaling.Client) error {
	return each(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(client, nil), func(page *autoscaling.DescribeAutoScalingGroupsOutput) error {
		for _, group := range page.AutoScalingGroups {
			tags := map[string]string{}
			for _, tag := range group.Tags {
				tags[*tag.Key] = aws.ToString(tag.Value)
			}
			i.add("group %s %v", *group.AutoScalingGroupName, tags)
		}
		return nil
	})
}

func ec2Tags(list []ec2types.Tag) map[string]string {
	tags := map[string]string{}
	for _, tag := range list {
		tags[*tag.Key] = aws.ToString(tag.Value)
	}
	return tags
}

func (i *inventory) compute(ctx context.Context, client *ec2.Client) error {
	alive := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: aws.String("instance-state-name"), Values: []string{"pending", "running", "stopped"}}}}
	return errors.Join(
		each(ctx, ec2.NewDescribeLaunchTemplatesPaginator(client, nil), func(page *ec2.DescribeLaunchTemplatesOutput) error {
			for _, template := range page.LaunchTemplates {
				i.add("template %s %v", *template.LaunchTemplateName, ec2Tags(template.Tags))
			}
			return nil
		}),
		each(ctx, ec2.NewDescribeInstancesPaginator(client, alive), func(page *ec2.DescribeInstancesOutput) error {
			for _, reservation := range page.Reservations {
				for _, instance := range reservation.Instances {
					i.add("instance %s %v", *instance.InstanceId, ec2Tags(instance.Tags))
				}
			}
			return nil
		}))
}

// clusters reads one page of each cluster's children, since their quotas fit in one.
func (i *inventory) clusters(ctx context.Context, client *eks.Client) error {
	return each(ctx, eks.NewListClustersPaginator(client, nil), func(page *eks.ListClustersOutput) error {
		for _, cluster := range page.Clusters {
			nodegroups, err := client.ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: &cluster})
			if err != nil {
				return err
			}
			profiles, err := client.ListFargateProfiles(ctx, &eks.ListFargateProfilesInput{ClusterName: &cluster})
			if err != nil {
				return err
			}
			for _, name := range nodegroups.Nodegroups {
				i.add("nodegroup %s/%s", cluster, name)
			}
			for _, name := range profiles.FargateProfileNames {
				i.add("profile %s/%s", cluster, name)
			}
		}
		return nil
	})
}

// roles lists those that have tags, as all that a pool makes do.
func (i *inventory) roles(ctx context.Context, client *iam.Client) error {
	return each(ctx, iam.NewListRolesPaginator(client, nil), func(page *iam.ListRolesOutput) error {
		for _, role := range page.Roles {
			if stackRoles[*role.RoleName] != "" {
				continue
			}
			out, err := client.ListRoleTags(ctx, &iam.ListRoleTagsInput{RoleName: role.RoleName})
			if ignoring("NoSuchEntity", err) != nil {
				return err
			}
			if err != nil || len(out.Tags) == 0 {
				continue
			}
			tags := map[string]string{}
			for _, tag := range out.Tags {
				tags[*tag.Key] = aws.ToString(tag.Value)
			}
			i.add("role %s %v", *role.RoleName, tags)
		}
		return nil
	})
}

func (i *inventory) objects(ctx context.Context, client *s3.Client) error {
	out, err := client.ListBuckets(ctx, &s3.ListBucketsInput{})
	if err != nil {
		return err
	}
	var errs []error
	for _, bucket := range out.Buckets {
		errs = append(errs, each(ctx, s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket.Name}), func(page *s3.ListObjectsV2Output) error {
			for _, object := range page.Contents {
				i.add("object %s/%s", *bucket.Name, *object.Key)
			}
			return nil
		}))
	}
	return errors.Join(errs...)
}
