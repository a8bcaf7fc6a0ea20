package cloud

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"quintet.dev/services/aws-pools/internal/resource"
)

const noSuchEntity = "NoSuchEntity"

// Role returns a role without its policies, or nil.
func (s *Session) Role(ctx context.Context, name string) (*resource.Role, error) {
	return watched(ctx, s, "role "+name, func(ctx context.Context) (*resource.Role, error) {
		out, err := call(ctx, s.iam.GetRole, &iam.GetRoleInput{RoleName: &name})
		if err != nil {
			return nil, ignore(err, noSuchEntity)
		}
		role := &resource.Role{Name: name, ARN: aws.ToString(out.Role.Arn), Tags: map[string]string{}}
		for _, tag := range out.Role.Tags {
			role.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
		if role.Trust, err = url.QueryUnescape(aws.ToString(out.Role.AssumeRolePolicyDocument)); err != nil {
			return nil, fmt.Errorf("reading the trust policy of role %s: %w", name, err)
		}
		return role, nil
	})
}

// RolePolicies returns the ARNs of the policies that are attached to a role.
func (s *Session) RolePolicies(ctx context.Context, name string) ([]string, error) {
	return watched(ctx, s, "policies of role "+name, func(ctx context.Context) (arns []string, _ error) {
		for in := (&iam.ListAttachedRolePoliciesInput{RoleName: &name}); ; {
			out, err := call(ctx, s.iam.ListAttachedRolePolicies, in)
			if err != nil {
				return nil, ignore(err, noSuchEntity)
			}
			for _, policy := range out.AttachedPolicies {
				arns = append(arns, aws.ToString(policy.PolicyArn))
			}
			if !out.IsTruncated {
				slices.Sort(arns)
				return arns, nil
			}
			in.Marker = out.Marker
		}
	})
}

// CreateRole makes a role with its tags but no policies, and returns its ARN.
func (s *Session) CreateRole(ctx context.Context, role resource.Role) (string, error) {
	out, err := call(ctx, s.iam.CreateRole, &iam.CreateRoleInput{
		RoleName: &role.Name, Path: optional(role.Path), PermissionsBoundary: optional(role.Boundary),
		AssumeRolePolicyDocument: &role.Trust, Tags: roleTags(role.Tags),
	})
	if err != nil {
		return "", lagging(err, "EntityAlreadyExists")
	}
	return aws.ToString(out.Role.Arn), nil
}

// SetRoleTrust replaces a role's trust policy.
func (s *Session) SetRoleTrust(ctx context.Context, name, policy string) error {
	_, err := call(ctx, s.iam.UpdateAssumeRolePolicy, &iam.UpdateAssumeRolePolicyInput{RoleName: &name, PolicyDocument: &policy})
	return err
}

// TagRole removes tags first, to make room below IAM's limit.
func (s *Session) TagRole(ctx context.Context, name string, change resource.TagChange) (err error) {
	if len(change.Remove) > 0 {
		_, err = call(ctx, s.iam.UntagRole, &iam.UntagRoleInput{RoleName: &name, TagKeys: change.Remove})
	}
	if err == nil && len(change.Set) > 0 {
		_, err = call(ctx, s.iam.TagRole, &iam.TagRoleInput{RoleName: &name, Tags: roleTags(change.Set)})
	}
	return err
}

// ChangeRolePolicies detaches first, to make room below IAM's limit.
func (s *Session) ChangeRolePolicies(ctx context.Context, name string, attach, detach []string) error {
	for _, arn := range detach {
		_, err := call(ctx, s.iam.DetachRolePolicy, &iam.DetachRolePolicyInput{RoleName: &name, PolicyArn: &arn})
		if ignore(err, noSuchEntity) != nil {
			return err
		}
	}
	for _, arn := range attach {
		if _, err := call(ctx, s.iam.AttachRolePolicy, &iam.AttachRolePolicyInput{RoleName: &name, PolicyArn: &arn}); err != nil {
			return fmt.Errorf("attaching %s to role %s: %w", arn, name, err)
		}
	}
	return nil
}

// DeleteRole deletes a role that has no policies left.
func (s *Session) DeleteRole(ctx context.Context, name string) error {
	_, err := call(ctx, s.iam.DeleteRole, &iam.DeleteRoleInput{RoleName: &name})
	return ignore(err, noSuchEntity)
}

func roleTags(tags map[string]string) (list []iamtypes.Tag) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, iamtypes.Tag{Key: &key, Value: new(tags[key])})
	}
	return list
}
