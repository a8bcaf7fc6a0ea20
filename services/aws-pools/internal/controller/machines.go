package controller

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmachines,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmachinepools/finalizers,verbs=update
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=get;delete

// watchMachines watches nothing unless asked, so that AWSMachine's CRD is not needed otherwise.
func watchMachines(env *link.Env, b *builder.Builder) {
	if env.Options.MachinePoolMachines {
		b.Watches(&capa.AWSMachine{}, handler.EnqueueRequestForOwner(env.Client.Scheme(), env.Client.RESTMapper(), &infrav1.AWSMachinePool{}),
			builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	}
}

// convergeMachines keeps an AWSMachine for each instance. Without sight of a group it does nothing.
func (p *pass) convergeMachines(ctx context.Context, in plan.Inputs, group *resource.Group) error {
	if !p.Options.MachinePoolMachines || group == nil {
		return nil
	}
	missing, retireErr := p.retireMachines(ctx, group.Instances)
	var ids []string
	for _, instance := range missing {
		ids = append(ids, instance.ID)
	}
	known, err := p.AWS.InstanceDetails(ctx, ids)
	if err != nil {
		return errors.Join(retireErr, err)
	}
	for _, instance := range missing {
		details, ok := known[instance.ID]
		if !ok {
			// EC2 lags behind Auto Scaling, and the poll would not see it catch up.
			p.Scope.WakeAfter(p.BusyInterval())
			continue
		}
		machine := plan.Machine(in, instance, details)
		if err := p.Client.Create(ctx, machine); client.IgnoreAlreadyExists(err) != nil {
			return errors.Join(retireErr, fmt.Errorf("making AWSMachine %s: %w", machine.Name, err))
		}
	}
	return retireErr
}

// retireMachines deletes the pool's Machines that stand for none of the instances, and
// returns the instances that have none.
func (p *pass) retireMachines(ctx context.Context, instances []resource.Instance) (missing []resource.Instance, err error) {
	var machines capa.AWSMachineList
	if err := p.Client.List(ctx, &machines, client.InNamespace(p.pool.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: p.pool.Labels[clusterv1.ClusterNameLabel]}); err != nil {
		return nil, fmt.Errorf("listing AWSMachines: %w", err)
	}
	missing, surplus := plan.NextMachines(p.pool, instances, machines.Items)
	for i := range surplus {
		if failed := p.retire(ctx, &surplus[i]); failed != nil {
			err = errors.Join(err, fmt.Errorf("deleting AWSMachine %s: %w", surplus[i].Name, failed))
		}
	}
	return missing, err
}

// retire deletes the Machine, which takes the Node and the AWSMachine with it, or else the AWSMachine itself.
func (p *pass) retire(ctx context.Context, machine *capa.AWSMachine) error {
	// The cache may not yet show the owner that Cluster API has added.
	if err := p.Live.Get(ctx, client.ObjectKeyFromObject(machine), machine); err != nil {
		return client.IgnoreNotFound(err)
	}
	var target client.Object = machine
	for _, ref := range machine.OwnerReferences {
		if ref.Kind != "Machine" {
			continue
		}
		owner := &clusterv1.Machine{}
		err := p.Live.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: ref.Name}, owner)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if infra := owner.Spec.InfrastructureRef; infra.Kind == capa.KindAWSMachine && infra.Name == machine.Name {
			target = owner
		}
	}
	if target.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(p.Client.Delete(ctx, target, client.Preconditions{UID: new(target.GetUID())}))
}
