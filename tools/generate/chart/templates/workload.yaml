apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "quintet.metadata" (dict "namespace" .Release.Namespace) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "quintet.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "quintet.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: quintet-SERVICE
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "quintet.selector" . | nindent 12 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" | merge (dict "volumes" .Values.extraVolumes) }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
      - name: manager
        {{- with .Values.image }}
        image: {{ empty .digest | ternary (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (printf "%s@%s" .repository .digest) | quote }}
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        {{- with .Files.Get "files/args.tpl" }}
        {{- tpl . $ | trim | nindent 8 }}
        {{- end }}
        - --leader-elect
        {{- if include "quintet.secureMetrics" . }}
        - --metrics-secure
        {{- end }}
        - --service-namespace={{ .Release.Namespace }}
        - --concurrency={{ .Values.concurrency | int }}
        - --log-level={{ .Values.logLevel }}
        - --log-format={{ .Values.logFormat }}
        {{- range .Values.namespaces }}
        - --namespace={{ . }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- range $field, $value := pick .Values "env" "envFrom" "resources" | merge (dict "volumeMounts" .Values.extraVolumeMounts) }}
        {{- if $value }}
        {{- dict $field $value | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          initialDelaySeconds: 15
          periodSeconds: 20
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
{{- range $name, $port := dict "webhook" 443 "metrics" 8080 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "quintet.metadata" (dict "namespace" $.Release.Namespace "suffix" (print "-" $name)) | nindent 2 }}
spec:
  selector:
    {{- include "quintet.selector" . | nindent 4 }}
  ports:
  - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
{{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "quintet.metadata" (dict "namespace" .Release.Namespace) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "quintet.selector" . | nindent 6 }}
{{- end }}
