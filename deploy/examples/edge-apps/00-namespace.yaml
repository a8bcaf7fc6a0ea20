apiVersion: v1
kind: Namespace
metadata:
  name: edge-apps-example
