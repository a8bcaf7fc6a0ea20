apiVersion: v1
kind: Secret
metadata:
  name: bucket-keys
  namespace: dataset-watch-example
stringData:
  id: example-id
  key: example-key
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
---
# Binds the Dataset of the same name.
apiVersion: data.fluid.io/v1alpha1
kind: ThinRuntime
metadata:
  name: photos
  namespace: dataset-watch-example
spec:
  profileName: example-s3
