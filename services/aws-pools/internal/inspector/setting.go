// Package inspector answers the kubectl plugin's plan, why, status and check. It takes AWS
// and OCM to be as the stored objects say, and runs the controllers' own plans against that.
package inspector

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/identity"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/rosa"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
	"quintet.dev/shared/scope"
)

// Kinds returns an empty pool of each kind.
func Kinds() []client.Object {
	return []client.Object{&infrav1.AWSMachinePool{}, &infrav1.AWSManagedMachinePool{}, &infrav1.AWSFargateProfile{}, &infrav1.ROSAMachinePool{}}
}

// pools returns the pools of every kind that it can read. A kind that is not installed has none.
func pools(ctx context.Context, from client.Reader, namespace string) (all []client.Object, unread error) {
	for _, list := range []client.ObjectList{
		&infrav1.AWSMachinePoolList{}, &infrav1.AWSManagedMachinePoolList{}, &infrav1.AWSFargateProfileList{}, &infrav1.ROSAMachinePoolList{},
	} {
		err := from.List(ctx, list, client.InNamespace(namespace))
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				all = append(all, item.(client.Object))
				return nil
			})
		}
		if !missing(err) {
			unread = cmp.Or(unread, err)
		}
	}
	return all, unread
}

func missing(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

func refIn(namespace, kind, name string) inspect.Ref {
	return inspect.Ref{Kind: kind, Namespace: namespace, Name: name}
}

func inAWS(kind, name string) inspect.Ref { return inspect.Ref{System: "aws", Kind: kind, Name: name} }

func nodePoolRef(pool *infrav1.ROSAMachinePool) inspect.Ref {
	return inspect.Ref{System: "ocm", Kind: "NodePool", Name: pool.Spec.NodePoolName}
}

// setting is a pool and what it rests on in Kubernetes. An object that was not found or
// not read is nil, and its error says why: a [condition.Problem], or else a failed read.
type setting struct {
	pool client.Object
	ref  inspect.Ref

	machinePool  *clusterv1.MachinePool
	cluster      *clusterv1.Cluster
	parent       capa.Parent
	controlPlane *capa.ROSAControlPlane
	// secret is the name of the bootstrap Secret.
	secret string

	machinePoolErr, clusterErr, parentErr, identityErr error
}

// storedView is a cluster without its proposals.
type storedView struct{ *inspect.Cluster }

func (v storedView) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	return v.Stored().Get(ctx, key, into, options...)
}

func (v storedView) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return v.Stored().List(ctx, into, options...)
}

// observe follows the references in the specs, since Cluster API has yet to label and own a new pool.
func observe(ctx context.Context, from client.Client, ref inspect.Ref, pool client.Object) *setting {
	s := &setting{pool: pool, ref: ref, parent: capa.Parent{Kind: capa.KindAWSCluster}}
	if profile, ok := pool.(*infrav1.AWSFargateProfile); ok {
		s.parent.Cluster = profile.Spec.ClusterName
	} else if s.machinePool, s.machinePoolErr = machinePoolOf(ctx, from, ref, pool); s.machinePool != nil {
		s.parent.Cluster = s.machinePool.Spec.ClusterName
		s.secret = ptr.Deref(s.machinePool.Spec.Template.Spec.Bootstrap.DataSecretName, "")
	} else {
		s.parent.Cluster = pool.GetLabels()[clusterv1.ClusterNameLabel]
	}
	if s.parent.Cluster != "" {
		s.findParent(ctx, from)
	}
	s.parent.Cluster = cmp.Or(s.parent.Cluster, "<the Cluster's name>")
	s.parent.Spec.Region = cmp.Or(s.parent.Spec.Region, plan.UnknownRegion)
	return s
}

func machinePoolOf(ctx context.Context, from client.Reader, ref inspect.Ref, pool client.Object) (*clusterv1.MachinePool, error) {
	for _, owner := range pool.GetOwnerReferences() {
		if owner.Kind != "MachinePool" {
			continue
		}
		found := &clusterv1.MachinePool{}
		if from.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: owner.Name}, found) == nil {
			return found, nil
		}
	}
	var list clusterv1.MachinePoolList
	if err := from.List(ctx, &list, client.InNamespace(ref.Namespace)); err != nil && !missing(err) {
		return nil, fmt.Errorf("listing MachinePools: %w", err)
	}
	for i := range list.Items {
		if infra := list.Items[i].Spec.Template.Spec.InfrastructureRef; infra.Kind == ref.Kind && infra.Name == ref.Name {
			return &list.Items[i], nil
		}
	}
	return nil, condition.Waiting("WaitingForMachinePool", "no MachinePool names %s in spec.template.spec.infrastructureRef; make one", ref.Name)
}

