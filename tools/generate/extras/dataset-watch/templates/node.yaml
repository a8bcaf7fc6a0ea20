{{- $values := include "quintet.values" . | fromYaml }}
{{- with $values.node }}
{{- if .enabled }}
{{- $roots := prepend .extraMountRoots $values.mountRoot }}
{{- range $.Values.extraArgs }}
{{- if hasPrefix "--mount-root=" . }}
{{- $roots = append $roots (trimPrefix "--mount-root=" . | clean) }}
{{- end }}
{{- end }}
{{- $roots = uniq $roots }}
{{- $sockets := print .kubeletRoot "/csi-plugins/fuse.csi.fluid.io" -}}
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  {{- include "quintet.metadata" (dict "name" "fuse.csi.fluid.io") | nindent 2 }}
spec:
  attachRequired: false
  podInfoOnMount: true
  volumeLifecycleModes: [Persistent]
  # The kubelet would otherwise walk a whole dataset to change its files' group.
  fsGroupPolicy: None
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "quintet.metadata" (dict "namespace" .namespace "suffix" "-node") | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: quintet-SERVICE-node
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quintet-SERVICE-node
    spec:
      serviceAccountName: quintet-SERVICE-node
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      nodeSelector:
        {{- toYaml .nodeSelector | nindent 8 }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            # A virtual node has no folders to mount in. Its pods take sidecars.
            - matchExpressions:
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsUser: 0
        runAsGroup: 0
      containers:
      - name: plugin
        image: {{ include "quintet.mountImage" $ | quote }}
        imagePullPolicy: {{ $.Values.image.pullPolicy }}
        args:
        - node-plugin
        - --host-root=/host
        - {{ print "--kubelet-root=" .kubeletRoot | quote }}
        {{- range $roots }}
        - {{ print "--mount-root=" . | quote }}
        {{- end }}
        {{- range .extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        resources:
          {{- toYaml .resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          privileged: true
          readOnlyRootFilesystem: true
        volumeMounts:
        - {name: kubelet, mountPath: {{ quote .kubeletRoot }}, mountPropagation: Bidirectional}
        {{- range $i, $root := $roots }}
        - {name: mounts-{{ $i }}, mountPath: {{ quote $root }}, mountPropagation: Bidirectional}
        {{- end }}
        # For removing caches, which a runtime may put anywhere.
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
        - {name: tmp, mountPath: /tmp}
      - name: node-driver-registrar
        image: {{ quote .registrarImage }}
        args:
        - --csi-address=/csi/csi.sock
        - {{ print "--kubelet-registration-path=" $sockets "/csi.sock" | quote }}
        resources:
          requests: {cpu: 5m, memory: 16Mi}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
          # SELinux keeps an ordinary container from a privileged one's socket.
          seLinuxOptions: {type: spc_t}
        volumeMounts:
        - {name: sockets, mountPath: /csi}
        - {name: registration, mountPath: /registration}
      volumes:
      - name: kubelet
        hostPath: {path: {{ quote .kubeletRoot }}, type: Directory}
      {{- range $i, $root := $roots }}
      - name: mounts-{{ $i }}
        hostPath: {path: {{ quote $root }}, type: DirectoryOrCreate}
      {{- end }}
      - name: host
        hostPath: {path: /, type: Directory}
      - name: tmp
        emptyDir: {}
      - name: sockets
        hostPath: {path: {{ quote $sockets }}, type: DirectoryOrCreate}
      - name: registration
        hostPath: {path: {{ print .kubeletRoot "/plugins_registry" | quote }}, type: Directory}
---
# RBAC can only let the plugin patch all of every node. This narrows that to Fluid's labels on its own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-node") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [nodes]
      operations: [UPDATE]
  matchConditions:
  - name: by-the-plugin
    expression: request.userInfo.username == 'system:serviceaccount:{{ .namespace }}:quintet-SERVICE-node'
  variables:
  - name: before
    expression: oldObject.metadata.?labels.orValue({})
  - name: after
    expression: object.metadata.?labels.orValue({})
  validations:
  # A pod's token names its node. One that an administrator makes by hand does not.
  - expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]).all(name, name == object.metadata.name)
    reason: Forbidden
    message: the node plugin may change only its own node
  - expression: >-
      object.spec == oldObject.spec &&
      object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}) &&
      object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([]) &&
      object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
      variables.before.all(key, key.startsWith('fluid.io/') || key in variables.after) &&
      variables.after.all(key, key.startsWith('fluid.io/') || key in variables.before && variables.before[key] == variables.after[key])
    reason: Forbidden
    message: the node plugin may change only the labels that start with fluid.io/
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-node") | nindent 2 }}
spec:
  policyName: quintet-SERVICE-node
  validationActions: [Deny]
{{- end }}
{{- end }}
