package proof

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/test/kit/proof"
)

// theirTag is added with each edit, and must stay.
const theirTag = "added-by-hand"

// ourTags leaves out theirTag, so that only its loss shows in the state.
func (a *account) ourTags(r *proof.Run, kind string, tags map[string]string) map[string]string {
	if _, kept := tags[theirTag]; kept {
		delete(tags, theirTag)
	} else if edited, _ := a.edited.Load(r.Prefix); edited == kind {
		tags[theirTag] = "was removed"
	}
	return tags
}

func (a *account) deleteGroup(ctx context.Context, r *proof.Run) error {
	_, err := a.scaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &r.Prefix, ForceDelete: aws.Bool(true)})
	return err
}

func (a *account) editGroup(ctx context.Context, r *proof.Run) error {
	_, resized := a.scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &r.Prefix, MaxSize: aws.Int32(9), DefaultCooldown: aws.Int32(7),
	})
	_, resumed := a.scaling.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &r.Prefix, ScalingProcesses: []string{"AZRebalance"}})
	tag := func(key string) astypes.Tag {
		return astypes.Tag{ResourceId: &r.Prefix, ResourceType: aws.String("auto-scaling-group"), Key: &key, Value: aws.String("edited"), PropagateAtLaunch: aws.Bool(false)}
	}
	_, retagged := a.scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: []astypes.Tag{tag("team"), tag(theirTag)}})
	a.edited.Store(r.Prefix, "group")
	return errors.Join(resized, resumed, retagged)
}

func (a *account) deleteHookAndObject(ctx context.Context, r *proof.Run) error {
	pool, err := a.pool(ctx, r)
	if err != nil {
		return err
	}
	var secret corev1.Secret
	if err := a.k8s.Get(ctx, client.ObjectKey{Namespace: r.Prefix, Name: "bootstrap"}, &secret); err != nil {
		return err
	}
	_, unhooked := a.scaling.DeleteLifecycleHook(ctx, &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: &r.Prefix, LifecycleHookName: &pool.Spec.LifecycleHooks[0].Name})
	_, expired := a.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &r.Prefix, Key: new(plan.ObjectPrefix(r.Prefix) + plan.Hash(secret.Data["value"]))})
	return errors.Join(unhooked, expired)
}

func (a *account) deleteTemplate(ctx context.Context, r *proof.Run) error {
	_, err := a.compute.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &r.Prefix})
	return err
}

func (a *account) editTemplate(ctx context.Context, r *proof.Run) error {
	pool, err := a.pool(ctx, r)
	if err != nil {
		return err
	}
	id := pool.Status.LaunchTemplateID
	_, edited := a.compute.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &id, LaunchTemplateData: &ec2types.RequestLaunchTemplateData{InstanceType: ec2types.InstanceTypeT3Micro},
	})
	_, retagged := a.compute.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []ec2types.Tag{
		{Key: aws.String("team"), Value: aws.String("edited")}, {Key: aws.String(theirTag), Value: aws.String("edited")},
	}})
	a.edited.Store(r.Prefix, "template")
	return errors.Join(edited, retagged)
}
