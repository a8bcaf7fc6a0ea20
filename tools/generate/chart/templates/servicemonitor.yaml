{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "quintet.metadata" (dict "namespace" .Release.Namespace "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "quintet.selector" . | nindent 6 }}
  endpoints:
  - port: metrics
    interval: {{ .Values.serviceMonitor.interval }}
    {{- if include "quintet.secureMetrics" . }}
    scheme: https
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    # The metrics have the webhooks' certificate.
    tlsConfig:
      serverName: quintet-SERVICE-webhook.{{ .Release.Namespace }}.svc
      ca:
        secret: {name: CERTIFICATES, key: ca.crt}
    {{- end }}
{{- end }}
