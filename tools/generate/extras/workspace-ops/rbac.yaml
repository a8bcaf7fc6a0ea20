---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-view" "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) | nindent 2 }}
rules:
- apiGroups: [workspace.quintet.dev]
  resources: [environments, repositories]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-edit" "labels" (dict "rbac.authorization.k8s.io/aggregate-to-edit" "true")) | nindent 2 }}
rules:
- apiGroups: [workspace.quintet.dev]
  resources: [environments, repositories]
  verbs: [create, delete, deletecollection, patch, update]
---
# The service binds roles for whoever edits a Workspace, so that person must be allowed to
# bind them too. This is a policy because the webhooks fail open.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-members") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [workspace.quintet.dev]
      apiVersions: [v1alpha1]
      resources: [workspaces]
      operations: [CREATE, UPDATE]
  variables:
  - name: members
    expression: object.?spec.?members.orValue([])
  - name: before
    expression: "oldObject == null ? [] : oldObject.?spec.?members.orValue([])"
  # These decide where the members' roles hold, so changing one grants them all anew.
  - name: moved
    expression: >-
      oldObject == null ||
      object.?spec.?environments.orValue([]) != oldObject.?spec.?environments.orValue([]) ||
      object.?spec.?adopt.orValue([]) != oldObject.?spec.?adopt.orValue([]) ||
      object.metadata.?annotations[?'quintet.dev/id'].orValue('') != oldObject.metadata.?annotations[?'quintet.dev/id'].orValue('')
  - name: same
    expression: "!variables.moved && variables.members == variables.before"
  validations:
  {{- range $role, $clusterRole := dict "admin" "admin" "developer" "edit" "viewer" "view" }}
  - expression: >-
      variables.same ||
      authorizer.group('rbac.authorization.k8s.io').resource('clusterroles').name('{{ $clusterRole }}').check('bind').allowed() ||
      variables.members.all(m, m.role != '{{ $role }}' || !variables.moved && m in variables.before)
    reason: Forbidden
    message: "spec.members: giving the role {{ $role }}, or changing where it holds, takes the right to bind ClusterRole {{ $clusterRole }}; ask someone who has that"
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-members") | nindent 2 }}
spec:
  policyName: quintet-workspace-ops-members
  validationActions: [Deny]
