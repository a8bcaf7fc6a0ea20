package controller

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
)

func (p *pass) apply(ctx context.Context, at location, want plan.Wanted, userData []byte, seen plan.Seen, step plan.Step) error {
	if err := p.recordIntent(ctx, at, step); err != nil {
		return err
	}
	templateID, err := p.applyTemplate(ctx, want, userData, seen, step)
	if err != nil {
		reason := "LaunchTemplateReconcileFailed"
		if step.CreateTemplate {
			reason = "LaunchTemplateCreateFailed"
		}
		return p.failed(plan.LaunchTemplateReady, reason, err)
	}
	if err := p.applyGroup(ctx, want, templateID, step); err != nil {
		return p.failed(plan.ASGReady, "ASGProvisionFailed", err)
	}
	if err := p.applyRefresh(ctx, want, step); err != nil {
		return p.failed(plan.InstancesReplaced, "InstanceRefreshNotStarted", err)
	}
	if err := p.scope.Patch(ctx, func() { p.annotate(step.After) }); err != nil {
		return err
	}
	if len(step.Prune) > 0 {
		return p.aws.DeleteVersions(ctx, templateID, step.Prune)
	}
	return nil
}

// recordIntent stores all that a later pass needs, should this one die after a call.
func (p *pass) recordIntent(ctx context.Context, at location, step plan.Step) error {
	record, err := json.Marshal(at)
	if err != nil {
		return err
	}
	if step.SaveFirst {
		p.scope.SetConditions(condition.Summarize("Ready", step.Conditions...))
		if err := p.scope.Save(ctx); err != nil {
			return err
		}
	}
	return p.scope.Patch(ctx, func() {
		controllerutil.AddFinalizer(p.pool, finalizer)
		metav1.SetMetaDataAnnotation(&p.pool.ObjectMeta, locationAnnotation, string(record))
		p.annotate(step.Before)
	})
}

func (p *pass) annotate(annotations map[string]string) {
	for key, value := range annotations {
		metav1.SetMetaDataAnnotation(&p.pool.ObjectMeta, key, value)
	}
}

func (p *pass) applyTemplate(ctx context.Context, want plan.Wanted, userData []byte, seen plan.Seen, step plan.Step) (id string, err error) {
	content := cloud.Content{Data: want.Template, UserData: userData, Description: step.Description}
	if step.CreateTemplate {
		if id, err = p.aws.CreateTemplate(ctx, want.Name, want.Tags, content); err == nil {
			p.event("CreatedLaunchTemplate", "Made launch template %s with image %s", id, want.Template.ImageID)
		}
		return id, err
	}
	if seen.Template == nil {
		return "", nil
	}
	id = seen.Template.ID
	if len(step.NewVersion) > 0 {
		if err := p.aws.CreateVersion(ctx, id, step.Token, content); err != nil {
			return id, err
		}
		p.event("CreatedLaunchTemplateVersion", "Made a version of launch template %s: %s", id, strings.Join(step.NewVersion, ", "))
	}
	return id, p.aws.TagTemplate(ctx, id, step.TemplateTags)
}

func (p *pass) applyGroup(ctx context.Context, want plan.Wanted, templateID string, step plan.Step) error {
	if step.CreateGroup {
		if err := p.aws.CreateGroup(ctx, want.Name, templateID, want.Group, want.Tags); err != nil {
			return err
		}
		p.event("CreatedGroup", "Made Auto Scaling group %s", want.Name)
	}
	if len(step.UpdateGroup) > 0 {
		if err := p.aws.UpdateGroup(ctx, want.Name, templateID, want.Group); err != nil {
			return err
		}
		p.event("UpdatedGroup", "Updated Auto Scaling group %s: %s", want.Name, strings.Join(step.UpdateGroup, ", "))
	}
	if err := p.aws.SetProcesses(ctx, want.Name, step.Suspend, step.Resume); err != nil {
		return err
	}
	return p.aws.TagGroup(ctx, want.Name, step.GroupTags)
}

func (p *pass) applyRefresh(ctx context.Context, want plan.Wanted, step plan.Step) error {
	switch {
	case step.CancelRefresh:
		return p.aws.CancelRefresh(ctx, want.Name)
	case step.StartRefresh:
		if err := p.aws.StartRefresh(ctx, want.Name, *want.Refresh); err != nil {
			return err
		}
		p.event("StartedInstanceRefresh", "Replacing %d instances, with image %s", p.pool.Status.Replicas, want.Template.ImageID)
	}
	return nil
}

// failed puts a failed call in one condition. The problem that it adds gives Ready the
// same reason, and the call's own error gives the retry its backoff.
func (p *pass) failed(conditionType, reason string, err error) error {
	if errors.Is(err, cloud.ErrLagging) {
		return err
	}
	p.scope.SetConditions(condition.False(conditionType, reason, "%v", err))
	return errors.Join(condition.Waiting(reason, "%v", err), err)
}

func (p *pass) event(reason, format string, args ...any) {
	p.events.Eventf(p.pool, nil, corev1.EventTypeNormal, reason, "Reconcile", format, args...)
}
