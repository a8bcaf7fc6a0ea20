apiVersion: v1
kind: Secret
metadata:
  name: bucket-keys
  namespace: dataset-watch-example
stringData:
  id: example-id
  key: example-key
---
# Becomes the PersistentVolumeClaim "speech", served by the built-in profile.
apiVersion: data.fluid.io/v1alpha1
kind: Dataset
metadata:
  name: speech
  namespace: dataset-watch-example
spec:
  mounts:
    - name: clips
      mountPoint: s3://speech/clips
      options:
        fs.s3.endpoint: https://s3.example.com
      encryptOptions:
        - name: aws.accessKeyId
          valueFrom:
            secretKeyRef: {name: bucket-keys, key: id}
        - name: aws.secretKey
          valueFrom:
            secretKeyRef: {name: bucket-keys, key: key}
---
# Optional: without it the Dataset gets a runtime by itself, with a cache of 10Gi on each node.
apiVersion: data.fluid.io/v1alpha1
kind: ThinRuntime
metadata:
  name: speech
  namespace: dataset-watch-example
spec:
  tieredstore:
    levels:
      - mediumtype: SSD
        path: /var/lib/quintet/cache
        quota: 50Gi
