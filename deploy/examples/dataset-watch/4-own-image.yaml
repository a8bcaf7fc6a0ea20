# An administrator describes a FUSE image once. This one is a placeholder: the sandbox
# runs no containers. docs/dataset-watch-runtimes.md says what an image must do.
apiVersion: data.fluid.io/v1alpha1
kind: ThinRuntimeProfile
metadata:
  name: example-s3
spec:
  fileSystemType: fuse.s3fs
  fuse:
    image: registry.example.com/s3-fuse
    imageTag: "1.0"
    options:
      allow_other: ""
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
---
# Binds the Dataset of the same name. It comes first, or that would be taken for the built-in profile's.
apiVersion: data.fluid.io/v1alpha1
kind: ThinRuntime
metadata:
  name: photos
  namespace: dataset-watch-example
spec:
  profileName: example-s3
---
# Becomes the PersistentVolumeClaim "photos".
apiVersion: data.fluid.io/v1alpha1
kind: Dataset
metadata:
  name: photos
  namespace: dataset-watch-example
spec:
  mounts:
    - name: train
      mountPoint: s3://photos/train
    - name: test
      mountPoint: s3://photos/test
  sharedOptions:
    url: https://s3.example.com
  sharedEncryptOptions:
    - name: access-key-id
      valueFrom:
        secretKeyRef: {name: bucket-keys, key: id}
    - name: secret-access-key
      valueFrom:
        secretKeyRef: {name: bucket-keys, key: key}
