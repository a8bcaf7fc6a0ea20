# One Deployment in each store, tolerating that store's taints.
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata:
  name: till
  namespace: edge-apps-example
spec:
  nodepoolSelector:
    matchLabels: {tier: store}
  selector:
    matchLabels: {app: till}
  workloadTemplate:
    deploymentTemplate:
      metadata:
        labels: {app: till}
      spec:
        template:
          metadata:
            labels: {app: till}
          spec:
            containers:
              - name: main
                image: registry.k8s.io/pause:3.10
