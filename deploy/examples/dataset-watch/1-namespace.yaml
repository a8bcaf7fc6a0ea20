apiVersion: v1
kind: Namespace
metadata:
  name: dataset-watch-example
