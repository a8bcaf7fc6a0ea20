# Removes the entries that Cluster API Provider AWS keeps, but no longer serves, once its
# feature gates MachinePool and EKSFargate are off. It is safe to apply again.
#
#   kubectl patch validatingwebhookconfiguration capa-validating-webhook-configuration --patch-file THIS_FILE
webhooks:
  - name: validation.awsmachinepool.infrastructure.cluster.x-k8s.io
    $patch: delete
  - name: validation.awsmanagedmachinepool.infrastructure.cluster.x-k8s.io
    $patch: delete
  - name: validation.awsfargateprofile.infrastructure.cluster.x-k8s.io
    $patch: delete
