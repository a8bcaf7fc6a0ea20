package controller

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/identity"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/manager"
)

// Pools returns the controller of AWSMachinePools. It reads options when it starts.
func Pools(options *Options) manager.Controller {
	return manager.Controller{
		Name: "awsmachinepool",
		Needs: []client.Object{
			&infrav1.AWSMachinePool{}, &clusterv1.Cluster{}, &clusterv1.MachinePool{}, &capa.AWSCluster{}, &capa.AWSManagedControlPlane{},
			&capa.AWSClusterControllerIdentity{}, &capa.AWSClusterStaticIdentity{}, &capa.AWSClusterRoleIdentity{},
		},
		Setup: func(_ context.Context, m *manager.Manager) error {
			r := &poolReconciler{
				client: m.GetClient(), live: m.GetAPIReader(), events: m.Events,
				identities: identity.Resolver{Cache: m.GetClient(), Live: m.GetAPIReader(), SecretNamespace: options.CAPANamespace},
				sessions:   cloud.NewSessions(options.Endpoints), pollInterval: options.PollInterval,
			}
			return r.watch(m.NewController("awsmachinepool")).Complete(manager.Reconciler(m, r))
		},
	}
}

// Cache keeps only the names and versions of Secrets: kubectl copies a Secret's content
// into an annotation.
func Cache(manager.Options) map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{&corev1.Secret{}: {Transform: func(object any) (any, error) {
		if secret, ok := object.(metav1.Object); ok {
			secret.SetAnnotations(nil)
			secret.SetManagedFields(nil)
		}
		return object, nil
	}}}
}

// watch wakes a pool only for what its plan reads, since each pass calls AWS.
func (r *poolReconciler) watch(b *builder.Builder) *builder.Builder {
	to := handler.EnqueueRequestsFromMapFunc
	edited := builder.WithPredicates(changed(func(o client.Object) any {
		return []any{o.GetGeneration(), o.GetLabels(), o.GetAnnotations(), o.GetOwnerReferences(), o.GetFinalizers()}
	}))
	return b.For(&infrav1.AWSMachinePool{}, edited).
		Watches(&clusterv1.MachinePool{}, to(poolOfMachinePool), edited).
		Watches(&clusterv1.Cluster{}, to(r.poolsOfCluster), builder.WithPredicates(changed(func(c *clusterv1.Cluster) any {
			return []any{c.Generation, provisioned(c)}
		}))).
		Watches(&capa.AWSCluster{}, to(r.poolsOfParent), builder.WithPredicates(changed(func(c *capa.AWSCluster) any {
			return []any{c.Spec, c.Status}
		}))).
		Watches(&capa.AWSManagedControlPlane{}, to(r.poolsOfParent), builder.WithPredicates(changed(func(c *capa.AWSManagedControlPlane) any {
			return []any{c.Spec, c.Status}
		}))).
		Watches(&capa.AWSClusterControllerIdentity{}, to(r.allPools), edited).
		Watches(&capa.AWSClusterStaticIdentity{}, to(r.allPools), edited).
		Watches(&capa.AWSClusterRoleIdentity{}, to(r.allPools), edited).
		WatchesMetadata(&corev1.Secret{}, to(r.poolsOfSecret)).
		WatchesMetadata(&corev1.Namespace{}, to(r.poolsInNamespace), builder.WithPredicates(predicate.LabelChangedPredicate{}))
}

// changed lets an update pass if it changes what part returns.
func changed[T client.Object](part func(T) any) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !reflect.DeepEqual(part(e.ObjectOld.(T)), part(e.ObjectNew.(T)))
	}}
}

func poolOfMachinePool(_ context.Context, object client.Object) []reconcile.Request {
	ref := object.(*clusterv1.MachinePool).Spec.Template.Spec.InfrastructureRef
	if ref.Kind != "AWSMachinePool" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: ref.Name}}}
}

func (r *poolReconciler) poolsOfCluster(ctx context.Context, cluster client.Object) []reconcile.Request {
	return r.pools(ctx, client.InNamespace(cluster.GetNamespace()), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.GetName()})
}

func (r *poolReconciler) poolsOfParent(ctx context.Context, parent client.Object) (requests []reconcile.Request) {
	var clusters clusterv1.ClusterList
	r.list(ctx, &clusters, client.InNamespace(parent.GetNamespace()))
	for i := range clusters.Items {
		if _, name := plan.ParentRef(&clusters.Items[i]); name == parent.GetName() {
			requests = append(requests, r.poolsOfCluster(ctx, &clusters.Items[i])...)
		}
	}
	return requests
}

func (r *poolReconciler) poolsOfSecret(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
	if secret.GetNamespace() == r.identities.SecretNamespace {
		var identities capa.AWSClusterStaticIdentityList
		r.list(ctx, &identities)
		for _, id := range identities.Items {
			if id.Spec.SecretRef == secret.GetName() {
				return r.pools(ctx)
			}
		}
	}
	var machinePools clusterv1.MachinePoolList
	r.list(ctx, &machinePools, client.InNamespace(secret.GetNamespace()))
	for i := range machinePools.Items {
		if machinePool := &machinePools.Items[i]; bootstrapSecretName(machinePool) == secret.GetName() {
			requests = append(requests, poolOfMachinePool(ctx, machinePool)...)
		}
	}
	return requests
}

func (r *poolReconciler) poolsInNamespace(ctx context.Context, namespace client.Object) (requests []reconcile.Request) {
	// Namespaces are watched even where --namespace leaves their pools out of the cache.
	for _, request := range r.pools(ctx) {
		if request.Namespace == namespace.GetName() {
			requests = append(requests, request)
		}
	}
	return requests
}

// allPools is for identities, which change seldom and may be any pool's through a chain.
func (r *poolReconciler) allPools(ctx context.Context, _ client.Object) []reconcile.Request {
	return r.pools(ctx)
}

func (r *poolReconciler) pools(ctx context.Context, options ...client.ListOption) (requests []reconcile.Request) {
	var pools infrav1.AWSMachinePoolList
	r.list(ctx, &pools, options...)
	for i := range pools.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&pools.Items[i])})
	}
	return requests
}

// list fills into with the cache's own objects, which must not be changed.
func (r *poolReconciler) list(ctx context.Context, into client.ObjectList, options ...client.ListOption) {
	if err := r.client.List(ctx, into, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		log.FromContext(ctx).Error(err, "Cannot map an event to pools; the next poll will catch up")
	}
}
