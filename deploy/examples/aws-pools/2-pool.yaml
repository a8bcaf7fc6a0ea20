# Two workers in an Auto Scaling group. The image is looked up by the Kubernetes
# version; the sandbox has images for v1.34.3 and v1.35.0.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: demo-workers
  namespace: aws-pools-example
spec:
  clusterName: demo
  replicas: 2
  template:
    spec:
      clusterName: demo
      version: v1.34.3
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfig, name: demo-workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachinePool, name: demo-workers}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata:
  name: demo-workers
  namespace: aws-pools-example
spec:
  joinConfiguration:
    nodeRegistration:
      kubeletExtraArgs: [{name: cloud-provider, value: external}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata:
  name: demo-workers
  namespace: aws-pools-example
spec:
  minSize: 1
  maxSize: 5
  additionalTags:
    team: demo
  awsLaunchTemplate:
    instanceType: m5.large
    iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
