// Package plan decides what an AWSMachinePool needs in AWS. It has no client and no
// clock: [Queries] says what to look up, [Want] what should exist, and [Next] what
// to do about the difference.
package plan

import (
	"crypto/sha256"
	"encoding/hex"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
)

// Inputs is all that a pool's plan takes from Kubernetes.
type Inputs struct {
	Pool        *infrav1.AWSMachinePool
	MachinePool *clusterv1.MachinePool
	Parent      Parent
	Bootstrap   Bootstrap
}

// Parent is the AWSCluster or AWSManagedControlPlane of a pool's cluster.
type Parent struct {
	Kind, Name string
	// Cluster is the name of the Cluster API Cluster.
	Cluster string
	Spec    capa.ParentSpec
	Status  capa.ParentStatus
}

// ParentRef returns the kind and name of the parent of a cluster's pools.
func ParentRef(cluster *clusterv1.Cluster) (kind, name string) {
	if ref := cluster.Spec.ControlPlaneRef; ref.Kind == capa.KindAWSManagedControlPlane {
		return ref.Kind, ref.Name
	}
	return cluster.Spec.InfrastructureRef.Kind, cluster.Spec.InfrastructureRef.Name
}

// EKS reports whether the control plane is EKS's.
func (p Parent) EKS() bool { return p.Kind == capa.KindAWSManagedControlPlane }

// TagName returns the cluster's name in AWS tags. On EKS it is empty until the
// provider has defaulted it.
func (p Parent) TagName() string {
	if p.EKS() {
		return p.Spec.EKSClusterName
	}
	return p.Cluster
}

func (p Parent) String() string { return p.Kind + " " + p.Name }

// Bootstrap describes the user data without holding it.
type Bootstrap struct {
	SecretName string
	// Hash is [Hash] of the data.
	Hash string
	Size int
}

// Hash returns the SHA-256 of data, in hex.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// ExternalReplicas reports whether something else, such as an autoscaler, sizes the group.
func ExternalReplicas(pool *clusterv1.MachinePool) bool {
	value, ok := pool.Annotations[clusterv1.ReplicasManagedByAnnotation]
	return ok && value != "false"
}

// The tags are those of Cluster API Provider AWS, so that either can take over from the other.
const (
	tagPrefix          = "sigs.k8s.io/cluster-api-provider-aws/"
	tagBootstrapSecret = tagPrefix + "bootstrap-data-secret"
	tagBootstrapHash   = tagPrefix + "bootstrap-data-hash"
	tagAssociation     = tagPrefix + "association"
	owned              = "owned"
)

// OwnedTag returns the key of the tag that marks a cluster's resources.
func OwnedTag(cluster string) string { return tagPrefix + "cluster/" + cluster }

// Owned reports whether a resource with these tags is the cluster's.
func Owned(tags map[string]string, cluster string) bool { return tags[OwnedTag(cluster)] == owned }
