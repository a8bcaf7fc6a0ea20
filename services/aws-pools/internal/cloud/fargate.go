package cloud

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"quintet.dev/services/aws-pools/internal/resource"
)

// ErrProfileBusy means that EKS is at work on a Fargate profile of the cluster, and takes no other change to them.
var ErrProfileBusy = errors.New("EKS is at work on a Fargate profile of the cluster")

// FargateProfile returns a profile, or nil if it or its cluster does not exist.
func (s *Session) FargateProfile(ctx context.Context, cluster, name string) (*resource.FargateProfile, error) {
	return watched(ctx, s, "Fargate profile "+cluster+"/"+name, func(ctx context.Context) (*resource.FargateProfile, error) {
		out, err := call(ctx, s.eks.DescribeFargateProfile, &eks.DescribeFargateProfileInput{ClusterName: &cluster, FargateProfileName: &name})
		if err != nil {
			return nil, ignore(err, "ResourceNotFound")
		}
		return fargateProfile(out.FargateProfile), nil
	})
}

func fargateProfile(p *ekstypes.FargateProfile) *resource.FargateProfile {
	profile := &resource.FargateProfile{
		Name: aws.ToString(p.FargateProfileName), Cluster: aws.ToString(p.ClusterName), ARN: aws.ToString(p.FargateProfileArn),
		Status: string(p.Status), RoleARN: aws.ToString(p.PodExecutionRoleArn), Subnets: slices.Sorted(slices.Values(p.Subnets)), Tags: p.Tags,
	}
	for _, selector := range p.Selectors {
		profile.Selectors = append(profile.Selectors, resource.PodSelector{Namespace: aws.ToString(selector.Namespace), Labels: selector.Labels})
	}
	if p.Health != nil {
		for _, issue := range p.Health.Issues {
			profile.Issues = append(profile.Issues, string(issue.Code)+": "+aws.ToString(issue.Message))
		}
	}
	return profile
}

// CreateFargateProfile starts to make a profile. Its name makes a repeat harmless.
func (s *Session) CreateFargateProfile(ctx context.Context, profile resource.FargateProfile) (*resource.FargateProfile, error) {
	in := &eks.CreateFargateProfileInput{
		ClusterName: &profile.Cluster, FargateProfileName: &profile.Name,
		PodExecutionRoleArn: &profile.RoleARN, Subnets: profile.Subnets, Tags: profile.Tags,
	}
	for _, selector := range profile.Selectors {
		in.Selectors = append(in.Selectors, ekstypes.FargateProfileSelector{Namespace: &selector.Namespace, Labels: selector.Labels})
	}
	out, err := call(ctx, s.eks.CreateFargateProfile, in)
	if err != nil {
		return nil, profileBusy(err)
	}
	return fargateProfile(out.FargateProfile), nil
}

// DeleteFargateProfile starts to delete a profile.
func (s *Session) DeleteFargateProfile(ctx context.Context, cluster, name string) error {
	_, err := call(ctx, s.eks.DeleteFargateProfile, &eks.DeleteFargateProfileInput{ClusterName: &cluster, FargateProfileName: &name})
	return profileBusy(ignore(err, "ResourceNotFound"))
}

func profileBusy(err error) error {
	if hasCode(err, "ResourceInUse") {
		return ErrProfileBusy
	}
	return err
}

// TagFargateProfile removes tags first, to make room below EKS's limit.
func (s *Session) TagFargateProfile(ctx context.Context, arn string, change resource.TagChange) (err error) {
	if len(change.Remove) > 0 {
		_, err = call(ctx, s.eks.UntagResource, &eks.UntagResourceInput{ResourceArn: &arn, TagKeys: change.Remove})
	}
	if err == nil && len(change.Set) > 0 {
		_, err = call(ctx, s.eks.TagResource, &eks.TagResourceInput{ResourceArn: &arn, Tags: change.Set})
	}
	return err
}
