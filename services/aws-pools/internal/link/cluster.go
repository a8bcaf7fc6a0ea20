package link

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/owner"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsclusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=awsmanagedcontrolplanes;rosacontrolplanes,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

// The reasons for waiting are those of Cluster API Provider AWS.
const (
	WaitingForCluster   = "WaitingForClusterInfrastructure"
	WaitingForBootstrap = "WaitingForBootstrapData"
	WaitingForEKS       = "WaitingForEKSControlPlane"
	WaitingForROSA      = "WaitingForRosaControlPlane"
)

// Look returns a pass that can do no more than find a pool's parent, for the kubectl plugin.
func Look(from client.Client, kindName string, parent ParentKind, pool client.Object, cluster *clusterv1.Cluster) *Pass {
	return &Pass{Env: &Env{Client: from}, Cluster: cluster, kind: &kind{name: kindName, parent: parent}, pool: pool}
}

func (p *Pass) noMachinePool() error {
	return condition.Waiting("WaitingForMachinePool",
		"no MachinePool owns this pool yet; Cluster API does that once one names %s in spec.template.spec.infrastructureRef", p.pool.GetName())
}

// Get reads an object of the pool's namespace. A missing one is awaited, under the given reason.
func (p *Pass) Get(ctx context.Context, from client.Reader, kind, name string, into client.Object, reason string) error {
	err := from.Get(ctx, client.ObjectKey{Namespace: p.pool.GetNamespace(), Name: name}, into)
	if apierrors.IsNotFound(err) {
		return condition.Waiting(reason, "%s %s does not exist yet", kind, name)
	} else if err != nil {
		return fmt.Errorf("reading %s %s: %w", kind, name, err)
	}
	return nil
}

func (p *Pass) findCluster(ctx context.Context) error {
	name := p.kind.clusterOf(p.pool)
	if name == "" {
		return p.noMachinePool()
	}
	cluster := &clusterv1.Cluster{}
	if err := p.Get(ctx, p.Client, "Cluster", name, cluster, "WaitingForCluster"); err != nil {
		return err
	}
	p.Cluster = cluster
	return nil
}

// MachinePool returns the pool's owner, or awaits it.
func (p *Pass) MachinePool(ctx context.Context) (*clusterv1.MachinePool, error) {
	machinePool := &clusterv1.MachinePool{}
	if found, err := owner.Find(ctx, p.Client, p.pool, machinePool); err != nil {
		return nil, err
	} else if !found {
		return nil, p.noMachinePool()
	}
	return machinePool, nil
}

// Parent returns the Cluster's AWSCluster or AWSManagedControlPlane, once that names a
// place in AWS. It does not wait for it to be ready.
func (p *Pass) Parent(ctx context.Context) (parent capa.Parent, err error) {
	parent.Cluster = p.Cluster.Name
	parent.Kind, parent.Name = capa.ParentRef(p.Cluster)
	switch {
	case parent.EKS():
		var object capa.AWSManagedControlPlane
		err = p.Get(ctx, p.Client, parent.Kind, parent.Name, &object, WaitingForEKS)
		parent.Spec, parent.Status = object.Spec, object.Status
	case p.kind.parent == EKSParent:
		err = p.otherControlPlane(capa.KindAWSManagedControlPlane, WaitingForEKS, "NotAnEKSCluster")
	case parent.Kind == capa.KindAWSCluster:
		var object capa.AWSCluster
		err = p.Get(ctx, p.Client, parent.Kind, parent.Name, &object, WaitingForCluster)
		parent.Spec, parent.Status = object.Spec, object.Status
	case parent.Kind == "":
		err = condition.Waiting(WaitingForCluster, "Cluster %s has no spec.infrastructureRef yet", parent.Cluster)
	default:
		err = condition.Invalid("NotAnAWSCluster",
			"Cluster %s has infrastructure of kind %s; an %s needs an AWSCluster, or an AWSManagedControlPlane", parent.Cluster, parent.Kind, p.kind.name)
	}
	switch {
	case err != nil:
	case parent.Spec.Region == "":
		err = condition.Invalid("NoRegion", "%s has no spec.region; set it", parent)
	case parent.TagName() == "":
		err = condition.Waiting(WaitingForEKS, "%s has no spec.eksClusterName yet", parent)
	}
	return parent, err
}

