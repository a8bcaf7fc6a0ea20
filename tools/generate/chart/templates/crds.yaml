{{- /* Templates, not Helm's crds folder, so that an upgrade updates them. Each is annotated to outlive the release. */}}
{{- $known := list }}
{{- range $path, $_ := .Files.Glob "files/crds/*.json" }}
{{- $plural := $path | trimSuffix ".json" | splitList "_" | last }}
{{- $known = append $known $plural }}
{{- if and $.Values.crds.install (not (has $plural $.Values.crds.skip)) }}
---
{{ $.Files.Get $path | replace `"namespace":"quintet-system"` (printf `"namespace":%q` $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- include "quintet.checkSkip" (dict "value" "crds.skip" "names" .Values.crds.skip "known" $known) }}
