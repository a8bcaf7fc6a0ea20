{{- /* The image comes first: that is where a kustomization's replacement looks for it. */}}
{{- $values := include "quintet.values" . | fromYaml }}
- {{ print "--mount-image=" (include "quintet.mountImage" .) | quote }}
- {{ print "--mount-root=" $values.mountRoot | quote }}
{{- range $values.mountImage.pullSecrets }}
- {{ print "--mount-image-pull-secrets=" . | quote }}
{{- end }}
