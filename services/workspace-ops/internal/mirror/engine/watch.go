package engine

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/manager"
)

const (
	// claimantIndex finds the Environments that may be a workspace's.
	claimantIndex = "claimant"

	applicationCRD = "applications.app.k8s.io"
)

// Add has some kinds mirrored.
func (r *Engine) Add(ctx context.Context, m *manager.Manager, kinds ...mirror.Rules) error {
	if r.controller == nil {
		if err := r.setup(ctx, m); err != nil {
			return err
		}
	}
	for _, rules := range kinds {
		if err := r.watch(rules); err != nil {
			return err
		}
	}
	return nil
}

func (r *Engine) watch(rules mirror.Rules) error {
	events := handler.EnqueueRequestsFromMapFunc(r.beside)
	if rules.Kind() != v1alpha1.KindApplication {
		r.kinds = append(r.kinds, kind{Rules: rules})
		return r.controller.Watch(source.Kind(r.manager.GetCache(), rules.New(), events, matters))
	}
	optional, err := r.manager.Optional(manager.OptionalKind{CRD: applicationCRD, Versions: []client.Object{rules.New()}})
	if err != nil {
		return err
	}
	r.kinds = append(r.kinds, kind{Rules: rules, optional: optional})
	return r.controller.Watch(optional.Source(events, func(ctx context.Context) []reconcile.Request { return r.environments(ctx) }, matters))
}

func (r *Engine) setup(ctx context.Context, m *manager.Manager) (err error) {
	r.manager, r.client = m, m.GetClient()
	err = m.GetFieldIndexer().IndexField(ctx, &v1alpha1.Environment{}, claimantIndex, func(environment client.Object) []string {
		return []string{plan.Claimant(environment.GetNamespace())}
	})
	if err != nil {
		return err
	}
	on := handler.EnqueueRequestsFromMapFunc
	r.controller, err = m.NewController("mirror").
		// One environment's pins and overrides bear on those after it.
		Watches(&v1alpha1.Environment{}, on(r.beside), builder.WithPredicates(matters)).
		Watches(&v1alpha1.Workspace{}, on(func(ctx context.Context, workspace client.Object) []reconcile.Request {
			return r.environmentsOf(ctx, workspace.GetName())
		}), builder.WithPredicates(matters)).
		// Classes are few and seldom change.
		Watches(&v1alpha1.WorkspaceClass{}, on(func(ctx context.Context, _ client.Object) []reconcile.Request {
			return r.environments(ctx)
		}), builder.WithPredicates(matters)).
		Watches(&corev1.Namespace{}, on(func(ctx context.Context, namespace client.Object) []reconcile.Request {
			return r.environmentsOf(ctx, plan.Claimant(namespace.GetName()))
		})).
		Watches(&appsv1.ControllerRevision{}, on(r.beside)).
		Watches(&autoscalingv2.HorizontalPodAutoscaler{}, on(r.beside), builder.WithPredicates(retargeted)).
		WatchesMetadata(&corev1.ServiceAccount{}, on(r.beside)).
		Build(manager.Reconciler(m, r))
	return err
}

// beside returns every Environment of the workspace that an object may be in.
func (r *Engine) beside(ctx context.Context, object client.Object) []reconcile.Request {
	return r.environmentsOf(ctx, plan.Claimant(object.GetNamespace()))
}

func (r *Engine) environmentsOf(ctx context.Context, workspace string) []reconcile.Request {
	return r.environments(ctx, client.MatchingFields{claimantIndex: workspace})
}

func (r *Engine) environments(ctx context.Context, options ...client.ListOption) (requests []reconcile.Request) {
	var environments v1alpha1.EnvironmentList
	if err := r.client.List(ctx, &environments, options...); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the Environments that an event concerns")
	}
	for _, environment := range environments.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&environment)})
	}
	return requests
}

// matters keeps out a change to the status alone, unless it ends or begins a rollout.
var matters = predicate.Or[client.Object](
	predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{},
	predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, now := e.ObjectOld, e.ObjectNew
		if before, ok := old.(*appsv1.Deployment); ok && mirror.RolledOut(before) != mirror.RolledOut(now.(*appsv1.Deployment)) {
			return true
		}
		// The core kinds count no generations. An unchanged version is a resync.
		return now.GetGeneration() == 0 || old.GetResourceVersion() == now.GetResourceVersion() || old.GetUID() != now.GetUID() ||
			!equality.Semantic.DeepEqual(old.GetOwnerReferences(), now.GetOwnerReferences())
	}},
)

// retargeted keeps out an autoscaler's status, which changes with every measurement.
var retargeted = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, now := e.ObjectOld.(*autoscalingv2.HorizontalPodAutoscaler), e.ObjectNew.(*autoscalingv2.HorizontalPodAutoscaler)
	return old.Spec.ScaleTargetRef != now.Spec.ScaleTargetRef
}}
