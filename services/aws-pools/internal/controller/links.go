package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/owner"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsclusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=awsmanagedcontrolplanes,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

const (
	waitingForCluster   = "WaitingForClusterInfrastructure"
	waitingForBootstrap = "WaitingForBootstrapData"
)

func (p *pass) noMachinePool() error {
	return condition.Waiting("WaitingForMachinePool",
		"no MachinePool owns this pool yet; Cluster API does that once one names %s in spec.template.spec.infrastructureRef", p.pool.Name)
}

// get reads an object of the pool's namespace. A missing one is awaited, under the given reason.
func (p *pass) get(ctx context.Context, from client.Reader, kind, name string, into client.Object, reason string) error {
	err := from.Get(ctx, client.ObjectKey{Namespace: p.pool.Namespace, Name: name}, into)
	if apierrors.IsNotFound(err) {
		return condition.Waiting(reason, "%s %s does not exist yet", kind, name)
	} else if err != nil {
		return fmt.Errorf("reading %s %s: %w", kind, name, err)
	}
	return nil
}

func (p *pass) cluster(ctx context.Context) (*clusterv1.Cluster, error) {
	name := p.pool.Labels[clusterv1.ClusterNameLabel]
	if name == "" {
		return nil, p.noMachinePool()
	}
	cluster := &clusterv1.Cluster{}
	if err := p.get(ctx, p.client, "Cluster", name, cluster, "WaitingForCluster"); err != nil {
		return nil, err
	}
	return cluster, nil
}

// parent returns the cluster's parent object, once that names a place in AWS.
func (p *pass) parent(ctx context.Context, cluster *clusterv1.Cluster) (parent plan.Parent, err error) {
	parent.Cluster = cluster.Name
	switch parent.Kind, parent.Name = plan.ParentRef(cluster); parent.Kind {
	case capa.KindAWSCluster:
		var object capa.AWSCluster
		err = p.get(ctx, p.client, parent.Kind, parent.Name, &object, waitingForCluster)
		parent.Spec, parent.Status = object.Spec, object.Status
	case capa.KindAWSManagedControlPlane:
		var object capa.AWSManagedControlPlane
		err = p.get(ctx, p.client, parent.Kind, parent.Name, &object, "WaitingForEKSControlPlane")
		parent.Spec, parent.Status = object.Spec, object.Status
	case "":
		err = condition.Waiting(waitingForCluster, "Cluster %s has no spec.infrastructureRef yet", cluster.Name)
	default:
		err = condition.Invalid("NotAnAWSCluster",
			"Cluster %s has infrastructure of kind %s; an AWSMachinePool needs an AWSCluster, or an AWSManagedControlPlane", cluster.Name, parent.Kind)
	}
	switch {
	case err != nil:
	case parent.Spec.Region == "":
		err = condition.Invalid("NoRegion", "%s has no spec.region; set it", parent)
	case parent.TagName() == "":
		err = condition.Waiting("WaitingForEKSControlPlane", "%s has no spec.eksClusterName yet", parent)
	}
	return parent, err
}

// inputs returns all but the bootstrap data.
func (p *pass) inputs(ctx context.Context, cluster *clusterv1.Cluster) (plan.Inputs, error) {
	in := plan.Inputs{Pool: p.pool, MachinePool: &clusterv1.MachinePool{}}
	found, err := owner.Find(ctx, p.client, p.pool, in.MachinePool)
	if err != nil {
		return in, err
	}
	if !found {
		return in, p.noMachinePool()
	}
	if in.Parent, err = p.parent(ctx, cluster); err != nil {
		return in, err
	}
	if !provisioned(cluster) {
		return in, condition.Waiting(waitingForCluster, "the infrastructure of Cluster %s is not provisioned yet; see %s", cluster.Name, in.Parent)
	}
	return in, nil
}

func provisioned(cluster *clusterv1.Cluster) bool {
	return ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false)
}

func bootstrapSecretName(pool *clusterv1.MachinePool) string {
	return ptr.Deref(pool.Spec.Template.Spec.Bootstrap.DataSecretName, "")
}

func (p *pass) bootstrap(ctx context.Context, machinePool *clusterv1.MachinePool) (plan.Bootstrap, []byte, error) {
	name := bootstrapSecretName(machinePool)
	if name == "" {
		return plan.Bootstrap{}, nil, condition.Waiting(waitingForBootstrap,
			"MachinePool %s has no spec.template.spec.bootstrap.dataSecretName yet; see its bootstrap configuration", machinePool.Name)
	}
	var secret corev1.Secret
	if err := p.get(ctx, p.live, "bootstrap Secret", name, &secret, waitingForBootstrap); err != nil {
		return plan.Bootstrap{}, nil, err
	}
	data, ok := secret.Data["value"]
	if !ok {
		return plan.Bootstrap{}, nil, condition.Waiting(waitingForBootstrap, `bootstrap Secret %s has no key "value"; put the user data there`, name)
	}
	return plan.Bootstrap{SecretName: name, Hash: plan.Hash(data), Size: len(data)}, data, nil
}
