# Has the bucket's files under /data/clips.
apiVersion: v1
kind: Pod
metadata:
  name: reader
  namespace: dataset-watch-example
spec:
  containers:
    - name: reader
      image: busybox:1.37
      command: [sh, -c, "ls /data/clips && sleep 86400"]
      volumeMounts:
        - name: speech
          mountPath: /data
          # Lets the folder come back after the FUSE pod has restarted.
          mountPropagation: HostToContainer
  volumes:
    - name: speech
      persistentVolumeClaim: {claimName: speech}
