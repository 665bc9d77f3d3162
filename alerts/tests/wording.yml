# What people read.
rule_files: [../loadwatch.rules.yml]
evaluation_interval: 1m
group_eval_order: [loadwatch, loadwatch-syncs, loadwatch-digest, loadwatch-agents]

tests:
  - name: alerts quote the agent's words, also while it restarts
    interval: 1m
    input_series:
      - {series: 'loadwatch_build_info{instance="a", version="1"}', values: &until_restart 1+0x9 stale}
      - {series: 'loadwatch_source_up{instance="a", sync="s"}', values: *until_restart}
      - {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x9 stale}
      - {series: 'loadwatch_sync_info{instance="a", sync="s", url="https://etl.example.org/lw/syncs/s"}', values: *until_restart}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical"}', values: *until_restart}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RowsFailing", severity="critical"}', values: *until_restart}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RowsRejected", severity="info"}', values: *until_restart}
      - series: 'loadwatch_condition_info{instance="a", sync="s", condition="RunFatal", since="Then", cause="Old"}'
        values: 1+0x4 stale
      - series: >-
          loadwatch_condition_info{instance="a", sync="s", condition="RunFatal", since="Then", cause="Why",
          next_step="Mend it", run_again="s, t", runbook="https://wiki.example.org/s"}
        values: _x5 1+0x4 stale
      - {series: 'loadwatch_condition_rows{instance="a", sync="s", condition="RowsRejected"}', values: 7+0x9}
      - {series: 'loadwatch_last_rejection_rows{instance="a", sync="s", result="failed"}', values: 1200000+0x9}
      - {series: 'loadwatch_last_rejection_rows{instance="a", sync="s", result="succeeded"}', values: 30+0x9}
      - {series: 'loadwatch_max_failed_ratio{instance="a", sync="s"}', values: 0.05+0x9}
    alert_rule_test:
      - alertname: LoadwatchRunFatal
        eval_time: 13m
        exp_alerts:
          - exp_labels: &labels {severity: critical, instance: a, sync: s}
            exp_annotations:
              <<: &links
                status_url: https://etl.example.org/lw/syncs/s
                dashboard: /d/loadwatch-sync?var-instance=a&var-sync=s
              summary: s died before loading any row
              description: A run ended with no result, so nothing is reaching Salesforce.
              since: Then
              cause: Why
              next_step: Mend it
              run_again: s, t
              sync_runbook_url: https://wiki.example.org/s
              runbook_url: https://etl.example.org/lw/runbooks/LoadwatchRunFatal?sync=s
      - alertname: LoadwatchRowsFailing
        eval_time: 9m
        exp_alerts:
          - exp_labels: *labels
            exp_annotations:
              <<: [*links, &no_advice {since: "", cause: "", next_step: "", run_again: "", sync_runbook_url: ""}]
              summary: s has too many rows failing
              description: The failed share is above the sync's limit of 5%.
              rows: 1200000 failed, 30 loaded, in the latest bad run
              runbook_url: https://etl.example.org/lw/runbooks/LoadwatchRowsFailing?sync=s
      - alertname: LoadwatchRowsRejected
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: info, instance: a, sync: s}
            exp_annotations:
              <<: [*links, *no_advice]
              summary: s had rows refused
              description: "Rows that failed in the last 26 hours: 7."
              runbook_url: https://etl.example.org/lw/runbooks/LoadwatchRowsRejected?sync=s

  - name: a run that the guard has refused did not die
    interval: 1m
    input_series:
      - {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x3}
      - {series: 'loadwatch_condition_since_timestamp_seconds{instance="a", sync="s", condition="RunFatal", severity="critical"}', values: 1+0x3}
      - {series: 'loadwatch_condition_info{instance="a", sync="s", condition="RunFatal", cause="The guard did not start the loader"}', values: 1+0x3}
    alert_rule_test:
      - alertname: LoadwatchRunFatal
        eval_time: 3m
        exp_alerts:
          - exp_labels: *labels
            exp_annotations:
              since: ""
              next_step: ""
              run_again: ""
              sync_runbook_url: ""
              summary: s was held back by the guard
              description: A run ended with no result, so nothing is reaching Salesforce.
              cause: The guard did not start the loader
              status_url: ""
              runbook_url: http://a/runbooks/LoadwatchRunFatal?sync=s
              dashboard: /d/loadwatch-sync?var-instance=a&var-sync=s
