// Package vhost keeps the annotation upstream-vhost right on the Ingresses of each
// workspace whose class asks for it.
package vhost

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// claimantIndex finds the Ingresses that may be a workspace's.
const claimantIndex = "vhost.claimant"

type reconciler struct {
	manager *manager.Manager
	client  client.Client
}

// Setup adds the controller. It does without [manager.Reconciler], which would look
// for the shard's label on the Ingress and not on its Workspace.
func Setup(ctx context.Context, m *manager.Manager) error {
	r := &reconciler{manager: m, client: m.GetClient()}
	err := m.GetFieldIndexer().IndexField(ctx, &networkingv1.Ingress{}, claimantIndex, func(ingress client.Object) []string {
		return []string{plan.Claimant(ingress.GetNamespace())}
	})
	if err != nil {
		return err
	}
	on := handler.EnqueueRequestsFromMapFunc
	edited := builder.WithPredicates(predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}))
	return m.NewController("upstream-vhost").
		For(&networkingv1.Ingress{}).
		Watches(&v1alpha1.WorkspaceClass{}, on(func(ctx context.Context, _ client.Object) []reconcile.Request {
			return r.ingresses(ctx)
		}), edited).
		Watches(&v1alpha1.Workspace{}, on(func(ctx context.Context, workspace client.Object) []reconcile.Request {
			return r.ingresses(ctx, client.MatchingFields{claimantIndex: workspace.GetName()})
		}), edited).
		Watches(&corev1.Namespace{}, on(func(ctx context.Context, namespace client.Object) []reconcile.Request {
			return r.ingresses(ctx, client.MatchingFields{claimantIndex: plan.Claimant(namespace.GetName())})
		})).
		Complete(r)
}

func (r *reconciler) ingresses(ctx context.Context, options ...client.ListOption) (requests []reconcile.Request) {
	var list networkingv1.IngressList
	if err := r.client.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		log.FromContext(ctx).Error(err, "Could not list Ingresses")
	}
	for _, ingress := range list.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&ingress)})
	}
	return requests
}

// Reconcile makes one Ingress's annotation so.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var ingress networkingv1.Ingress
	if err := r.client.Get(ctx, request.NamespacedName, &ingress); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	class, err := r.classOf(ctx, ingress.Namespace)
	if class == nil || scope.Paused(&ingress) || ingress.DeletionTimestamp != nil {
		return reconcile.Result{}, err
	}
	next := ingress.DeepCopy()
	next.Annotations = mirror.WithVhost(&ingress, class.Spec.UpstreamVhost)
	if maps.Equal(next.Annotations, ingress.Annotations) {
		return reconcile.Result{}, nil
	}
	// The lock spares a value that a user has just set.
	err = r.client.Patch(ctx, next, client.MergeFromWithOptions(&ingress, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	} else if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("annotating Ingress %s: %w", request, err)
	}
	return reconcile.Result{}, nil
}

// classOf returns nil unless the namespace is an environment that we may work on.
func (r *reconciler) classOf(ctx context.Context, name string) (*v1alpha1.WorkspaceClass, error) {
	workspace, err := part.Find[v1alpha1.Workspace](ctx, r.client, plan.Claimant(name))
	if workspace == nil || workspace.DeletionTimestamp != nil || scope.Paused(workspace) || !r.manager.Serves(workspace) {
		return nil, err
	}
	namespace, err := part.Find[corev1.Namespace](ctx, r.client, name)
	if !plan.Owns(workspace, namespace) {
		return nil, err
	}
	class, err := part.Find[v1alpha1.WorkspaceClass](ctx, r.client, workspace.Spec.ClassName)
	if class == nil || scope.Paused(class) {
		return nil, err
	}
	// A list that cannot be worked out is empty here, and reported on the Workspace.
	environments, _ := plan.Environments(workspace, class)
	for _, environment := range environments {
		if plan.NamespaceName(workspace.Name, environment.Name) == name {
			return class, nil
		}
	}
	return nil, nil
}
