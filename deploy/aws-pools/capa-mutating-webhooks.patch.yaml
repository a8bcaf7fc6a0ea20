# Removes the entries that Cluster API Provider AWS keeps, but no longer serves, once its
# feature gates MachinePool and EKSFargate are off. It is safe to apply again.
#
#   kubectl patch mutatingwebhookconfiguration capa-mutating-webhook-configuration --patch-file THIS_FILE
webhooks:
  - name: default.awsmachinepool.infrastructure.cluster.x-k8s.io
    $patch: delete
  - name: default.awsmanagedmachinepool.infrastructure.cluster.x-k8s.io
    $patch: delete
  - name: default.awsfargateprofile.infrastructure.cluster.x-k8s.io
    $patch: delete
