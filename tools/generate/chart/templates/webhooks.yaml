{{- $known := list }}
{{- range $key, $all := .Files.Get "files/webhooks.yaml" | fromYaml }}
{{- $webhooks := list }}
{{- range $webhook := $all }}
{{- $rules := list }}
{{- range $rule := $webhook.rules }}
{{- $resources := $rule.resources }}
{{- $known = concat $known $resources }}
{{- range ($.Values.webhooks).skip }}
{{- $resources = without $resources . }}
{{- end }}
{{- if $resources }}
{{- $rules = append $rules (set $rule "resources" $resources) }}
{{- end }}
{{- end }}
{{- if $rules }}
{{- $webhooks = append $webhooks (set $webhook "rules" $rules) }}
{{- end }}
{{- $_ := set $webhook.clientConfig.service "namespace" $.Release.Namespace }}
{{- with $.Values.namespaces }}
{{- $served := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" . }}
{{- $selector := $webhook.namespaceSelector | default dict }}
{{- $_ := set $webhook "namespaceSelector" (set $selector "matchExpressions" (append ($selector.matchExpressions | default list) $served)) }}
{{- end }}
{{- end }}
{{- /* The key is KIND or KIND/NAME. With no webhook left, such a name stays the original operator's. */}}
{{- $parts := split "/" $key }}
{{- if or $webhooks (not $parts._1) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $parts._0 }}
metadata:
  {{- include "quintet.metadata" (dict "name" $parts._1) | nindent 2 }}
webhooks:
{{ toYaml $webhooks }}
{{- end }}
{{- end }}
{{- include "quintet.checkSkip" (dict "value" "webhooks.skip" "names" (.Values.webhooks).skip "known" $known) }}
