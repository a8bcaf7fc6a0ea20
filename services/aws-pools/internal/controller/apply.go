package controller

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

const hookFailed = "LifecycleHookUpdateFailed"

func (p *pass) apply(ctx context.Context, at link.Location, want plan.Wanted, seen plan.Seen, step plan.Step) error {
	if err := p.recordIntent(ctx, at, step); err != nil {
		return err
	}
	templateID, err := p.applyTemplate(ctx, want, seen, step)
	if err != nil {
		reason := "LaunchTemplateReconcileFailed"
		if step.CreateTemplate {
			reason = "LaunchTemplateCreateFailed"
		}
		return p.Failed(plan.LaunchTemplateReady, reason, err)
	}
	if err := p.applyGroup(ctx, want, templateID, step); err != nil {
		return p.Failed(plan.ASGReady, "ASGProvisionFailed", err)
	}
	if !step.Hooks.Empty() {
		if err := p.AWS.ChangeHooks(ctx, want.Name, step.Hooks); err != nil {
			return p.Failed(plan.LifecycleHookReady, hookFailed, err)
		}
		p.Event("UpdatedLifecycleHooks", "Updated the lifecycle hooks of Auto Scaling group %s", want.Name)
	}
	if err := p.applyRefresh(ctx, want, step); err != nil {
		return p.Failed(plan.InstancesReplaced, "InstanceRefreshNotStarted", err)
	}
	if err := p.Scope.Patch(ctx, func() { p.annotate(step.After) }); err != nil {
		return err
	}
	if len(step.Prune) > 0 {
		if err := p.AWS.DeleteVersions(ctx, templateID, step.Prune); err != nil {
			return err
		}
	}
	return p.AWS.DeleteObjects(ctx, step.DeleteObjects)
}

// recordIntent stores all that a later pass needs, should this one die after a call.
func (p *pass) recordIntent(ctx context.Context, at link.Location, step plan.Step) error {
	if step.SaveFirst {
		p.Scope.SetConditions(condition.Summarize("Ready", step.Conditions...))
		if err := p.Scope.Save(ctx); err != nil {
			return err
		}
	}
	return p.Scope.Patch(ctx, func() {
		controllerutil.AddFinalizer(p.pool, finalizer)
		p.Record(at)
		p.annotate(step.Before)
	})
}

func (p *pass) annotate(annotations map[string]string) {
	for key, value := range annotations {
		metav1.SetMetaDataAnnotation(&p.pool.ObjectMeta, key, value)
	}
}

func (p *pass) applyTemplate(ctx context.Context, want plan.Wanted, seen plan.Seen, step plan.Step) (id string, err error) {
	if step.PutObject {
		if err := p.AWS.PutObject(ctx, want.Stored.Bucket, want.Stored.Key, p.bootstrapData); err != nil {
			return "", err
		}
	}
	content := cloud.Content{Data: want.Template, Description: step.Description}
	if step.CreateTemplate || len(step.NewVersion) > 0 {
		if content.UserData, err = p.userData(ctx, want.Stored); err != nil {
			return "", err
		}
	}
	if step.CreateTemplate {
		if id, err = p.AWS.CreateTemplate(ctx, want.Name, want.Tags, content); err == nil {
			p.Event("CreatedLaunchTemplate", "Made launch template %s with image %s", id, want.Template.ImageID)
		}
		return id, err
	}
	if seen.Template == nil {
		return "", nil
	}
	id = seen.Template.ID
	if len(step.NewVersion) > 0 {
		if err := p.AWS.CreateVersion(ctx, id, step.Token, content); err != nil {
			return id, err
		}
		p.Event("CreatedLaunchTemplateVersion", "Made a version of launch template %s: %s", id, strings.Join(step.NewVersion, ", "))
	}
	return id, p.AWS.TagTemplate(ctx, id, step.TemplateTags)
}

func (p *pass) userData(ctx context.Context, stored *plan.Stored) (data []byte, err error) {
	if stored == nil {
		return p.bootstrapData, nil
	}
	stub := stored.Stub
	if stored.Presign > 0 {
		stub.Source, err = p.AWS.Presign(ctx, stored.Bucket, stored.Key, stored.Presign)
	}
	return stub.Encode(), err
}

func (p *pass) applyGroup(ctx context.Context, want plan.Wanted, templateID string, step plan.Step) error {
	if step.CreateGroup {
		if err := p.AWS.CreateGroup(ctx, want.Name, templateID, want.Group, want.Tags, want.Hooks); err != nil {
			return err
		}
		p.Event("CreatedGroup", "Made Auto Scaling group %s", want.Name)
	}
	if len(step.UpdateGroup) > 0 {
		if err := p.AWS.UpdateGroup(ctx, want.Name, templateID, want.Group); err != nil {
			return err
		}
		p.Event("UpdatedGroup", "Updated Auto Scaling group %s: %s", want.Name, strings.Join(step.UpdateGroup, ", "))
	}
	if err := p.AWS.SetProcesses(ctx, want.Name, step.Suspend, step.Resume); err != nil {
		return err
	}
	return p.AWS.TagGroup(ctx, want.Name, step.GroupTags)
}

func (p *pass) applyRefresh(ctx context.Context, want plan.Wanted, step plan.Step) error {
	switch {
	case step.CancelRefresh:
		return p.AWS.CancelRefresh(ctx, want.Name)
	case step.StartRefresh:
		if err := p.AWS.StartRefresh(ctx, want.Name, *want.Refresh); err != nil {
			return err
		}
		p.Event("StartedInstanceRefresh", "Replacing %d instances, with image %s", p.pool.Status.Replicas, want.Template.ImageID)
	}
	return nil
}
