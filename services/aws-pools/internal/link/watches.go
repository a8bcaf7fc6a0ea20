package link

import (
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/shared/roster"
)

// watcher maps events to the pools of one kind.
type watcher struct {
	*Env

	kind *kind
}

// watch wakes a pool only for what its plan reads, since each pass calls AWS.
func (w watcher) watch(b *builder.Builder, secrets *roster.Roster) *builder.Builder {
	to := handler.EnqueueRequestsFromMapFunc
	edited := changed(editable)
	b.For(w.kind.object, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }})).
		Watches(w.kind.object, handler.Funcs{UpdateFunc: w.updated}).
		Watches(&clusterv1.Cluster{}, to(w.poolsOfCluster), changed(func(c *clusterv1.Cluster) any { return []any{c.Generation, Provisioned(c)} })).
		WatchesRawSource(secrets.Source(w.poolsOfSecret, w.kind.list)).
		WatchesMetadata(&corev1.Namespace{}, to(w.poolsInNamespace), builder.WithPredicates(predicate.LabelChangedPredicate{}))
	if w.kind.clusterName == nil {
		b.Watches(&clusterv1.MachinePool{}, to(w.poolOfMachinePool), edited)
	}
	for _, parent := range w.kind.parents() {
		b.Watches(parent, to(w.poolsOfParent), changed(readOfParent))
	}
	for _, identity := range identityKinds() {
		b.Watches(identity, to(w.allPools), edited)
	}
	return b
}

func editable(o client.Object) any {
	return []any{o.GetGeneration(), o.GetLabels(), o.GetAnnotations(), o.GetOwnerReferences(), o.GetFinalizers()}
}

// changed lets an update pass if it changes what part returns.
func changed[T client.Object](part func(T) any) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !reflect.DeepEqual(part(e.ObjectOld.(T)), part(e.ObjectNew.(T)))
	}})
}

// readOfParent relies on the parents' types, which hold only what pools read.
func readOfParent(parent client.Object) any {
	switch parent := parent.(type) {
	case *capa.AWSCluster:
		return []any{parent.Spec, parent.Status, parent.DeletionTimestamp}
	case *capa.AWSManagedControlPlane:
		return []any{parent.Spec, parent.Status, parent.DeletionTimestamp}
	case *capa.ROSAControlPlane:
		return []any{parent.Spec, parent.Status, parent.DeletionTimestamp}
	}
	return parent.GetResourceVersion()
}

// updated wakes a pool that was edited. Later, it also repairs a status that another has written, and honours
// --sync-period. That takes its time, so that two controllers that serve one pool by mistake do not trade writes at full speed.
func (w watcher) updated(_ context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	request, delay := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.ObjectNew)}, w.Options.PollInterval
	if !reflect.DeepEqual(editable(e.ObjectOld), editable(e.ObjectNew)) {
		delay = 0
	}
	wake := func() { queue.AddAfter(request, delay) }
	if e.ObjectOld.GetResourceVersion() == e.ObjectNew.GetResourceVersion() {
		wake()
	} else {
		w.kind.echoes.unlessCovered(e.ObjectNew, wake)
	}
}

func (w watcher) poolOfMachinePool(_ context.Context, object client.Object) []reconcile.Request {
	ref := object.(*clusterv1.MachinePool).Spec.Template.Spec.InfrastructureRef
	if ref.Kind != w.kind.name {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: ref.Name}}}
}

func (w watcher) poolsOfCluster(ctx context.Context, cluster client.Object) []reconcile.Request {
	return w.pools(ctx, func(pool client.Object) bool { return w.kind.clusterOf(pool) == cluster.GetName() }, client.InNamespace(cluster.GetNamespace()))
}

func (w watcher) poolsOfParent(ctx context.Context, parent client.Object) (requests []reconcile.Request) {
	var clusters clusterv1.ClusterList
	w.list(ctx, &clusters, client.InNamespace(parent.GetNamespace()))
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		if cluster.Spec.ControlPlaneRef.Name == parent.GetName() || cluster.Spec.InfrastructureRef.Name == parent.GetName() {
			requests = append(requests, w.poolsOfCluster(ctx, cluster)...)
		}
	}
	return requests
}

func (w watcher) poolsOfSecret(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
	if w.sharedSecret(ctx, secret) {
		return w.allPools(ctx, secret)
	}
	beside := client.InNamespace(secret.GetNamespace())
	switch {
	case w.kind.parent == ROSAParent:
		var controlPlanes capa.ROSAControlPlaneList
		w.list(ctx, &controlPlanes, beside)
		for i := range controlPlanes.Items {
			if controlPlane := &controlPlanes.Items[i]; controlPlane.Spec.CredentialsSecretRef.Name == secret.GetName() {
				requests = append(requests, w.poolsOfParent(ctx, controlPlane)...)
			}
		}
	case w.kind.clusterName == nil:
		var machinePools clusterv1.MachinePoolList
		w.list(ctx, &machinePools, beside)
		for i := range machinePools.Items {
			if machinePool := &machinePools.Items[i]; bootstrapSecretName(machinePool) == secret.GetName() {
				requests = append(requests, w.poolOfMachinePool(ctx, machinePool)...)
			}
		}
	}
	return requests
}

// sharedSecret reports whether a Secret holds credentials that pools of any namespace may use.
func (w watcher) sharedSecret(ctx context.Context, secret client.Object) bool {
	if secret.GetNamespace() != w.Options.CAPANamespace {
		return false
	}
	var identities capa.AWSClusterStaticIdentityList
	w.list(ctx, &identities)
	return w.kind.parent == ROSAParent && secret.GetName() == capa.ROSASecretName ||
		slices.ContainsFunc(identities.Items, func(id capa.AWSClusterStaticIdentity) bool { return id.Spec.SecretRef == secret.GetName() })
}

func (w watcher) poolsInNamespace(ctx context.Context, namespace client.Object) []reconcile.Request {
	// Namespaces are watched even where --namespace leaves their pools out of the cache.
	return w.pools(ctx, func(pool client.Object) bool { return pool.GetNamespace() == namespace.GetName() })
}

// allPools is for identities, which change seldom and may be any pool's through a chain.
func (w watcher) allPools(ctx context.Context, _ client.Object) []reconcile.Request {
	return w.pools(ctx, func(client.Object) bool { return true })
}

func (w watcher) pools(ctx context.Context, wanted func(client.Object) bool, options ...client.ListOption) (requests []reconcile.Request) {
	pools, err := w.kind.pools(ctx, w.Client, options...)
	logUnmapped(ctx, err)
	for _, pool := range pools {
		if wanted(pool) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pool)})
		}
	}
	return requests
}

// list fills into with the cache's own objects, which must not be changed.
func (w watcher) list(ctx context.Context, into client.ObjectList, options ...client.ListOption) {
	logUnmapped(ctx, w.Client.List(ctx, into, append(options, client.UnsafeDisableDeepCopy)...))
}

func logUnmapped(ctx context.Context, err error) {
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot map an event to pools")
	}
}
