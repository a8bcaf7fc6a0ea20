package controller

import (
	"context"
	"errors"
	"strings"
	"time"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
)

const reasonFailed = "EKSNodegroupReconciliationFailed"

// content is what calls need and the plan does not hold.
type content struct {
	userData []byte
	roleARN  string
}

func (p *pass) roles() role.Keeper {
	return role.Keeper{
		Live: p.Live, Options: roleOptions(p.Options), Session: p.AWS, Account: p.at.Account, Pool: p.pool, Scope: p.Scope, Events: p.Events,
	}
}

func (p *pass) ensureRole(ctx context.Context, request role.Request) (arn string, err error) {
	request.LastApplied = plan.RecordTags(p.pool.Annotations, request.ExtraTags, map[string]string{}, map[string]string{})
	arn, err = p.roles().Ensure(ctx, request)
	if problem := condition.AsProblem(err); problem != nil {
		p.Scope.SetConditions(problem.Condition(nodegroup.RoleReady))
		return "", err
	} else if err != nil {
		return "", p.Failed(nodegroup.RoleReady, "IAMNodegroupRolesReconciliationFailed", err)
	}
	p.Scope.SetConditions(condition.True(nodegroup.RoleReady, "UpToDate", ""))
	return arn, nil
}

// apply goes on after a failed call, since no part of a step needs the one before it.
func (p *pass) apply(ctx context.Context, want nodegroup.Wanted, with content, seen nodegroup.Seen, step nodegroup.Step) error {
	var failures []error
	try := func(conditionType, reason string, err error) {
		if err != nil {
			failures = append(failures, p.Failed(conditionType, reason, err))
		}
	}
	reason := "LaunchTemplateReconcileFailed"
	if step.CreateTemplate {
		reason = "LaunchTemplateCreateFailed"
	}
	try(plan.LaunchTemplateReady, reason, p.applyTemplate(ctx, want, with, seen, step))

	if roll := step.Roll; roll != nil {
		id, err := p.AWS.RollNodegroup(ctx, p.key(), roll.Attempt.To, roll.Token)
		if try(nodegroup.NodesUpToDate, reasonFailed, err); err == nil {
			step.Configure = nil
			if err := p.recordRoll(ctx, *roll, id); err != nil {
				return err
			}
		}
	}
	try(nodegroup.NodegroupReady, reasonFailed, p.applyNodegroup(ctx, want, with, step))
	if !step.Tags.Empty() {
		try(nodegroup.NodegroupReady, reasonFailed, p.AWS.TagNodegroup(ctx, seen.Group.ARN, step.Tags))
	}
	for _, members := range step.Members {
		try(nodegroup.NodegroupReady, reasonFailed, p.AWS.TagGroupAndInstances(ctx, members.Name, members.Tags))
		try(plan.LifecycleHookReady, "LifecycleHookUpdateFailed", p.AWS.ChangeHooks(ctx, members.Name, members.Hooks))
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}

	if err := p.Scope.Patch(ctx, func() { p.annotate(step.After) }); err != nil || len(step.Prune) == 0 {
		return err
	}
	return p.AWS.DeleteVersions(ctx, seen.Template.ID, step.Prune)
}

func (p *pass) applyTemplate(ctx context.Context, want nodegroup.Wanted, with content, seen nodegroup.Seen, step nodegroup.Step) error {
	if want.Template == nil {
		return nil
	}
	version := cloud.Content{Data: want.Template.Data, UserData: with.userData, Description: step.Description}
	if step.CreateTemplate {
		id, err := p.AWS.CreateTemplate(ctx, want.Template.Name, want.Template.Tags, version)
		if err == nil {
			p.Event("CreatedLaunchTemplate", "Made launch template %s with image %s", id, version.Data.ImageID)
		}
		return err
	}
	if len(step.NewVersion) > 0 {
		if err := p.AWS.CreateVersion(ctx, seen.Template.ID, step.VersionToken, version); err != nil {
			return err
		}
		p.Event("CreatedLaunchTemplateVersion", "Made a version of launch template %s with image %s: %s",
			seen.Template.ID, version.Data.ImageID, strings.Join(step.NewVersion, ", "))
	}
	if step.TemplateTags.Empty() {
		return nil
	}
	return p.AWS.TagTemplate(ctx, seen.Template.ID, step.TemplateTags)
}

func (p *pass) applyNodegroup(ctx context.Context, want nodegroup.Wanted, with content, step nodegroup.Step) (err error) {
	switch {
	case step.Create != nil:
		group := cloud.NewNodegroup{Base: want.Base, Config: step.Create.Config, Version: step.Create.Version, RoleARN: with.roleARN, Tags: want.Tags}
		if err = p.AWS.CreateNodegroup(ctx, p.key(), group); err == nil {
			p.Event("CreatedNodegroup", "Making node group %s", want.Name)
		}
	case step.Discard:
		if err = p.AWS.DeleteNodegroup(ctx, p.key()); err == nil {
			p.Event("DeletedNodegroup", "Deleting node group %s, which EKS failed to make, to make it again", want.Name)
		}
	case len(step.Configure) > 0:
		if err = p.AWS.ConfigureNodegroup(ctx, p.key(), step.Change); err == nil {
			p.Event("UpdatedNodegroup", "Updating node group %s: %s", want.Name, strings.Join(step.Configure, ", "))
		}
	}
	return err
}

func (p *pass) recordRoll(ctx context.Context, roll nodegroup.Roll, id string) error {
	p.Event("StartedNodegroupUpdate", "Moving %d nodes to %s in update %s", p.pool.Status.Replicas, roll.Target(), id)
	return p.Scope.Patch(ctx, func() { p.annotate(map[string]string{nodegroup.ProgressAnnotation: roll.Started(id, time.Now())}) })
}
