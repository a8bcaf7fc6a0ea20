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
type Parent = capa.Parent

// Bootstrap describes the user data without holding it.
type Bootstrap struct {
	SecretName string
	// Hash is [Hash] of the data.
	Hash string
	Size int
	// Format is the Secret's key of that name, such as "ignition".
	Format string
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
