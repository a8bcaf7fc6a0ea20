# An administrator describes a FUSE image once. This one is a placeholder: the sandbox
# runs no containers. docs/dataset-watch.md says what an image must do.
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
