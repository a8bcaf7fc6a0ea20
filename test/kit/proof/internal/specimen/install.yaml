apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.specimen.quintet.dev}
spec:
  group: specimen.quintet.dev
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: quintet-specimen, namespace: quintet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: quintet-specimen}
rules:
- {apiGroups: [specimen.quintet.dev], resources: [gadgets, gadgets/status, gadgets/finalizers], verbs: [get, list, watch, update]}
- {apiGroups: [""], resources: [configmaps, events], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: quintet-specimen}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quintet-specimen}
subjects: [{kind: ServiceAccount, name: quintet-specimen, namespace: quintet-system}]
