# The kinds of KubeSphere v3 that workspace-ops reads, with no schema. This folder is not
# installed when a sandbox starts: the tests add it to a running service.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workspacetemplates.tenant.kubesphere.io}
spec:
  group: tenant.kubesphere.io
  names: {kind: WorkspaceTemplate, plural: workspacetemplates}
  scope: Cluster
  versions:
  - {name: v1alpha2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: users.iam.kubesphere.io}
spec:
  group: iam.kubesphere.io
  names: {kind: User, plural: users}
  scope: Cluster
  versions:
  - {name: v1alpha2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workspacerolebindings.iam.kubesphere.io}
spec:
  group: iam.kubesphere.io
  names: {kind: WorkspaceRoleBinding, plural: workspacerolebindings}
  scope: Cluster
  versions:
  - {name: v1alpha2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: groupbindings.iam.kubesphere.io}
spec:
  group: iam.kubesphere.io
  names: {kind: GroupBinding, plural: groupbindings}
  scope: Cluster
  versions:
  - {name: v1alpha2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
