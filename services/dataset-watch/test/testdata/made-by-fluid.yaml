# The shape in which Fluid leaves a runtime's children, written from its documented
# behaviour. The chart's version is older than ours, the volume has the early name, and
# a variable that both the profile and the runtime set appears twice.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: d-fuse
  annotations: {meta.helm.sh/release-name: d}
  labels: &selector {app: thin, chart: thin-0.1.1, release: d, heritage: Helm, role: thin-fuse}
spec:
  selector:
    matchLabels: *selector
  template:
    metadata:
      labels: *selector
    spec:
      nodeSelector: {fluid.io/f-NAMESPACE-d: "true"}
      containers:
        - name: thin-fuse
          image: fuse:v1
          env:
            - {name: LEVEL, value: profile}
            - {name: LEVEL, value: runtime}
            - {name: OLD, value: "yes"}
            - {name: MOUNT_POINT, value: /old-root/thin/NAMESPACE/d/thin-fuse}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: d-fuse-conf
  labels: {app: thin, chart: thin-0.1.1, release: d, heritage: Helm, role: thin-fuse}
data:
  config.json: |
    {"mounts":[{"mountPoint":"s3://bucket/a","name":"a"}],"targetPath":"/old-root/thin/NAMESPACE/d/thin-fuse","accessModes":["ReadOnlyMany"]}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: d
  annotations: {CreatedBy: fluid}
spec:
  accessModes: [ReadOnlyMany]
  capacity: {storage: 100Gi}
  storageClassName: fluid
  claimRef: {namespace: NAMESPACE, name: d}
  csi:
    driver: fuse.csi.fluid.io
    volumeHandle: d
    volumeAttributes: {fluid_path: /old-root/thin/NAMESPACE/d/thin-fuse, mount_type: fuse.test}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: d
  annotations: {CreatedBy: fluid}
spec:
  accessModes: [ReadOnlyMany]
  storageClassName: fluid
  volumeName: d
  resources:
    requests: {storage: 100Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: d-thin-values
