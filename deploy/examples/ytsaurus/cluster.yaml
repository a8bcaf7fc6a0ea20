apiVersion: v1
kind: Namespace
metadata:
  name: ytsaurus-example
---
# Settings that the schema lacks go here, as YSON under the name of the file to change.
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-overrides
  namespace: ytsaurus-example
data:
  cypress-patch.yson: |
    {"//home" = [{op = add; path = "/@description"; value = "Users' directories"}]}
---
# A cluster that stores tables, static and dynamic, and runs operations on them.
apiVersion: cluster.ytsaurus.tech/v1
kind: Ytsaurus
metadata:
  name: demo
  namespace: ytsaurus-example
spec:
  coreImage: ghcr.io/ytsaurus/ytsaurus:stable-25.2.2
  configOverrides:
    name: demo-overrides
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
  dataNodes:
    - instanceCount: 3
      locations:
        - locationType: ChunkStore
          path: /yt/node-data/chunk-store
      volumeMounts:
        - name: node-data
          mountPath: /yt/node-data
      volumeClaimTemplates:
        - metadata:
            name: node-data
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests:
                storage: 20Gi
  tabletNodes:
    - instanceCount: 1
  execNodes:
    - instanceCount: 1
      resources:
        requests:
          cpu: 1
          memory: 2Gi
      locations:
        - locationType: ChunkCache
          path: /yt/node-data/chunk-cache
        - locationType: Slots
          path: /yt/node-data/slots
      volumeMounts:
        - name: node-data
          mountPath: /yt/node-data
      volumes:
        - name: node-data
          emptyDir:
            sizeLimit: 10Gi
  schedulers:
    instanceCount: 1
  controllerAgents:
    instanceCount: 1
