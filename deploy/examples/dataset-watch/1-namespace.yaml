apiVersion: v1
kind: Namespace
metadata:
  name: dataset-watch-example
  labels:
    # A Dataset's FUSE pods run beside it, and are privileged.
    pod-security.kubernetes.io/enforce: privileged
