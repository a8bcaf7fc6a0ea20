package proof

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/test/kit/proof"
)

func init() {
	scenarios = append(scenarios, fargateLife)
	states = append(states, (*account).fargateState)
}

const podExecutionPolicy = "arn:aws:iam::aws:policy/AmazonEKSFargatePodExecutionRolePolicy"

func fargateProfile(tag string) string {
	return fmt.Sprintf(`
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSFargateProfile
metadata: {namespace: "${RUN}", name: jobs}
spec: {clusterName: demo, selectors: [{namespace: jobs}], additionalTags: {%s: demo}}`, tag)
}

// fargateNames returns the default names of a run's EKS cluster, profile and role.
func fargateNames(r *proof.Run) (cluster, profile, role *string) {
	return new(r.Prefix + "_demo"), new(r.Prefix + "_jobs"), new("demo-" + r.Prefix + "_jobs_fargate")
}

func fargateLife(a *account) proof.Scenario {
	return proof.Scenario{
		Name: "fargate", Spacing: 4,
		Steps: []proof.Step{
			proof.Apply(eksCluster+fargateProfile("team"),
				`^aws profile is.status=ACTIVE`, `^aws profile is.tags.team=demo`, `^aws profile is.subnets=3`,
				`^aws podRole is.tags.team=demo`, `^aws podRole is.policies\[0\]=`+podExecutionPolicy, `^AWSFargateProfile .* status.ready=true`),
			proof.Apply(fargateProfile("owner"), `^aws profile is.tags.owner=demo`, `^aws podRole is.tags.owner=demo`, `!^aws .*team`),
			proof.Delete(fargateProfile("owner"), `!^aws `, `!^AWSFargateProfile `),
		},
		Invariants: []func(context.Context, *proof.Run) error{a.fargateIsCovered},
		Tamper: map[string]func(context.Context, *proof.Run) error{
			"profile deleted": func(ctx context.Context, r *proof.Run) error {
				cluster, name, _ := fargateNames(r)
				_, err := a.eks.DeleteFargateProfile(ctx, &eks.DeleteFargateProfileInput{ClusterName: cluster, FargateProfileName: name})
				return err
			},
			"policy detached": func(ctx context.Context, r *proof.Run) error {
				_, _, name := fargateNames(r)
				_, err := a.iam.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: name, PolicyArn: new(podExecutionPolicy)})
				return err
			},
		},
	}
}

// fargateResources returns nil for what does not exist.
func (a *account) fargateResources(ctx context.Context, r *proof.Run) (made *ekstypes.FargateProfile, podRole *iamtypes.Role, err error) {
	cluster, name, roleName := fargateNames(r)
	if out, err := a.eks.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: cluster, FargateProfileName: name}); err == nil {
		made = out.FargateProfile
	} else if !errors.As(err, new(*ekstypes.ResourceNotFoundException)) {
		return nil, nil, err
	}
	if out, err := a.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: roleName}); err == nil {
		podRole = out.Role
	} else if !errors.As(err, new(*iamtypes.NoSuchEntityException)) {
		return nil, nil, err
	}
	return made, podRole, nil
}

func (a *account) fargateState(ctx context.Context, r *proof.Run) (map[string]any, error) {
	made, podRole, err := a.fargateResources(ctx, r)
	things := map[string]any{}
	if made != nil {
		things["profile"] = map[string]any{
			"status": made.Status, "tags": made.Tags, "selectors": made.Selectors, "subnets": len(made.Subnets), "role": made.PodExecutionRoleArn,
		}
	}
	if podRole == nil {
		return things, err
	}
	out, err := a.iam.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: podRole.RoleName})
	if errors.As(err, new(*iamtypes.NoSuchEntityException)) {
		return things, nil
	} else if err != nil {
		return nil, err
	}
	var policies []string
	for _, policy := range out.AttachedPolicies {
		policies = append(policies, *policy.PolicyArn)
	}
	tags := map[string]string{}
	for _, tag := range podRole.Tags {
		tags[*tag.Key] = *tag.Value
	}
	trust, err := url.QueryUnescape(*podRole.AssumeRolePolicyDocument)
	things["podRole"] = map[string]any{"tags": tags, "policies": policies, "trust": trust}
	return things, err
}

// fargateIsCovered requires that a profile has its role, and that a finalizer covers both.
// Reading on both sides of the object keeps a creation or deletion in between from counting.
func (a *account) fargateIsCovered(ctx context.Context, r *proof.Run) error {
	made, podRole, err := a.fargateResources(ctx, r)
	if err != nil || made == nil && podRole == nil {
		return err
	}
	var object infrav1.AWSFargateProfile
	if err := a.k8s.Get(ctx, client.ObjectKey{Namespace: r.Prefix, Name: "jobs"}, &object); client.IgnoreNotFound(err) != nil {
		return err
	}
	madeNow, roleNow, err := a.fargateResources(ctx, r)
	switch {
	case err != nil:
		return err
	case made != nil && madeNow != nil && podRole == nil && roleNow == nil:
		return errors.New("the Fargate profile has outlived its role")
	case podRole != nil && roleNow != nil && *podRole.RoleId == *roleNow.RoleId && len(object.Finalizers) == 0:
		return errors.New("no finalizer covers the pod execution role")
	}
	return nil
}

func TestFargateFields(t *testing.T) {
	flags := role.Options{EnableIAM: true}
	proof.Fields[*infrav1.AWSFargateProfile]{
		CRD:    crd("awsfargateprofiles"),
		Bases:  []string{manifest("AWSFargateProfile", "clusterName: demo, selectors: [{namespace: jobs}]")},
		Values: map[string][]string{"spec.rolePath": {"/pods/"}},
		Plan: func(object *infrav1.AWSFargateProfile) (any, []string, error) {
			warnings, err := profile.Admit(object, nil, flags)
			if err != nil {
				return nil, warnings, err
			}
			podRole, err := role.Want(profile.Role(object, region, flags), flags)
			want := profile.Want(object, capa.Parent{}, podRole.Name)
			return []any{want.Name, want, podRole}, warnings, err
		},
	}.Test(t)
}
