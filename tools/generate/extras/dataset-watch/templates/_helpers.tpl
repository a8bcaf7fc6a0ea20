
{{/* The values, with the defaults that helm upgrade --reuse-values leaves out. */}}
{{- define "quintet.values" }}
{{- mergeOverwrite (.Files.Get "files/defaults.yaml" | fromYaml) (pick .Values "mountImage" "mountRoot" "node") | toYaml }}
{{- end }}

{{- define "quintet.mountImage" }}
{{- with (include "quintet.values" . | fromYaml).mountImage }}
{{- .repository | default (print $.Values.image.repository "-mount") }}
{{- empty .digest | ternary (print ":" (coalesce .tag $.Values.image.tag $.Chart.AppVersion)) (print "@" .digest) }}
{{- end }}
{{- end }}
