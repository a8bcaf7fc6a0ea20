{{- $node := (include "quintet.values" . | fromYaml).node }}
{{- if $node.enabled }}
{{- if $node.createNamespace }}
{{- if eq $node.namespace $home }}
{{- fail "node.namespace: this is the release's own; choose another, or set node.createNamespace=false and let privileged pods into it" }}
{{- end }}
---
apiVersion: v1
kind: Namespace
metadata:
  {{- include "quintet.metadata" (dict "name" $node.namespace "labels" (dict "pod-security.kubernetes.io/enforce" "privileged")) | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "quintet.metadata" (dict "namespace" $node.namespace "suffix" "-node") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-node") | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, patch, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [get, list, watch]
- apiGroups: [data.fluid.io]
  resources: [datasets]
  verbs: [get]
- apiGroups: [data.fluid.io]
  resources: [thinruntimes]
  verbs: [get, list, watch]
- apiGroups: [data.fluid.io]
  resources: [thinruntimeprofiles]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-node") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quintet-SERVICE-node
subjects:
- kind: ServiceAccount
  name: quintet-SERVICE-node
  namespace: {{ $node.namespace | quote }}
{{- end }}
