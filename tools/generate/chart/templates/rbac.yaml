{{- $home := .Release.Namespace }}
{{- $rules := .Files.Get "files/rules.yaml" | fromYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "quintet.metadata" (dict "namespace" $home) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- include "quintet.role" (dict "home" $home "namespace" $home "rules" $rules.own) }}
{{- if include "quintet.secureMetrics" . }}
{{- include "quintet.role" (dict "home" $home "suffix" "-metrics-auth" "rules" (list
  (dict "apiGroups" (list "authentication.k8s.io") "resources" (list "tokenreviews") "verbs" (list "create"))
  (dict "apiGroups" (list "authorization.k8s.io") "resources" (list "subjectaccessreviews") "verbs" (list "create")))) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-metrics-reader") | nindent 2 }}
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
{{- with (.Values.metrics | default dict).readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-metrics-reader") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quintet-SERVICE-metrics-reader
subjects:
{{- range . }}
- {kind: ServiceAccount, namespace: {{ quote .namespace }}, name: {{ quote .name }}}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.namespaces }}
{{- include "quintet.role" (dict "home" $home "rules" $rules.cluster) }}
{{- range .Values.namespaces }}
{{- include "quintet.role" (dict "home" $home "namespace" . "suffix" "-served" "rules" $rules.served) }}
{{- end }}
{{- else }}
{{- include "quintet.role" (dict "home" $home "rules" (concat $rules.cluster $rules.served)) }}
{{- end }}
