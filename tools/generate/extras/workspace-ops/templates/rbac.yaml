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
  - name: places
    expression: object.?spec.?environments.orValue([])
  - name: placesBefore
    expression: "oldObject == null ? [] : oldObject.?spec.?environments.orValue([])"
  # Making the members' roles hold in more places grants them all anew. An empty list of
  # environments stands for the class's, which cannot be read here.
  - name: widened
    expression: >-
      oldObject == null ||
      size(variables.places) == 0 && size(variables.placesBefore) > 0 ||
      variables.places.exists(e, !variables.placesBefore.exists(b, b.name == e.name &&
      (b.?writers.orValue('') != 'admin' || e.?writers.orValue('') == 'admin'))) ||
      object.?spec.?adopt.orValue([]).exists(a, !(a in oldObject.?spec.?adopt.orValue([]))) ||
      !(object.metadata.?annotations[?'quintet.dev/id'].orValue('') in ['', oldObject.metadata.?annotations[?'quintet.dev/id'].orValue('')])
  - name: same
    expression: "!variables.widened && variables.members == variables.before"
  - name: ranks
    expression: "{'viewer': 0, 'developer': 1, 'admin': 2}"
  # A new email counts as a new member, since it decides whose Git account is linked.
  - name: gaining
    expression: >-
      variables.members.filter(m, variables.widened || !(m in variables.before) && !variables.before.exists(b,
      b.?user.orValue('') == m.?user.orValue('') && b.?group.orValue('') == m.?group.orValue('') &&
      m.?email.orValue('') in ['', string(b.?email.orValue(''))] && variables.ranks[b.role] >= variables.ranks[m.role]))
  validations:
  {{- range $role, $clusterRole := dict "admin" "admin" "developer" "edit" "viewer" "view" }}
  - expression: >-
      variables.same ||
      authorizer.group('rbac.authorization.k8s.io').resource('clusterroles').name('{{ $clusterRole }}').check('bind').allowed() ||
      variables.gaining.all(m, m.role != '{{ $role }}')
    reason: Forbidden
    message: "spec.members: giving the role {{ $role }}, or making it hold in more places, takes the right to bind ClusterRole {{ $clusterRole }}; ask someone who has that"
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "quintet.metadata" (dict "suffix" "-members") | nindent 2 }}
spec:
  policyName: quintet-workspace-ops-members
  validationActions: [Deny]
