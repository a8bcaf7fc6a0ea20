package controller

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
)

// providerAnnotation is what Cluster API Provider AWS puts on each pool that it has reconciled.
const providerAnnotation = "cluster-api-provider-aws"

func (p *pass) read(ctx context.Context) (seen plan.Seen, err error) {
	if seen.Group, err = p.AWS.Group(ctx, p.pool.Name); err != nil {
		return seen, err
	}
	seen.Template, err = p.AWS.Template(ctx, p.pool.Name)
	return seen, err
}

// objects returns the pool's bootstrap data in these buckets.
func (p *pass) objects(ctx context.Context, buckets []string) (all []resource.Object, err error) {
	for _, bucket := range buckets {
		objects, err := p.AWS.Objects(ctx, bucket, plan.ObjectPrefix(p.pool.Name))
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return plan.BootstrapObjects(p.pool.Name, all), nil
}

// observe reads the pool's resources and, if they are the pool's, reports and returns them.
func (p *pass) observe(ctx context.Context, in plan.Inputs, at link.Location) (plan.Seen, error) {
	if err := p.Yield(ctx, at); err != nil {
		return plan.Seen{}, err
	}
	seen, err := p.read(ctx)
	if err != nil {
		return plan.Seen{}, err
	}
	if err := seen.Foreign(p.pool.Name, at.Cluster); err != nil {
		return plan.Seen{}, err
	}

	// Cluster API must know of Machines before it sees the pool ready.
	p.pool.Status.InfrastructureMachineKind = ""
	if p.Options.MachinePoolMachines {
		p.pool.Status.InfrastructureMachineKind = capa.KindAWSMachine
	}
	if t := seen.Template; t != nil {
		p.pool.Status.LaunchTemplateID, p.pool.Status.LaunchTemplateVersion = t.ID, strconv.FormatInt(t.Latest().Number, 10)
	}
	// A read can miss a new group, and Cluster API deletes the Node of each instance
	// that leaves the list. So the list changes only on sight of a group.
	group := seen.Group
	if group == nil {
		return seen, nil
	}
	if err := p.reportGroup(ctx, group); err != nil {
		return seen, err
	}
	if plan.ExternalReplicas(in.MachinePool) && group.Status == "" && group.Desired != nil {
		return seen, p.SetReplicas(ctx, in.MachinePool, *group.Desired)
	}
	return seen, nil
}

func (p *pass) reportGroup(ctx context.Context, group *resource.Group) error {
	err := p.Scope.Patch(ctx, func() {
		p.pool.Spec.ProviderID, p.pool.Spec.ProviderIDList = group.ARN, plan.ProviderIDs(p.pool.Spec.ProviderIDList, group)
		metav1.SetMetaDataAnnotation(&p.pool.ObjectMeta, providerAnnotation, "true")
	})
	if err != nil {
		return err
	}
	status := &p.pool.Status
	status.Ready, status.ASGStatus, status.Replicas, status.Instances = true, group.Status, int32(len(group.Instances)), nil
	for _, instance := range group.Instances {
		status.Instances = append(status.Instances, infrav1.InstanceStatus{InstanceID: instance.ID})
	}
	return nil
}
