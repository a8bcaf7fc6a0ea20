
# The service's binary beside rclone. FUSE pods, sidecars, operations and the node plugin run it.
mountImage:
  # Empty means image.repository with -mount added, and the tag of image. A digest wins over the tag.
  repository: ""
  tag: ""
  digest: ""
  # Names of Secrets, which must be in each namespace that has a Dataset.
  pullSecrets: []

# The folder on each node under which datasets are mounted.
mountRoot: /runtime-mnt

# The CSI node plugin. Without it, only pods with a sidecar can read a Dataset.
node:
  enabled: true
  # The plugin is privileged, so it is kept out of the release's namespace. Uninstalling deletes
  # a namespace that the chart has made. The imagePullSecrets must be in it too.
  namespace: quintet-node
  createNamespace: true
  kubeletRoot: /var/lib/kubelet
  # Earlier values of mountRoot, which existing volumes keep.
  extraMountRoots: []
  registrarImage: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.15.0
  extraArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
  nodeSelector:
    kubernetes.io/os: linux
