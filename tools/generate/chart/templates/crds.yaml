{{- /* Templates, not Helm's crds folder, so that an upgrade updates them. Each is annotated to outlive the release. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.json" }}
---
{{ $.Files.Get $path | replace `"namespace":"quintet-system"` (printf `"namespace":%q` $.Release.Namespace) }}
{{- end }}
{{- end }}