func (s *setting) findParent(ctx context.Context, from client.Client) {
	cluster, kind := &clusterv1.Cluster{}, link.EKSParent
	if _, ok := s.pool.(*infrav1.AWSMachinePool); ok {
		kind = link.AnyAWSParent
	}
	pass := link.Look(from, s.ref.Kind, kind, s.pool, cluster)
	if s.clusterErr = pass.Get(ctx, from, "Cluster", s.parent.Cluster, cluster, "WaitingForCluster"); s.clusterErr != nil {
		return
	}
	s.cluster = cluster
	if _, ok := s.pool.(*infrav1.ROSAMachinePool); !ok {
		s.parent, s.parentErr = pass.Parent(ctx)
	} else if s.controlPlane, s.parentErr = pass.ROSAControlPlane(ctx); s.controlPlane != nil {
		s.parent = s.controlPlane.Parent(cluster.Name)
	} else {
		s.parent.Kind, s.parent.Name = cluster.Spec.ControlPlaneRef.Kind, cluster.Spec.ControlPlaneRef.Name
	}
	// A namespace that is yet to be made is no fault.
	if _, err := (identity.Resolver{Cache: from}).Resolve(ctx, s.parent.Spec.IdentityRef, s.ref.Namespace); !apierrors.IsNotFound(err) {
		s.identityErr = err
	}
}

// errors returns what kept the pool's neighbours from being found, by what it means for the pool.
func (s *setting) errors() (refusal, wait, unread error) {
	for _, err := range []error{s.machinePoolErr, s.clusterErr, s.parentErr, s.identityErr} {
		switch problem := condition.AsProblem(err); {
		case problem == nil:
			unread = cmp.Or(unread, err)
		case problem.Stalled:
			refusal = cmp.Or(refusal, err)
		default:
			wait = cmp.Or(wait, err)
		}
	}
	if at, ok := link.Recorded(s.pool); ok && s.parent.Spec.Region != plan.UnknownRegion && at.Region != s.parent.Spec.Region {
		refusal = cmp.Or(refusal, condition.Invalid("LocationChanged", "the pool was made in %s, and cannot follow %s to %s; restore spec.region", at.Place, s.parent, s.parent.Spec.Region))
	}
	return refusal, cmp.Or(wait, s.unprovisioned()), unread
}

// unprovisioned returns the wait for a cluster that was found.
func (s *setting) unprovisioned() error {
	_, group := s.pool.(*infrav1.AWSMachinePool)
	switch {
	case s.cluster == nil || s.parentErr != nil:
	case group && !link.Provisioned(s.cluster):
		return condition.Waiting(link.WaitingForCluster, "the infrastructure of Cluster %s is not provisioned yet", s.cluster.Name)
	case !group && !s.parent.Status.Ready:
		return condition.Waiting("NotReady", "%s is not ready yet", s.parent)
	}
	return nil //nolint:nilerr // The caller reports a parent that could not be read.
}

// needsBootstrap reports whether the pool has a launch template, which holds bootstrap data.
func (s *setting) needsBootstrap() bool {
	switch pool := s.pool.(type) {
	case *infrav1.AWSMachinePool:
		return true
	case *infrav1.AWSManagedMachinePool:
		return pool.Spec.AWSLaunchTemplate != nil
	}
	return false
}

// claimOf takes a ROSA pool that has our record, and was never handed over, for a sign of --rosa-exclusive.
func claimOf(object client.Object) link.Claim {
	pool, ok := object.(*infrav1.ROSAMachinePool)
	if !ok {
		return link.Ours
	}
	return rosa.Claim(pool, pool.Annotations[plan.RolledAnnotation] != "" && pool.Annotations[rosa.TakeOverAnnotation] == "")
}

// paused returns what stops all work on the pool, if anything does.
func (s *setting) paused() error {
	claim := claimOf(s.pool)
	if claim == link.Theirs {
		return errors.New(rosa.NotHandedOver) //nolint:staticcheck // It begins with a name.
	}
	if scope.Paused(s.pool) {
		return errors.New("the pool has the annotation " + scope.PausedAnnotation)
	}
	if why := link.PausedBy(s.pool, claim, s.cluster); why != "" {
		return errors.New(why)
	}
	return nil
}
