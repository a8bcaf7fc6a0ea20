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
{{- if .Values.namespaces }}
{{- include "quintet.role" (dict "home" $home "rules" $rules.cluster) }}
{{- range .Values.namespaces }}
{{- include "quintet.role" (dict "home" $home "namespace" . "suffix" "-served" "rules" $rules.served) }}
{{- end }}
{{- else }}
{{- include "quintet.role" (dict "home" $home "rules" (concat $rules.cluster $rules.served)) }}
{{- end }}
