package controller

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/unbuilt"
	"quintet.dev/shared/manager"
	"quintet.dev/shared/scope"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmanagedmachinepools;awsfargateprofiles;rosamachinepools,verbs=get;list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmanagedmachinepools/status;awsfargateprofiles/status;rosamachinepools/status,verbs=update

// Unbuilt returns the controllers that say, in Ready, that a kind is not supported.
func Unbuilt() []manager.Controller {
	// Cluster API Provider AWS stops serving node groups together with AWSMachinePools.
	// It can go on serving the other two kinds, and then their conditions are its own.
	always := func(client.Object) bool { return true }
	unclaimed := func(o client.Object) bool { return len(o.GetFinalizers()) == 0 }
	return []manager.Controller{
		unbuiltKind("AWSManagedMachinePool", &infrav1.AWSManagedMachinePool{}, always),
		unbuiltKind("AWSFargateProfile", &infrav1.AWSFargateProfile{}, unclaimed),
		unbuiltKind("ROSAMachinePool", &infrav1.ROSAMachinePool{}, unclaimed),
	}
}

func unbuiltKind[T client.Object](kind string, example T, unserved func(client.Object) bool) manager.Controller {
	name := strings.ToLower(kind)
	return manager.Controller{Name: name, Needs: []client.Object{example}, Setup: func(_ context.Context, m *manager.Manager) error {
		// Deaf to status, so that it can never trade writes with another controller.
		edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})
		return m.NewController(name).For(example, builder.WithPredicates(edited)).
			Complete(manager.Reconciler(m, unbuiltReconciler[T]{m.GetClient(), kind, unserved}))
	}}
}

type unbuiltReconciler[T client.Object] struct {
	client   client.Client
	kind     string
	unserved func(client.Object) bool
}

func (r unbuiltReconciler[T]) Reconcile(ctx context.Context, object T) (reconcile.Result, error) {
	if !r.unserved(object) {
		return reconcile.Result{}, nil
	}
	return scope.New(r.client, object).Report(ctx, unbuilt.Kind(r.kind))
}
