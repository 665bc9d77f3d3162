# Deadlines, open runs and rows that stop flowing.
# Times are seconds from the start of a case. The one agent is "a" and its one sync is "s", unless more are named.
rule_files: [../loadwatch.rules.yml]
evaluation_interval: 1m

tests:
  - name: a sync is stalled from its deadline until a good run
    interval: 1m
    input_series:
      - &agent {series: 'loadwatch_build_info{instance="a", version="1"}', values: 1+0x40}
      - &info {series: 'loadwatch_sync_info{instance="a", sync="s", origin="configured", format="data-loader"}', values: 1+0x40}
      - &source {series: 'loadwatch_source_up{instance="a", sync="s"}', values: 1+0x40}
      - &caught_up {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 300+0x15 9000+0x24}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 300+0x15 9000+0x24}
    promql_expr_test:
      - {expr: &firing 'count without (alertstate) (ALERTS{alertstate="firing", severity!="none"})', eval_time: 5m}
      - {expr: *firing, eval_time: 7m}
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 16m}

  - name: a job that is on time is not stalled by the age of the last scrape
    interval: 2m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 10+120x40}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 10+120x40}
    promql_expr_test:
      - {expr: 'loadwatch:sync_condition{alertname="LoadwatchSyncStalled"}', eval_time: 11m}

  - name: a lone run with a few failed rows is no stall, until the loader stops too
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 900+0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m}
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}

  - name: a slow run puts off the stall, is stuck past its limit, and pages in the end
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 120+0x40}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 120+0x40}
      - {series: 'loadwatch_open_run_start_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_open_runs{instance="a", sync="s"}', values: 1+0x40}
      - {series: 'loadwatch_open_run_limit_seconds{instance="a", sync="s"}', values: 600+0x40}
      - {series: 'loadwatch_open_run_patience_seconds{instance="a", sync="s"}', values: 1200+0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunStuck", severity="warning", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 23m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunStuck", severity="warning", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 24m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunStuck", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}

  - name: a run that opens does not end a reported stall
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_open_run_start_timestamp_seconds{instance="a", sync="s"}', values: _x10 600+0x30}
      - {series: 'loadwatch_open_runs{instance="a", sync="s"}', values: 0+0x9 1+0x30}
      - {series: 'loadwatch_open_run_limit_seconds{instance="a", sync="s"}', values: 600+0x40}
      - {series: 'loadwatch_open_run_patience_seconds{instance="a", sync="s"}', values: 1200+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}

  - name: the start of a run that has ended may linger, and is not stuck
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_open_run_start_timestamp_seconds{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_open_runs{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_open_run_limit_seconds{instance="a", sync="s"}', values: 600+0x40}
      - {series: 'loadwatch_open_run_patience_seconds{instance="a", sync="s"}', values: 1200+0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m}

  - name: no rows flow once a good run comes after the limit
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_dry_since_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_rows_deadline_timestamp_seconds{instance="a", sync="s"}', values: 300+0x40}
      - {series: 'loadwatch_last_success_timestamp_seconds{instance="a", sync="s"}', values: 60+0x19 1200+0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchNoRowsFlowing", severity="warning", instance="a", sync="s"}'}

  - name: a named sync is in the digest until it has a deadline
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_first_seen_timestamp_seconds{instance="a", sync="s"}', values: 1+0x40}
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: _x10 9000+0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchNoDeadline", severity="info", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 10m}

  - name: a sync whose key cannot be read is in the digest after an hour, unless it is a found one
    interval: 1m
    input_series:
      - {series: 'loadwatch_build_info{instance="a", version="1"}', values: 1+0x80}
      - {series: 'loadwatch_sync_info{instance="a", sync="s", origin="configured"}', values: 1+0x80}
      - {series: 'loadwatch_source_up{instance="a", sync="s"}', values: 1+0x80}
      - {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x80}
      - {series: 'loadwatch_row_memory_up{instance="a", sync="s"}', values: 0+0x69 1+0x10}
      - {series: 'loadwatch_sync_info{instance="a", sync="f", origin="found"}', values: 1+0x80}
      - {series: 'loadwatch_source_up{instance="a", sync="f"}', values: 1+0x80}
      - {series: 'loadwatch_catching_up{instance="a", sync="f"}', values: 0+0x80}
      - {series: 'loadwatch_row_memory_up{instance="a", sync="f"}', values: 0+0x80}
    promql_expr_test:
      - {expr: *firing, eval_time: 55m}
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRowMemoryBlind", severity="info", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 71m}

  - name: a manual sync needs no deadline
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_first_seen_timestamp_seconds{instance="a", sync="s"}', values: 1+0x40}
      - {series: 'loadwatch_schedule_info{instance="a", sync="s", kind="manual"}', values: 1+0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}

  - name: a found sync needs no deadline
    interval: 1m
    input_series:
      - *agent
      - *source
      - *caught_up
      - {series: 'loadwatch_first_seen_timestamp_seconds{instance="a", sync="s"}', values: 1+0x40}
      - {series: 'loadwatch_sync_info{instance="a", sync="s", origin="found"}', values: 1+0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}

  - name: time since the last success counts from first sight until there is one
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_first_seen_timestamp_seconds{instance="a", sync="s"}', values: 60+0x40}
      - {series: 'loadwatch_last_success_timestamp_seconds{instance="a", sync="s"}', values: 0+0x9 600+0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchNoDeadline", severity="info", instance="a", sync="s"}'}
      - expr: &since loadwatch:time_since_last_success:seconds + 0
        eval_time: 5m
        exp_samples: [{value: 240, labels: '{instance="a", sync="s"}'}]
      - expr: *since
        eval_time: 12m
        exp_samples: [{value: 120, labels: '{instance="a", sync="s"}'}]
