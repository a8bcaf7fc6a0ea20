package cloud

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"quintet.dev/services/aws-pools/internal/resource"
)

// Hooks returns a group's lifecycle hooks.
func (s *Session) Hooks(ctx context.Context, group string) ([]resource.Hook, error) {
	return watched(ctx, s, "hooks "+group, func(ctx context.Context) ([]resource.Hook, error) { return s.describeHooks(ctx, group) })
}

func (s *Session) describeHooks(ctx context.Context, group string) ([]resource.Hook, error) {
	out, err := call(ctx, s.scaling.DescribeLifecycleHooks, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	if err != nil {
		return nil, err
	}
	var hooks []resource.Hook
	for _, h := range out.LifecycleHooks {
		hooks = append(hooks, resource.Hook{
			Name: aws.ToString(h.LifecycleHookName), Transition: aws.ToString(h.LifecycleTransition),
			HeartbeatSeconds: aws.ToInt32(h.HeartbeatTimeout), DefaultResult: aws.ToString(h.DefaultResult),
			TargetARN: aws.ToString(h.NotificationTargetARN), RoleARN: aws.ToString(h.RoleARN), Metadata: aws.ToString(h.NotificationMetadata),
		})
	}
	sortBy(hooks, func(h resource.Hook) *string { return &h.Name })
	return hooks, nil
}

// ChangeHooks deletes and puts a group's lifecycle hooks.
func (s *Session) ChangeHooks(ctx context.Context, group string, change resource.HookChange) error {
	for _, name := range change.Delete {
		_, err := call(ctx, s.scaling.DeleteLifecycleHook, &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: &group, LifecycleHookName: &name})
		// Auto Scaling has no code for a missing hook.
		if gone := hasCode(err, "ValidationError") && strings.Contains(strings.ToLower(err.Error()), "no lifecycle hook found"); err != nil && !gone {
			return err
		}
	}
	for _, h := range hookSpecifications(change.Put) {
		if _, err := call(ctx, s.scaling.PutLifecycleHook, &autoscaling.PutLifecycleHookInput{
			AutoScalingGroupName: &group, LifecycleHookName: h.LifecycleHookName, LifecycleTransition: h.LifecycleTransition,
			HeartbeatTimeout: h.HeartbeatTimeout, DefaultResult: h.DefaultResult,
			NotificationTargetARN: h.NotificationTargetARN, RoleARN: h.RoleARN, NotificationMetadata: h.NotificationMetadata,
		}); err != nil {
			return err
		}
	}
	return nil
}

func hookSpecifications(hooks []resource.Hook) []astypes.LifecycleHookSpecification {
	var out []astypes.LifecycleHookSpecification
	for _, h := range hooks {
		out = append(out, astypes.LifecycleHookSpecification{
			LifecycleHookName: &h.Name, LifecycleTransition: &h.Transition, HeartbeatTimeout: &h.HeartbeatSeconds, DefaultResult: &h.DefaultResult,
			NotificationTargetARN: optional(h.TargetARN), RoleARN: optional(h.RoleARN), NotificationMetadata: optional(h.Metadata),
		})
	}
	return out
}
