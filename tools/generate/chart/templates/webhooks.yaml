{{- range $kind, $webhooks := .Files.Get "files/webhooks.yaml" | fromYaml }}
{{- range $webhook := $webhooks }}
{{- $_ := set $webhook.clientConfig.service "namespace" $.Release.Namespace }}
{{- with $.Values.namespaces }}
{{- $served := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" . }}
{{- $selector := $webhook.namespaceSelector | default dict }}
{{- $_ := set $webhook "namespaceSelector" (set $selector "matchExpressions" (append ($selector.matchExpressions | default list) $served)) }}
{{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "quintet.metadata" dict | nindent 2 }}
webhooks:
{{ toYaml $webhooks }}
{{- end }}
