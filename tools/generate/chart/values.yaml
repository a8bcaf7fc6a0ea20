image:
  repository: quintet.local/SERVICE
  # Empty means the chart's appVersion. A digest wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica works and the others stand by. All of them serve webhooks.
replicas: 2

crds:
  # false leaves the CRDs to the original operator. Uninstalling never deletes them.
  install: true
  # Leave only these to it, by their plural names in lower case.
  skip: []

webhooks:
  # Register no admission webhook for these resources, named in the same way.
  skip: []

# Serve only these namespaces, with a Role in each. They must exist. Empty means all.
namespaces: []

concurrency: 10
logLevel: info
logFormat: json
# Further flags, such as --watch-filter=a.
extraArgs: []
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

resources:
  requests:
    cpu: 50m
    memory: 128Mi

serviceAccount:
  annotations: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

podDisruptionBudget:
  enabled: true

metrics:
  # Serve HTTPS, and only to tokens that may get /metrics. false serves plain HTTP to anyone.
  secure: true
  # ServiceAccounts that get that right, as {namespace: monitoring, name: prometheus}.
  readers: []

# Needs the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

# Admits webhook calls from anywhere, since no selector matches an API server, and scrapes
# from the peers in metricsFrom. Outgoing traffic is not limited.
networkPolicy:
  enabled: false
  metricsFrom: []
