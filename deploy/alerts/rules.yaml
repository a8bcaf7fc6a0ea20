# Prometheus alert rules for the five services. docs/metrics.md says how to load them.
#
# Objects are grouped without their pod and reason, so that neither a new leader nor a new
# reason starts the wait again.
groups:
- name: quintet-objects
  rules:
  - alert: QuintetObjectFailed
    expr: max by (kind, object_namespace, name) (quintet_object_state{state="Failed"})
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.kind }} {{ $labels.name }} has been failing for 10 minutes.'
      description: &why 'Run `kubectl quintet why {{ $labels.kind }}/{{ $labels.name }}{{ with $labels.object_namespace }} -n {{ . }}{{ end }}`, and mend the cause that it names.'

  # It covers an object that goes to and fro between Waiting and Failed. A long rollout is not
  # stuck while its parts get done.
  - alert: QuintetObjectStuck
    expr: |
      max by (kind, object_namespace, name) (quintet_object_state{state=~"Waiting|Failed"})
      and max by (kind, object_namespace, name) (max_over_time(quintet_object_state{state="Waiting"}[10m]))
      unless max by (kind, object_namespace, name) (changes(quintet_rollout_parts_done[15m])) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.kind }} {{ $labels.name }} has not been Ready for 30 minutes, and makes no progress.'
      description: *why

  - alert: QuintetRolloutHalted
    expr: |
      max by (kind, object_namespace, name) (quintet_rollout_parts - quintet_rollout_parts_done) > 0
      and max by (kind, object_namespace, name) (quintet_rollout_parts_done) > 0
      and max by (kind, object_namespace, name) (quintet_object_state{state=~"Failed|Paused"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'The rollout of {{ $labels.kind }} {{ $labels.name }} has halted part-way, with {{ $value }} to go.'
      description: *why

  - alert: QuintetObjectPaused
    expr: max by (kind, object_namespace, name) (quintet_object_state{state="Paused"})
    for: 1d
    labels: {severity: info}
    annotations:
      summary: '{{ $labels.kind }} {{ $labels.name }} has been paused for a day, so nothing repairs it.'
      description: *why

- name: quintet-calls
  rules:
  - alert: QuintetOutsideCallsFailing
    expr: |
      sum by (system) (rate(quintet_outside_calls_total{outcome=~"failed|unreachable|throttled"}[10m]))
      / sum by (system) (rate(quintet_outside_calls_total[10m])) > 0.25
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value | humanizePercentage }} of the calls to {{ $labels.system }} fail, are throttled or get no answer.'
      description: 'Check that system and the network to it. `kubectl quintet status -A` lists the objects that are held up, and `kubectl quintet why` gives the error for each.'

  - alert: QuintetOutsideCallsDenied
    expr: sum by (system, operation) (rate(quintet_outside_calls_total{outcome="denied"}[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.system }} denies {{ $labels.operation }}.'
      description: 'Renew the credentials, or grant them that right. `kubectl quintet status -A` lists the objects that are held up, and `kubectl quintet why` gives the error for each.'

- name: quintet-services
  rules:
  - alert: QuintetServiceDown
    expr: max by (job) (up{job=~".*quintet-.*"}) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: 'No replica of {{ $labels.job }} can be scraped, so its other alerts are blind.'
      description: 'Look at its pods, and at the error on the targets page of Prometheus: 401 or 403 means that the scraper lacks the metrics-reader role. `kubectl quintet why` still works.'

  - alert: QuintetNoLeader
    expr: max by (name) (leader_election_master_status{name=~"quintet-.*"}) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: 'No replica holds the lease {{ $labels.name }}, so none works.'
      description: 'Read the logs of its pods for errors about the lease. Until one leads, `kubectl quintet why` shows each object as it was last reported.'

  - alert: QuintetPassesFailing
    expr: |
      sum by (job, controller) (rate(controller_runtime_reconcile_total{job=~".*quintet-.*", result="error"}[10m]))
      / sum by (job, controller) (rate(controller_runtime_reconcile_total{job=~".*quintet-.*"}[10m])) > 0.5
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: 'Most passes of the controller {{ $labels.controller }} in {{ $labels.job }} end in an error.'
      description: 'Find the objects with `kubectl quintet status -A` and ask `kubectl quintet why`. If none is Failed, the status itself cannot be written: read the log.'
