# One simulated node for each pool. In a real cluster, leave this file out and label your own nodes.
apiVersion: v1
kind: Node
metadata:
  name: leeds-1
  labels:
    kubernetes.io/hostname: leeds-1
    apps.openyurt.io/nodepool: leeds
---
apiVersion: v1
kind: Node
metadata:
  name: bristol-1
  labels:
    kubernetes.io/hostname: bristol-1
    apps.openyurt.io/nodepool: bristol
---
apiVersion: v1
kind: Node
metadata:
  name: depot-1
  labels:
    kubernetes.io/hostname: depot-1
    apps.openyurt.io/nodepool: depot
