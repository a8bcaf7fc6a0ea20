# Every value but namespaces and crds, away from its default.
image:
  repository: registry.example/edge-apps
  tag: loses-to-the-digest
  digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  pullPolicy: Always
imagePullSecrets: [{name: registry}]
replicas: 3
concurrency: 4
logLevel: debug
logFormat: text
extraArgs: [--watch-filter=a]
env: [{name: A, value: b}]
envFrom: [{secretRef: {name: keys}}]
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /etc/ssl/certs}]
resources: {limits: {memory: 1Gi}}
serviceAccount: {annotations: {role: edge}}
podAnnotations: {note: "a: b"}
podLabels: {team: edge}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchExpressions: [{key: cloud, operator: Exists}]}}
priorityClassName: system-cluster-critical
podDisruptionBudget: {enabled: false}
serviceMonitor: {enabled: true, labels: {release: prometheus}, interval: 1m}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
