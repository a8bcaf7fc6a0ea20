package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

// operation is one method of an SDK client. A [Session] holds these in place of the largest clients:
// since the binary runs a text/template, the linker keeps every method of a type that a field or an
// interface leads to, and those clients have over a thousand.
type operation[In, Out, Options any] = func(context.Context, *In, ...func(*Options)) (*Out, error)

type ec2Operations struct {
	CreateLaunchTemplate           operation[ec2.CreateLaunchTemplateInput, ec2.CreateLaunchTemplateOutput, ec2.Options]
	CreateLaunchTemplateVersion    operation[ec2.CreateLaunchTemplateVersionInput, ec2.CreateLaunchTemplateVersionOutput, ec2.Options]
	CreateTags                     operation[ec2.CreateTagsInput, ec2.CreateTagsOutput, ec2.Options]
	DeleteLaunchTemplate           operation[ec2.DeleteLaunchTemplateInput, ec2.DeleteLaunchTemplateOutput, ec2.Options]
	DeleteLaunchTemplateVersions   operation[ec2.DeleteLaunchTemplateVersionsInput, ec2.DeleteLaunchTemplateVersionsOutput, ec2.Options]
	DeleteTags                     operation[ec2.DeleteTagsInput, ec2.DeleteTagsOutput, ec2.Options]
	DescribeImages                 operation[ec2.DescribeImagesInput, ec2.DescribeImagesOutput, ec2.Options]
	DescribeInstanceTypes          operation[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput, ec2.Options]
	DescribeInstances              operation[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput, ec2.Options]
	DescribeLaunchTemplateVersions operation[ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput, ec2.Options]
	DescribeLaunchTemplates        operation[ec2.DescribeLaunchTemplatesInput, ec2.DescribeLaunchTemplatesOutput, ec2.Options]
	DescribeSecurityGroups         operation[ec2.DescribeSecurityGroupsInput, ec2.DescribeSecurityGroupsOutput, ec2.Options]
	DescribeSubnets                operation[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput, ec2.Options]
}

func ec2OperationsOf(c *ec2.Client) ec2Operations {
	return ec2Operations{
		c.CreateLaunchTemplate, c.CreateLaunchTemplateVersion, c.CreateTags, c.DeleteLaunchTemplate, c.DeleteLaunchTemplateVersions,
		c.DeleteTags, c.DescribeImages, c.DescribeInstanceTypes, c.DescribeInstances, c.DescribeLaunchTemplateVersions,
		c.DescribeLaunchTemplates, c.DescribeSecurityGroups, c.DescribeSubnets,
	}
}

type iamOperations struct {
	AttachRolePolicy         operation[iam.AttachRolePolicyInput, iam.AttachRolePolicyOutput, iam.Options]
	CreateRole               operation[iam.CreateRoleInput, iam.CreateRoleOutput, iam.Options]
	DeleteRole               operation[iam.DeleteRoleInput, iam.DeleteRoleOutput, iam.Options]
	DetachRolePolicy         operation[iam.DetachRolePolicyInput, iam.DetachRolePolicyOutput, iam.Options]
	GetRole                  operation[iam.GetRoleInput, iam.GetRoleOutput, iam.Options]
	ListAttachedRolePolicies operation[iam.ListAttachedRolePoliciesInput, iam.ListAttachedRolePoliciesOutput, iam.Options]
	TagRole                  operation[iam.TagRoleInput, iam.TagRoleOutput, iam.Options]
	UntagRole                operation[iam.UntagRoleInput, iam.UntagRoleOutput, iam.Options]
	UpdateAssumeRolePolicy   operation[iam.UpdateAssumeRolePolicyInput, iam.UpdateAssumeRolePolicyOutput, iam.Options]
}

func iamOperationsOf(c *iam.Client) iamOperations {
	return iamOperations{
		c.AttachRolePolicy, c.CreateRole, c.DeleteRole, c.DetachRolePolicy, c.GetRole,
		c.ListAttachedRolePolicies, c.TagRole, c.UntagRole, c.UpdateAssumeRolePolicy,
	}
}

type s3Operations struct {
	DeleteObject     operation[s3.DeleteObjectInput, s3.DeleteObjectOutput, s3.Options]
	ListObjectsV2    operation[s3.ListObjectsV2Input, s3.ListObjectsV2Output, s3.Options]
	PutObject        operation[s3.PutObjectInput, s3.PutObjectOutput, s3.Options]
	PresignGetObject operation[s3.GetObjectInput, v4.PresignedHTTPRequest, s3.PresignOptions]
	credentials      aws.CredentialsProvider
}

func s3OperationsOf(c *s3.Client) s3Operations {
	return s3Operations{c.DeleteObject, c.ListObjectsV2, c.PutObject, s3.NewPresignClient(c).PresignGetObject, c.Options().Credentials}
}

type ssmOperations struct {
	GetParameter operation[ssm.GetParameterInput, ssm.GetParameterOutput, ssm.Options]
}

func ssmOperationsOf(c *ssm.Client) ssmOperations {
	return ssmOperations{c.GetParameter}
}
