{{/* Names do not follow the release's: the service looks for its webhook configurations and its Secret by these. */}}
{{- define "quintet.metadata" -}}
name: {{ .name | default (print "quintet-SERVICE" (.suffix | default "")) }}
{{- with .namespace }}
namespace: {{ . | quote }}
{{- end }}
labels:
  {{- merge (include "quintet.selector" . | fromYaml) (dict "app.kubernetes.io/part-of" "quintet") (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "quintet.selector" -}}
app.kubernetes.io/name: quintet-SERVICE
{{- end }}

{{/* Is not empty if scrapes need a token. They do unless told otherwise, also after helm upgrade --reuse-values. */}}
{{- define "quintet.secureMetrics" }}
{{- if dig "secure" true (.Values.metrics | default dict) }}true{{ end }}
{{- end }}

{{/* A role with its binding to the service's account. With no namespace it is a ClusterRole. */}}
{{- define "quintet.role" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "quintet.metadata" . | nindent 2 }}
rules:
{{ toYaml .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "quintet.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: quintet-SERVICE{{ .suffix }}
subjects:
- kind: ServiceAccount
  name: quintet-SERVICE
  namespace: {{ .home | quote }}
{{- end }}

{{/* Refuses a misspelt name, which would install what was meant to be left out. */}}
{{- define "quintet.checkSkip" }}
{{- range .names }}
{{- if not (has . $.known) }}
{{- fail (printf "%s: there is no %q; choose from %s" $.value . ($.known | uniq | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- end }}
