# A node joins a pool by its label apps.openyurt.io/nodepool.
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata:
  name: leeds
  labels: {tier: store} # apps select on these
spec:
  labels: {region: north} # these go onto the nodes
  taints:
    - {key: store, value: leeds, effect: NoSchedule}
---
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata:
  name: bristol
  labels: {tier: store}
spec:
  labels: {region: west}
  taints:
    - {key: store, value: bristol, effect: NoSchedule}
---
# Not a store, so it runs no till until it is labelled tier=store.
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata:
  name: depot
  labels: {tier: warehouse}
spec:
  taints:
    - {key: warehouse, effect: NoSchedule}
