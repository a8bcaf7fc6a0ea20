package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const defaultAccount = "default"

// handOut puts the pull secret into each namespace, and then on its default ServiceAccount.
func (r *Registry) handOut(ctx context.Context, pass *part.Pass, login plan.Login) error {
	var errs []error
	for _, namespace := range pass.Namespaces {
		_, err := r.manager.Applier.Apply(ctx, apply.Set{
			Objects: apply.Objects(plan.PullSecret(pass.Workspace, pass.Class.Spec.Registry, namespace, login)),
			Owns:    func(live client.Object) bool { return plan.OwnsSecret(pass.Workspace, live) },
		})
		if err == nil {
			err = r.attach(ctx, namespace)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *Registry) attach(ctx context.Context, namespace string) error {
	var cached corev1.ServiceAccount
	err := r.manager.GetClient().Get(ctx, client.ObjectKey{Namespace: namespace, Name: defaultAccount}, &cached)
	if err == nil && slices.Equal(cached.ImagePullSecrets, plan.PullSecretReferences(cached.ImagePullSecrets, true)) {
		return nil
	}
	if err := r.refer(ctx, namespace, true); !apierrors.IsNotFound(err) {
		return err
	}
	return condition.Waiting("NoServiceAccount", "namespace %s has no ServiceAccount %s yet; Kubernetes makes it", namespace, defaultAccount)
}

// refer adds the pull secret to the default ServiceAccount, or takes it off. The list is
// written whole, so the write is conditional: a tenant's own entries must stay.
func (r *Registry) refer(ctx context.Context, namespace string, wanted bool) error {
	var account corev1.ServiceAccount
	key := client.ObjectKey{Namespace: namespace, Name: defaultAccount}
	if err := r.manager.GetAPIReader().Get(ctx, key, &account); err != nil {
		return fmt.Errorf("reading ServiceAccount %s: %w", key, err)
	}
	next := account.DeepCopy()
	next.ImagePullSecrets = plan.PullSecretReferences(account.ImagePullSecrets, wanted)
	if slices.Equal(next.ImagePullSecrets, account.ImagePullSecrets) {
		return nil
	}
	if err := r.manager.GetClient().Patch(ctx, next, client.MergeFromWithOptions(&account, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("updating ServiceAccount %s: %w", key, err)
	}
	return nil
}

// Withdraw takes the pull secret out of a namespace that the workspace lets go. It makes
// no call to Harbor.
func (r *Registry) Withdraw(ctx context.Context, pass *part.Pass, namespace string) error {
	if pass.Workspace.Status.Registry == nil {
		return nil
	}
	found, err := part.Find[corev1.Namespace](ctx, r.manager.GetAPIReader(), namespace)
	if !plan.Owns(pass.Workspace, found) {
		return err
	}
	secret, err := r.liveSecret(ctx, namespace, plan.PullSecretName)
	if err != nil || secret != nil && !plan.OwnsSecret(pass.Workspace, secret) {
		return err
	}
	if err := pass.Confirm(ctx); err != nil {
		return err
	}
	if err := client.IgnoreNotFound(r.refer(ctx, namespace, false)); err != nil || secret == nil {
		return err
	}
	return r.deleteSecret(ctx, secret)
}

func (r *Registry) withdrawAll(ctx context.Context, pass *part.Pass) error {
	var errs []error
	for _, environment := range pass.Workspace.Status.Environments {
		errs = append(errs, r.Withdraw(ctx, pass, environment.Namespace))
	}
	return errors.Join(errs...)
}

// liveSecret returns a Secret as the API server has it, or nil.
func (r *Registry) liveSecret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	var secret corev1.Secret
	if err := r.manager.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading Secret %s/%s: %w", namespace, name, err)
	}
	return &secret, nil
}

// deleteSecret deletes the very Secret that was judged to be ours.
func (r *Registry) deleteSecret(ctx context.Context, secret *corev1.Secret) error {
	_, err := r.manager.Applier.Apply(ctx, apply.Set{Existing: []client.Object{secret}, Owns: func(client.Object) bool { return true }})
	return err
}
