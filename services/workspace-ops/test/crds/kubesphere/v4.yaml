# The kinds of KubeSphere v4 that workspace-ops uses, with no schema. v3's version is still served.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workspacetemplates.tenant.kubesphere.io}
spec:
  group: tenant.kubesphere.io
  names: {kind: WorkspaceTemplate, plural: workspacetemplates}
  scope: Cluster
  versions:
  - {name: v1alpha2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: users.iam.kubesphere.io}
spec:
  group: iam.kubesphere.io
  names: {kind: User, plural: users}
  scope: Cluster
  versions:
  - {name: v1alpha2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workspacerolebindings.iam.kubesphere.io}
spec:
  group: iam.kubesphere.io
  names: {kind: WorkspaceRoleBinding, plural: workspacerolebindings}
  scope: Cluster
  versions:
  - {name: v1alpha2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: groupbindings.iam.kubesphere.io}
spec:
  group: iam.kubesphere.io
  names: {kind: GroupBinding, plural: groupbindings}
  scope: Cluster
  versions:
  - {name: v1alpha2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rolebindings.iam.kubesphere.io}
spec:
  group: iam.kubesphere.io
  names: {kind: RoleBinding, plural: rolebindings}
  scope: Namespaced
  versions:
  - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
