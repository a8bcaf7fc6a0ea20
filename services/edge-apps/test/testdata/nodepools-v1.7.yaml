# The versions that OpenYurt v1.7 serves and stores, and where it has them converted. The
# schemas are left open. Nothing answers that webhook in a test, so only v1beta2 can be used.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.apps.openyurt.io
spec:
  group: apps.openyurt.io
  scope: Cluster
  names: {kind: NodePool, plural: nodepools}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1beta1]
      clientConfig:
        service: {namespace: kube-system, name: yurt-manager-webhook-service, path: /convert}
  versions:
    - name: v1alpha1
      served: true
      storage: false
      schema: &open
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {name: v1beta1, served: true, storage: false, schema: *open}
    - {name: v1beta2, served: true, storage: true, schema: *open}