// ROSAControlPlane returns the Cluster's control plane. It does not wait for it to be ready.
func (p *Pass) ROSAControlPlane(ctx context.Context) (*capa.ROSAControlPlane, error) {
	ref := p.Cluster.Spec.ControlPlaneRef
	if ref.Kind != capa.KindROSAControlPlane {
		return nil, p.otherControlPlane(capa.KindROSAControlPlane, WaitingForROSA, "NotAROSACluster")
	}
	controlPlane := &capa.ROSAControlPlane{}
	if err := p.Get(ctx, p.Client, ref.Kind, ref.Name, controlPlane, WaitingForROSA); err != nil {
		return nil, err
	}
	return controlPlane, nil
}

func (p *Pass) otherControlPlane(want, ifNone, ifOther string) error {
	if kind := p.Cluster.Spec.ControlPlaneRef.Kind; kind != "" {
		return condition.Invalid(ifOther, "Cluster %s has a control plane of kind %s; use an %s only in a Cluster whose spec.controlPlaneRef has the kind %s",
			p.Cluster.Name, kind, p.kind.name, want)
	}
	return condition.Waiting(ifNone, "Cluster %s has no spec.controlPlaneRef yet; it needs one of kind %s", p.Cluster.Name, want)
}

// Provisioned reports whether a cluster's infrastructure exists.
func Provisioned(cluster *clusterv1.Cluster) bool {
	return ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false)
}

// Bootstrap is the content of a bootstrap Secret.
type Bootstrap struct {
	SecretName, Format string
	// Data is secret.
	Data []byte
}

func bootstrapSecretName(machinePool *clusterv1.MachinePool) string {
	return ptr.Deref(machinePool.Spec.Template.Spec.Bootstrap.DataSecretName, "")
}

// Bootstrap returns a MachinePool's user data, or awaits it.
func (p *Pass) Bootstrap(ctx context.Context, machinePool *clusterv1.MachinePool) (Bootstrap, error) {
	name := bootstrapSecretName(machinePool)
	if name == "" {
		return Bootstrap{}, condition.Waiting(WaitingForBootstrap,
			"MachinePool %s has no spec.template.spec.bootstrap.dataSecretName yet; see its bootstrap configuration", machinePool.Name)
	}
	var secret corev1.Secret
	if err := p.Get(ctx, p.Live, "bootstrap Secret", name, &secret, WaitingForBootstrap); err != nil {
		return Bootstrap{}, err
	}
	data, ok := secret.Data["value"]
	if !ok {
		return Bootstrap{}, condition.Waiting(WaitingForBootstrap, `bootstrap Secret %s has no key "value"; put the user data there`, name)
	}
	return Bootstrap{SecretName: name, Format: string(secret.Data["format"]), Data: data}, nil
}

// SetReplicas tells a MachinePool what size an autoscaler has chosen.
func (p *Pass) SetReplicas(ctx context.Context, machinePool *clusterv1.MachinePool, replicas int32) error {
	if ptr.Equal(machinePool.Spec.Replicas, &replicas) {
		return nil
	}
	// The lock keeps us from overruling a user who has just taken the replicas back.
	patch := client.MergeFromWithOptions(machinePool.DeepCopy(), client.MergeFromWithOptimisticLock{})
	machinePool.Spec.Replicas = &replicas
	if err := p.Client.Patch(ctx, machinePool, patch); err != nil {
		return fmt.Errorf("setting the replicas of MachinePool %s: %w", machinePool.Name, err)
	}
	return nil
}
