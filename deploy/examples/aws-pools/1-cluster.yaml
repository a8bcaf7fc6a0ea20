# A Cluster API cluster on AWS. Its network and control plane are not Quintet's work:
# in the sandbox a stand-in plays their providers, and moto plays AWS.
apiVersion: v1
kind: Namespace
metadata:
  name: aws-pools-example
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
  namespace: aws-pools-example
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: demo}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: demo}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata:
  name: demo
  namespace: aws-pools-example
spec:
  region: us-east-1
---
# A real one also needs a machineTemplate.
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: demo
  namespace: aws-pools-example
spec:
  version: v1.34.3
