apiVersion: v1
kind: Namespace
metadata:
  name: ytsaurus-example
---
apiVersion: cluster.ytsaurus.tech/v1
kind: Ytsaurus
metadata:
  name: demo
  namespace: ytsaurus-example
spec:
  coreImage: ghcr.io/ytsaurus/ytsaurus:stable-25.2.2
  primaryMasters:
    cellTag: 1
    instanceCount: 3
    # One master to a node, so that losing a node keeps the quorum.
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                app.kubernetes.io/name: yt-master
    locations:
      - locationType: MasterChangelogs
        path: /yt/master-data/changelogs
      - locationType: MasterSnapshots
        path: /yt/master-data/snapshots
    volumeMounts:
      - name: master-data
        mountPath: /yt/master-data
    volumeClaimTemplates:
      - metadata:
          name: master-data
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests:
              storage: 10Gi
  discovery:
    instanceCount: 1
  httpProxies:
    - instanceCount: 2
      serviceType: ClusterIP
