{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "quintet.metadata" (dict "namespace" .Release.Namespace) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "quintet.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - {port: webhook}
    - {port: health}
  {{- with .Values.networkPolicy.metricsFrom }}
  - ports:
    - {port: metrics}
    from:
      {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
