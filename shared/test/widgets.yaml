apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.test.quintet.dev
spec:
  group: test.quintet.dev
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer}}}
          # As in several of the originals' schemas, a status field is required.
          status: {type: object, required: [phase], x-kubernetes-preserve-unknown-fields: true}
