package link

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/shared/manager"
)

// ParentKind says which objects can be the parent of a kind's pools.
type ParentKind int

const (
	// AnyAWSParent is an AWSManagedControlPlane, or else an AWSCluster.
	AnyAWSParent ParentKind = iota
	// EKSParent is an AWSManagedControlPlane.
	EKSParent
	// ROSAParent is a ROSAControlPlane.
	ROSAParent
)

// Claim says whose a pool is while Cluster API Provider AWS also serves its kind.
type Claim int

const (
	// Ours is a pool that nobody else serves.
	Ours Claim = iota
	// Shared is a pool whose pause annotation is there to keep the provider off it.
	// That does not stop us, and the Paused condition is the provider's.
	Shared
	// Theirs is a pool to which we write nothing.
	Theirs
)

// Kind describes a pool kind. Name, Object, List, Converge and Delete are required.
type Kind[T client.Object] struct {
	// Name is the kind's, such as "AWSMachinePool".
	Name   string
	Object T
	List   client.ObjectList
	Parent ParentKind
	// ResourceName returns a pool's name in AWS, if that is not its own.
	ResourceName func(T) string
	// ClusterName is for a kind that has no MachinePool, and names its Cluster itself.
	// Its tags hold the Cluster's name even on EKS.
	ClusterName func(T) string
	Claim       func(T) Claim
	// Needs has the other custom kinds that the controller cannot start without.
	Needs []client.Object
	// Watch adds the kind's own watches.
	Watch func(*Env, *builder.Builder)
	// Converge is one pass over a pool whose Cluster exists, and Delete one over a pool
	// that is being deleted. Neither is called while it is paused.
	Converge, Delete func(context.Context, *Pass, T) error
}

// kind is a [Kind] without its type.
type kind struct {
	name         string
	object       client.Object
	list         client.ObjectList
	parent       ParentKind
	resourceName func(client.Object) string
	clusterName  func(client.Object) string
	echoes       *echoes
}

func (k Kind[T]) untyped() *kind {
	untype := func(f func(T) string) func(client.Object) string {
		if f == nil {
			return nil
		}
		return func(pool client.Object) string { return f(pool.(T)) }
	}
	return &kind{
		name: k.Name, object: k.Object, list: k.List, parent: k.Parent,
		resourceName: untype(k.ResourceName), clusterName: untype(k.ClusterName), echoes: newEchoes(),
	}
}

// Controller returns the controller of a kind. It reads options when it starts.
func Controller[T client.Object](options *Options, k Kind[T]) manager.Controller {
	name, shape := strings.ToLower(k.Name), k.untyped()
	return manager.Controller{Name: name, Needs: append(shape.needs(), k.Needs...), Setup: func(_ context.Context, m *manager.Manager) error {
		env, err := options.environment(m)
		if err != nil {
			return err
		}
		b := watcher{env, shape}.watch(m.NewController(name), m.Secrets())
		if k.Watch != nil {
			k.Watch(env, b)
		}
		// The controller starts its sources before its workers.
		var queue workqueue.TypedRateLimitingInterface[reconcile.Request]
		b.WatchesRawSource(source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			queue = q
			return nil
		}))
		passes := manager.Reconciler(m, reconciler[T]{env, k, shape})
		return b.Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			shape.echoes.begin(request.NamespacedName)
			defer shape.echoes.end(request.NamespacedName)
			// A pool that is gone or paused reads nothing, which ends its poll.
			ctx, reads := cloud.WithReads(ctx)
			defer env.poller.Follow(name+" "+request.String(), reads, func() { queue.Add(request) })
			return passes.Reconcile(ctx, request)
		}))
	}}
}

func (k *kind) needs() []client.Object {
	needs := append(k.parents(), k.object, &clusterv1.Cluster{})
	if k.clusterName == nil {
		needs = append(needs, &clusterv1.MachinePool{})
	}
	return append(needs, identityKinds()...)
}

func identityKinds() []client.Object {
	return []client.Object{&capa.AWSClusterControllerIdentity{}, &capa.AWSClusterStaticIdentity{}, &capa.AWSClusterRoleIdentity{}}
}

func (k *kind) parents() []client.Object {
	switch k.parent {
	case EKSParent:
		return []client.Object{&capa.AWSManagedControlPlane{}}
	case ROSAParent:
		return []client.Object{&capa.ROSAControlPlane{}}
	default:
		return []client.Object{&capa.AWSCluster{}, &capa.AWSManagedControlPlane{}}
	}
}

// clusterOf returns the name of a pool's Cluster, which is empty until Cluster API has labelled it.
func (k *kind) clusterOf(pool client.Object) string {
	if k.clusterName != nil {
		return k.clusterName(pool)
	}
	return pool.GetLabels()[clusterv1.ClusterNameLabel]
}

// pools lists the kind. What it returns may be the cache's own, and must not be changed.
func (k *kind) pools(ctx context.Context, from client.Reader, options ...client.ListOption) (pools []client.Object, err error) {
	list := k.list.DeepCopyObject().(client.ObjectList)
	if err := from.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		pools = append(pools, item.(client.Object))
		return nil
	})
	return pools, err
}
