# promtool test rules deploy/alerts/rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
- name: a failure alerts once, through a change of leader and of reason, and names the command
  interval: 1m
  input_series:
  - {series: 'quintet_object_state{kind="Dataset", object_namespace="ml", name="a", state="Failed", reason="CallFailed", pod="1"}', values: 1x5 stale}
  - {series: 'quintet_object_state{kind="Dataset", object_namespace="ml", name="a", state="Failed", reason="Refused", pod="2"}', values: _x6 1x60}
  - {series: 'quintet_object_state{kind="Workspace", name="shop", state="Failed"}', values: 1x66}
  - {series: 'quintet_object_state{kind="Dataset", object_namespace="ml", name="brief", state="Failed"}', values: 1x7 stale}
  - {series: 'quintet_object_state{kind="Dataset", object_namespace="ml", name="well", state="Ready"}', values: 1x66}
  alert_rule_test:
  - {eval_time: 9m, alertname: QuintetObjectFailed}
  - eval_time: 11m
    alertname: QuintetObjectFailed
    exp_alerts:
    - exp_labels: {severity: warning, kind: Dataset, object_namespace: ml, name: a}
      exp_annotations:
        summary: Dataset a has been failing for 10 minutes.
        description: Run `kubectl quintet why Dataset/a -n ml`, and mend the cause that it names.
    - exp_labels: {severity: warning, kind: Workspace, name: shop}
      exp_annotations:
        summary: Workspace shop has been failing for 10 minutes.
        description: Run `kubectl quintet why Workspace/shop`, and mend the cause that it names.
  - {eval_time: 60m, alertname: QuintetObjectStuck}

- name: an object is stuck if it waits or flaps, but not while its rollout advances
  interval: 5m
  input_series:
  - {series: 'quintet_object_state{name="waits", state="Waiting"}', values: 1x8}
  - {series: 'quintet_object_state{name="flaps", state="Waiting"}', values: 1 stale 1 stale 1 stale 1 stale 1}
  - {series: 'quintet_object_state{name="flaps", state="Failed"}', values: _ 1 stale 1 stale 1 stale 1 stale}
  - {series: 'quintet_object_state{name="rolls", state="Waiting"}', values: 1x8}
  - {series: 'quintet_rollout_parts_done{name="rolls"}', values: 0+1x8}
  promql_expr_test:
  - {eval_time: 29m, expr: &firing 'count without (alertstate, severity) (ALERTS{alertstate="firing"})'}
  - eval_time: 35m
    expr: *firing
    exp_samples:
    - {labels: '{alertname="QuintetObjectStuck", name="waits"}', value: 1}
    - {labels: '{alertname="QuintetObjectStuck", name="flaps"}', value: 1}

- name: a rollout is halted only part-way
  interval: 1m
  input_series:
  - {series: 'quintet_object_state{name="halted", state="Failed"}', values: 1x8}
  - {series: 'quintet_rollout_parts{name="halted"}', values: 5x8}
  - {series: 'quintet_rollout_parts_done{name="halted"}', values: 2x8}
  - {series: 'quintet_object_state{name="rolls", state="Waiting"}', values: 1x8}
  - {series: 'quintet_rollout_parts{name="rolls"}', values: 5x8}
  - {series: 'quintet_rollout_parts_done{name="rolls"}', values: 2x8}
  - {series: 'quintet_object_state{name="done", state="Paused"}', values: 1x8}
  - {series: 'quintet_rollout_parts{name="done"}', values: 5x8}
  - {series: 'quintet_rollout_parts_done{name="done"}', values: 5x8}
  - {series: 'quintet_object_state{name="unstarted", state="Failed"}', values: 1x8}
  - {series: 'quintet_rollout_parts{name="unstarted"}', values: 5x8}
  - {series: 'quintet_rollout_parts_done{name="unstarted"}', values: 0x8}
  promql_expr_test:
  - {eval_time: 6m, expr: *firing, exp_samples: [{labels: '{alertname="QuintetRolloutHalted", name="halted"}', value: 1}]}

- name: a pause is left alone for a day
  interval: 5m
  input_series:
  - {series: 'quintet_object_state{name="a", state="Paused"}', values: 1x300}
  promql_expr_test:
  - {eval_time: 23h, expr: *firing}
  - {eval_time: 1d5m, expr: *firing, exp_samples: [{labels: '{alertname="QuintetObjectPaused", name="a"}', value: 1}]}

- name: outages and denials alert, while refusals and a few errors do not
  interval: 1m
  input_series:
  - {series: 'quintet_outside_calls_total{system="gitea", operation="GET orgs", outcome="ok"}', values: 0+1x30}
  - {series: 'quintet_outside_calls_total{system="gitea", operation="GET orgs", outcome="unreachable"}', values: 0+1x30}
  - {series: 'quintet_outside_calls_total{system="harbor", operation="GET projects", outcome="refused"}', values: 0+9x30}
  - {series: 'quintet_outside_calls_total{system="harbor", operation="GET projects", outcome="failed"}', values: 0+1x30}
  - {series: 'quintet_outside_calls_total{system="aws", operation="IAM GetRole", outcome="denied"}', values: 0+1x30}
  - {series: 'quintet_outside_calls_total{system="ocm", operation="log in", outcome="denied"}', values: 0 1x29}
  promql_expr_test:
  - eval_time: 20m
    expr: *firing
    exp_samples:
    - {labels: '{alertname="QuintetOutsideCallsFailing", system="gitea"}', value: 1}
    - {labels: '{alertname="QuintetOutsideCallsDenied", system="aws", operation="IAM GetRole"}', value: 1}

- name: one good replica is enough, and other programs are not ours
  interval: 1m
  input_series:
  - {series: 'up{job="quintet-ytsaurus-metrics", pod="1"}', values: 0x40}
  - {series: 'up{job="quintet-edge-apps-metrics", pod="1"}', values: 0x40}
  - {series: 'up{job="quintet-edge-apps-metrics", pod="2"}', values: 1x40}
  - {series: 'up{job="other"}', values: 0x40}
  - {series: 'leader_election_master_status{name="quintet-aws-pools", pod="1"}', values: 0x40}
  - {series: 'leader_election_master_status{name="quintet-edge-apps", pod="1"}', values: 0x40}
  - {series: 'leader_election_master_status{name="quintet-edge-apps", pod="2"}', values: 1x40}
  - {series: 'controller_runtime_reconcile_total{job="quintet-edge-apps-metrics", controller="nodepool", result="error"}', values: 0+3x40}
  - {series: 'controller_runtime_reconcile_total{job="quintet-edge-apps-metrics", controller="nodepool", result="success"}', values: 0+1x40}
  - {series: 'controller_runtime_reconcile_total{job="quintet-edge-apps-metrics", controller="yurtappset", result="error"}', values: 0+1x40}
  - {series: 'controller_runtime_reconcile_total{job="quintet-edge-apps-metrics", controller="yurtappset", result="success"}', values: 0+3x40}
  - {series: 'controller_runtime_reconcile_total{job="other", controller="a", result="error"}', values: 0+3x40}
  promql_expr_test:
  - eval_time: 35m
    expr: *firing
    exp_samples:
    - {labels: '{alertname="QuintetServiceDown", job="quintet-ytsaurus-metrics"}', value: 1}
    - {labels: '{alertname="QuintetNoLeader", name="quintet-aws-pools"}', value: 1}
    - {labels: '{alertname="QuintetPassesFailing", job="quintet-edge-apps-metrics", controller="nodepool"}', value: 1}
