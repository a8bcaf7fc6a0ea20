# One StatefulSet in each of two named pools. Unlike a daemon, a set needs its own tolerations.
apiVersion: apps.openyurt.io/v1beta1
kind: YurtAppSet
metadata:
  name: cache
  namespace: edge-apps-example
spec:
  pools: [leeds, depot]
  workload:
    workloadTweaks:
      - pools: [depot]
        tweaks: {replicas: 2}
    workloadTemplate:
      statefulSetTemplate:
        spec:
          serviceName: cache
          podManagementPolicy: Parallel
          selector:
            matchLabels: {app: cache}
          template:
            metadata:
              labels: {app: cache}
            spec:
              tolerations:
                - {key: store, operator: Exists}
                - {key: warehouse, operator: Exists}
              containers:
                - name: main
                  image: registry.k8s.io/pause:3.10
