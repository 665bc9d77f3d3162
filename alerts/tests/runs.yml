# Bad runs, the digest, acks and pauses.
# Times are seconds from the start of a case. The one agent is "a" and its one sync is "s", unless more are named.
rule_files: [../loadwatch.rules.yml]
evaluation_interval: 1m

tests:
  - name: a streak of fatal runs alerts until it ends
    interval: 1m
    input_series:
      - &agent {series: 'loadwatch_build_info{instance="a", version="1"}', values: 1+0x40}
      - &info {series: 'loadwatch_sync_info{instance="a", sync="s", origin="configured", format="data-loader"}', values: 1+0x40}
      - &source {series: 'loadwatch_source_up{instance="a", sync="s"}', values: 1+0x40}
      - &caught_up {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="fatal"}', values: _x2 120+0x10 stale}
    promql_expr_test:
      - {expr: &firing 'count without (alertstate) (ALERTS{alertstate="firing", severity!="none"})', eval_time: 1m}
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 13m}

  - name: a streak of interrupted runs alerts until it ends
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="interrupted"}', values: _x2 120+0x10 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunInterrupted", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunInterrupted", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 13m}

  - name: a streak of failed runs alerts until it ends
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="failed"}', values: _x2 120+0x10 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFailed", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFailed", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 13m}

  - name: a streak of partial runs alerts until it ends
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="partial"}', values: _x2 120+0x10 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRowsFailing", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRowsFailing", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 13m}

  - name: a streak of skipped runs alerts until it ends
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="skipped"}', values: _x2 120+0x10 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRowsSkipped", severity="warning", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRowsSkipped", severity="warning", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 13m}

  - name: a run that is bad in another way ends no alert
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="fatal"}', values: 60+0x4 stale}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="interrupted"}', values: _x5 60+0x4 stale}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="partial"}', values: 60+0x4 stale}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="failed"}', values: _x5 60+0x4 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRowsFailing", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRunInterrupted", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRowsFailing", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRunFailed", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 10m}

  - name: a fault with an expiry ends by itself
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="fatal"}', values: 60+0x40}
      - {series: 'loadwatch_fault_expiry_timestamp_seconds{instance="a", sync="s"}', values: 600+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 11m}

  - name: the digest holds bad runs for 26 hours
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_last_rejection_timestamp_seconds{instance="a", sync="s"}', values: -93000+0x40}
      - {series: 'loadwatch_last_breakdown_timestamp_seconds{instance="a", sync="s"}', values: -93000+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRowsRejected", severity="info", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRunRecovered", severity="info", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 10m}

  - name: what alerts is not in the digest too
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_last_rejection_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_last_breakdown_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="fatal"}', values: 60+0x40}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="partial"}', values: 60+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRowsFailing", severity="critical", instance="a", sync="s"}'}

  - name: newly failing rows are news
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_newest_failing_row_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_rows_newly_failing{instance="a", sync="s"}', values: 1+0x5 0+0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchNewRowsFailing", severity="warning", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 6m}

  - name: an ack of all rows quiets them and their stall until it ends
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="failed"}', values: 60+0x40}
      - {series: 'loadwatch_last_rejection_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 9000+0x40}
      - {series: 'loadwatch_acked_until_timestamp_seconds{instance="a", sync="s"}', values: 1200+0x40}
      - {series: 'loadwatch_rows_unacknowledged{instance="a", sync="s"}', values: 0+0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m}
      - expr: *firing
        eval_time: 23m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFailed", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}

  - name: an ack that leaves a row out quiets nothing
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="partial"}', values: 60+0x40}
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 9000+0x40}
      - {series: 'loadwatch_acked_until_timestamp_seconds{instance="a", sync="s"}', values: 1200+0x40}
      - {series: 'loadwatch_rows_unacknowledged{instance="a", sync="s"}', values: 1+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRowsFailing", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}

  - name: an ack hides neither a fatal run nor a loader that has stopped
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="partial"}', values: 60+0x40}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="fatal"}', values: 60+0x40}
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_acked_until_timestamp_seconds{instance="a", sync="s"}', values: 1200+0x40}
      - {series: 'loadwatch_rows_unacknowledged{instance="a", sync="s"}', values: 0+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}

  - name: after a pause a fault needs a new run to confirm it
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="fatal"}', values: 60+0x40}
      - {series: 'loadwatch_paused_until_timestamp_seconds{instance="a", sync="s"}', values: _x3 600+0x37}
      - {series: 'loadwatch_last_run_timestamp_seconds{instance="a", sync="s"}', values: 60+0x29 1800+0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 3m}
      - {expr: *firing, eval_time: 29m}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}

  - name: a pause quiets even a dead share, and for ten minutes more
    interval: 1m
    input_series:
      - *agent
      - *info
      - *caught_up
      - {series: 'loadwatch_source_up{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_paused_until_timestamp_seconds{instance="a", sync="s"}', values: 600+0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 24m}
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSourceDown", severity="critical", instance="a", sync="s"}'}
