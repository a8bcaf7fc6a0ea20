package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
)

const (
	poolsPerCluster = 50
	clusterAPI      = "cluster.x-k8s.io/v1beta2"

	clusterManifests = `
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: %[1]s, namespace: %[1]s}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: %[1]s}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: %[1]s}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: %[1]s, namespace: %[1]s}
spec: {region: us-east-1, sshKeyName: ""}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: %[1]s, namespace: %[1]s}
spec: {version: v1.34.3}`

	clusterStatus = `{"status":{"initialization":{"infrastructureProvisioned":true,"controlPlaneInitialized":true}}}`

	bootstrapManifest = `
apiVersion: v1
kind: Secret
metadata: {name: %[2]s, namespace: %[1]s, labels: {cluster.x-k8s.io/cluster-name: %[1]s}}
type: cluster.x-k8s.io/secret
stringData: {value: "#cloud-config"}`

	machinePoolManifest = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: %[2]s, namespace: %[1]s, labels: {cluster.x-k8s.io/cluster-name: %[1]s}}
spec:
  clusterName: %[1]s
  replicas: 1
  template:
    spec:
      clusterName: %[1]s
      version: v1.34.3
      bootstrap: {dataSecretName: %[2]s}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachinePool, name: %[2]s}`

	awsPoolManifest = `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata:
  name: %[2]s
  namespace: %[1]s
  labels: {cluster.x-k8s.io/cluster-name: %[1]s}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, name: %[2]s, uid: "%[3]s", controller: true}]
spec:
  minSize: 1
  maxSize: 5
  awsLaunchTemplate: {instanceType: m5.large}`
)

// partial names an object of a kind for which this module has no type.
func partial(apiVersion, kind, namespace, name string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}, ObjectMeta: named(namespace, name)}
}

// awsPools is Auto Scaling groups of one instance. It does the part of Cluster API's manager itself.
func awsPools(n int) fleet {
	cluster := func(i int) string { return fmt.Sprint("cluster-", i/poolsPerCluster) }
	name := func(i int) string { return fmt.Sprint("pool-", i) }
	machinePool := func(i int) client.Object { return partial(clusterAPI, "MachinePool", cluster(i), name(i)) }
	ready := func(pools, instances int) []goal {
		return []goal{expect(pools, fmt.Sprintf("pools ready with %d instances", instances), func(p *infrav1.AWSMachinePool) bool {
			return p.Status.Ready && int(p.Status.Replicas) == instances && len(p.Spec.ProviderIDList) == instances
		})}
	}
	owners := make([]types.UID, n)
	return fleet{
		outside: []string{"moto", "capa-standin"},
		prepare: func(ctx context.Context, s *stage) error {
			for i := 0; i < n; i += poolsPerCluster {
				if err := s.provision(ctx, cluster(i)); err != nil {
					return err
				}
			}
			return each(ctx, n, func(ctx context.Context, i int) error {
				owner := machinePool(i)
				err := errors.Join(s.create(ctx, bootstrapManifest, cluster(i), name(i)), s.create(ctx, machinePoolManifest, cluster(i), name(i)),
					s.client.Get(ctx, client.ObjectKeyFromObject(owner), owner))
				owners[i] = owner.GetUID()
				return err
			})
		},
		phases: []phase{
			{"Create", func(ctx context.Context, s *stage) error {
				return each(ctx, n, func(ctx context.Context, i int) error {
					return s.create(ctx, awsPoolManifest, cluster(i), name(i), owners[i])
				})
			}, ready(n, 1)},
			{oneChange + ": scale a pool", func(ctx context.Context, s *stage) error {
				return s.replace(ctx, machinePool(0), "/spec/replicas", "2")
			}, ready(1, 2)},
		},
		// The original lists new instances only when it is next woken, at worst by its resync.
		remind: func(ctx context.Context, s *stage) error {
			return s.client.Status().Patch(ctx, machinePool(0), client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"ScalingUp"}}`)))
		},
	}
}

// provision makes a cluster, and reports it ready once the stand-in has given it a network.
func (s *stage) provision(ctx context.Context, name string) error {
	if err := s.ApplyYAML(ctx, fmt.Sprintf(clusterManifests, name)); err != nil {
		return err
	}
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		parent := &unstructured.Unstructured{}
		parent.SetGroupVersionKind(infrav1.GroupVersion.WithKind("AWSCluster"))
		err := s.client.Get(ctx, client.ObjectKey{Namespace: name, Name: name}, parent)
		ready, _, _ := unstructured.NestedBool(parent.Object, "status", "ready")
		return ready, err
	}); err != nil {
		return fmt.Errorf("waiting for the network of %s: %w", name, err)
	}
	return s.client.Status().Patch(ctx, partial(clusterAPI, "Cluster", name, name), client.RawPatch(types.MergePatchType, []byte(clusterStatus)))
}
