# How the agent's conditions become alerts: how long each must last, pauses and chains.
# Times are seconds from the start of a case. The one agent is "a" and its one sync is "s".
rule_files: [../loadwatch.rules.yml]
evaluation_interval: 1m
group_eval_order: [loadwatch, loadwatch-syncs, loadwatch-digest, loadwatch-agents]

tests:
  - name: these alert at once, and until the condition ends
    interval: 1m
    input_series:
      - &agent {series: 'loadwatch_build_info{instance="a", version="1"}', values: 1+0x80}
      - &info {series: 'loadwatch_sync_info{instance="a", sync="s", origin="configured", format="data-loader"}', values: 1+0x80}
      - &source {series: 'loadwatch_source_up{instance="a", sync="s"}', values: 1+0x80}
      - &caught_up {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x80}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunInterrupted", severity="critical"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFailed", severity="critical"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RowsFailing", severity="critical"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RowsSkipped", severity="warning"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="UnusualVolume", severity="warning"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SameRowsAgain", severity="warning"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="NewRowsFailing", severity="warning"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="UnreadableFiles", severity="warning"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RowsRejected", severity="info"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunRecovered", severity="info"}', values: _x2 120+0x10 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="NoDeadline", severity="info"}', values: _x2 120+0x10 stale}
    promql_expr_test:
      - {expr: &firing 'count without (alertstate) (ALERTS{alertstate="firing", severity!="none"})', eval_time: 1m}
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRunInterrupted", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRunFailed", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRowsFailing", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRowsSkipped", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchUnusualVolume", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchSameRowsAgain", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchNewRowsFailing", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchUnreadableFiles", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRowsRejected", severity="info", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRunRecovered", severity="info", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchNoDeadline", severity="info", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 13m}

  - name: these must last two or ten minutes
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncStalled", severity="critical"}', values: 0+0x20 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunStuck", severity="warning"}', values: 0+0x20 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="NoRowsFlowing", severity="warning"}', values: 0+0x20 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRunStuck", severity="warning", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRunStuck", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchNoRowsFlowing", severity="warning", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 21m}

  - name: these must last an hour
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="LogUnreadable", severity="warning"}', values: 0+0x70 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="ArchiveFailing", severity="warning"}', values: 0+0x70 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RowMemoryBlind", severity="info"}', values: 0+0x70 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m}
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchLogUnreadable", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchArchiveFailing", severity="warning", instance="a", sync="s"}'}
          - {value: 1, labels: '{alertname="LoadwatchRowMemoryBlind", severity="info", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 71m}

  - name: an archive that fails stays so until the first pass after a restart
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="ArchiveFailing", severity="warning"}', values: 0+0x64 stale}
      - {series: 'loadwatch_archive_up{instance="a", sync="s"}', values: 0+0x64 stale _x9 1+0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 74m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchArchiveFailing", severity="warning", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 75m}

  - name: a pushed condition that has ended may linger, and starts no alert
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncStalled", severity="critical"}', values: 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m}
      - {expr: *firing, eval_time: 4m}

  - name: no alert begins in a pause, and the fault is back at its end
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncPaused", severity="none"}', values: _x5 300+0x9 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical", muted="paused"}', values: _x7 420+0x7 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical"}', values: _x15 420+0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
      - expr: count without (alertstate) (ALERTS{alertname="LoadwatchSyncPaused"})
        eval_time: 14m
        exp_samples: [{value: 1, labels: '{alertname="LoadwatchSyncPaused", severity="none", instance="a", sync="s"}'}]
      - {expr: 'ALERTS{alertname="LoadwatchSyncPaused"}', eval_time: 15m}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}

  - name: a pause ends no alert
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncPaused", severity="none"}', values: _x5 300+0x9 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncStalled", severity="critical"}', values: 0+0x4 stale _x9 0+0x20}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncStalled", severity="critical", muted="paused"}', values: _x5 0+0x9 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchSyncStalled", severity="critical", instance="a", sync="s"}'}

  - name: an alert that a run mends in a pause ends with the pause, so that its end is told
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncPaused", severity="none"}', values: _x5 300+0x9 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical"}', values: 0+0x4 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical", muted="paused"}', values: _x5 0+0x2 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}
      - {expr: *firing, eval_time: 15m}

  - name: a pause stops an alert that has not lasted long enough
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncPaused", severity="none"}', values: _x5 300+0x9 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncStalled", severity="critical"}', values: _x4 240 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="SyncStalled", severity="critical", muted="paused"}', values: _x5 240+0x9 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}

  - name: a fault that an incident upstream explains alerts only once that is over
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical", upstream="u", muted="upstream"}', values: 60+0x9 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical"}', values: _x10 60+0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}

  - name: an alert that fires is not ended by being muted
    interval: 1m
    input_series:
      - *agent
      - *info
      - *source
      - *caught_up
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical"}', values: 60+0x9 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical", muted="unsure"}', values: _x10 60+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRunFatal", severity="critical", instance="a", sync="s"}'}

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
      - expr: &since loadwatch:time_since_last_success:seconds + 0
        eval_time: 5m
        exp_samples: [{value: 240, labels: '{instance="a", sync="s"}'}]
      - expr: *since
        eval_time: 12m
        exp_samples: [{value: 120, labels: '{instance="a", sync="s"}'}]

  - name: old failing rows alert with the severity that the agent gives, and keep it while the agent restarts
    interval: 1m
    input_series:
      - {series: 'loadwatch_build_info{instance="a", version="1"}', values: &restarts 1+0x4 stale _x4 1+0x20}
      - {series: 'loadwatch_sync_info{instance="a", sync="s", origin="configured", format="data-loader"}', values: *restarts}
      - {series: 'loadwatch_source_up{instance="a", sync="s"}', values: *restarts}
      - {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x4 stale _x4 0+0x20}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RowsUnresolved", severity="warning"}', values: 0+0x4 stale _x4 0+0x2 stale}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RowsUnresolved", severity="info"}', values: _x13 0+0x4 stale}
    promql_expr_test:
      - expr: &unresolved 'count without (alertstate) (ALERTS{alertstate="firing", alertname="LoadwatchRowsUnresolved"})'
        eval_time: 1m
        exp_samples: &as_warning
          - {value: 1, labels: '{alertname="LoadwatchRowsUnresolved", severity="warning", instance="a", sync="s"}'}
      - {expr: *unresolved, eval_time: 8m, exp_samples: *as_warning}
      - expr: *unresolved
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="LoadwatchRowsUnresolved", severity="info", instance="a", sync="s"}'}
      - {expr: *unresolved, eval_time: 20m}

  - name: too few rows after too many are a new alert, which lasts through a restart
    interval: 1m
    input_series:
      - {series: 'loadwatch_build_info{instance="a", version="1"}', values: &with_restart 1+0x9 stale _x2 1+0x5}
      - {series: 'loadwatch_sync_info{instance="a", sync="s"}', values: *with_restart}
      - {series: 'loadwatch_source_up{instance="a", sync="s"}', values: *with_restart}
      - {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x9 stale _x2 0+0x5}
      - series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="UnusualVolume", severity="warning", side="above"}'
        values: 1+0x4 stale
      - series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="UnusualVolume", severity="warning", side="below"}'
        values: _x5 300+0x4 stale _x2 300+0x5
    promql_expr_test:
      - expr: &sides 'count by (side) (ALERTS{alertname="LoadwatchUnusualVolume", alertstate="firing"})'
        eval_time: 4m
        exp_samples: [{value: 1, labels: '{side="above"}'}]
      - {expr: *sides, eval_time: 6m, exp_samples: &below [{value: 1, labels: '{side="below"}'}]}
      - {expr: *sides, eval_time: 12m, exp_samples: *below}
      - {expr: *sides, eval_time: 15m, exp_samples: *below}
