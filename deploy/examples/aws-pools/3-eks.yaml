# An EKS cluster with a managed node group and a Fargate profile. Both use the IAM roles
# that clusterawsadm makes, since the service runs without --enable-iam.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: eks
  namespace: aws-pools-example
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSManagedCluster, name: eks}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: AWSManagedControlPlane, name: eks}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedCluster
metadata:
  name: eks
  namespace: aws-pools-example
spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlane
metadata:
  name: eks
  namespace: aws-pools-example
spec:
  region: us-east-1
  version: v1.34
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: eks-workers
  namespace: aws-pools-example
spec:
  clusterName: eks
  replicas: 1
  template:
    spec:
      clusterName: eks
      # EKS joins the nodes itself, so there is no bootstrap data.
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSManagedMachinePool, name: eks-workers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedMachinePool
metadata:
  name: eks-workers
  namespace: aws-pools-example
spec:
  instanceType: m5.large
  scaling: {minSize: 1, maxSize: 3}
  labels:
    team: demo
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSFargateProfile
metadata:
  name: eks-batch
  namespace: aws-pools-example
spec:
  clusterName: eks
  selectors:
    - namespace: batch
