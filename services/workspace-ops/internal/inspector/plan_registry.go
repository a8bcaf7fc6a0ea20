package inspector

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/inspect"
)

const defaultAccount = "default"

// planProject plans the project and its robot. It reports whether there would be a project,
// and whether that is a new one.
func (t *team) planProject() (exists, isNew bool, err error) {
	before, after := t.specs()
	if after.Registry == nil {
		return false, false, nil
	}
	wanted, err := plan.WantedProject(t.workspace, after.Registry)
	if err != nil {
		return false, false, t.report(t.ref, err)
	}
	ref := onRegistry("Project", wanted.Name)
	if record := t.workspace.Status.Registry; record != nil && record.Server == plan.RegistryURL(after.Registry) {
		// Only the quota follows the class, and one that is no longer asked for stays.
		wanted.Public = record.Public
		had := wanted
		if before.Registry != nil && wanted.StorageLimit != 0 {
			if had.StorageLimit = 0; before.Registry.StorageLimit != nil {
				had.StorageLimit = before.Registry.StorageLimit.Value()
			}
		}
		return true, false, outside(t.planner, t.ref, ref, &had, &wanted, "")
	}
	if t.staysRefused(v1alpha1.RegistryReadyCondition, v1alpha1.AdoptRegistry, equality.Semantic.DeepEqual(before.Registry, after.Registry)) {
		return false, false, nil
	}
	return true, true, outside(t.planner, t.ref, ref, nil, &wanted, t.unlessTaken(v1alpha1.AdoptRegistry))
}

// planPullSecrets plans the robot's password and its way into each namespace.
func (t *team) planPullSecrets(ctx context.Context, isNew, rotate bool) error {
	action, note := inspect.Update, "gets a new password, as someone who could read the old one no longer may"
	if isNew {
		action, note = inspect.Create, ""
	}
	if isNew || rotate {
		t.add(t.ref, inspect.Change{Action: action, Ref: onRegistry("Robot", t.workspace.Name+"+"+plan.RobotName)}, note)
		if t.workspace.Status.Registry != nil {
			action = inspect.Update
		}
		t.add(t.ref, inspect.Change{Action: action, Ref: secretRef(home, plan.LoginPrefix+t.workspace.Name)},
			"stores the robot's password; the service is taken to run in "+home)
	}
	var errs []error
	for _, namespace := range t.owned {
		var secret corev1.Secret
		exists, err := t.get(ctx, namespace, plan.PullSecretName, &secret)
		change := inspect.Change{Action: inspect.Update, Ref: secretRef(namespace, plan.PullSecretName)}
		switch {
		case err != nil:
		case !exists:
			change.Action = inspect.Create
			t.add(t.ref, change, "the pull secret")
		case !plan.OwnsSecret(t.workspace, &secret):
			t.result.Warn(change.Ref, "it is in the way of the pull secret; delete it")
			continue
		case isNew || rotate:
			t.add(t.ref, change, "the pull secret gets the new password")
		}
		errs = append(errs, t.tolerate(t.ref, "the pull secret in "+namespace, errors.Join(err, t.refer(ctx, namespace, true))))
	}
	return errors.Join(errs...)
}

func (t *team) withdrawPullSecret(ctx context.Context, namespace string) error {
	if t.workspace.Status.Registry == nil {
		return nil
	}
	var secret corev1.Secret
	exists, err := t.get(ctx, namespace, plan.PullSecretName, &secret)
	if err != nil || exists && !plan.OwnsSecret(t.workspace, &secret) {
		return err
	}
	if exists {
		t.add(t.ref, inspect.Change{Action: inspect.Delete, Ref: t.Ref(&secret)}, "the pull secret")
	}
	return t.refer(ctx, namespace, false)
}

// refer plans to add the pull secret to a namespace's default ServiceAccount, or to take it off.
func (t *team) refer(ctx context.Context, namespace string, wanted bool) error {
	// Kubernetes makes one that is missing.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: defaultAccount}}
	if _, err := t.get(ctx, namespace, defaultAccount, account); err != nil {
		return err
	}
	next := account.DeepCopy()
	next.ImagePullSecrets = plan.PullSecretReferences(account.ImagePullSecrets, wanted)
	if slices.Equal(next.ImagePullSecrets, account.ImagePullSecrets) {
		return nil
	}
	return t.write(t.ref, account, next, "")
}
