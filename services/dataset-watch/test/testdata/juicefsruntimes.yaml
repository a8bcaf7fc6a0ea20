# Stands in for the CRD of an engine that the service does not serve. It reads only the metadata.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: juicefsruntimes.data.fluid.io
spec:
  group: data.fluid.io
  names: {kind: JuiceFSRuntime, plural: juicefsruntimes}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
