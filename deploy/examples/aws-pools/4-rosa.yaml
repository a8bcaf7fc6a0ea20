# A ROSA cluster with one node pool. In the sandbox a stand-in plays OpenShift Cluster Manager.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: rosa
  namespace: aws-pools-example
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ROSACluster, name: rosa}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: ROSAControlPlane, name: rosa}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: ROSACluster
metadata:
  name: rosa
  namespace: aws-pools-example
spec: {}
---
# A real one also needs its roles, subnets and OIDC configuration.
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: ROSAControlPlane
metadata:
  name: rosa
  namespace: aws-pools-example
spec:
  rosaClusterName: rosa
  region: us-east-1
  version: 4.18.5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: rosa-workers
  namespace: aws-pools-example
spec:
  clusterName: rosa
  replicas: 1
  template:
    spec:
      clusterName: rosa
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ROSAMachinePool, name: rosa-workers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: ROSAMachinePool
metadata:
  name: rosa-workers
  namespace: aws-pools-example
  annotations:
    # The first keeps Cluster API Provider AWS off this pool, and the second hands it to Quintet.
    cluster.x-k8s.io/paused: ""
    quintet.dev/take-over: "true"
spec:
  nodePoolName: workers
  instanceType: m5.xlarge
  version: 4.18.5
