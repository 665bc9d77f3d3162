# What people read.
rule_files: [../loadwatch.rules.yml]
evaluation_interval: 1m

tests:
  - name: alerts say what, since when, why and what to do
    interval: 1m
    input_series:
      - {series: 'loadwatch_build_info{instance="a", version="1"}', values: 1+0x40}
      - {series: 'loadwatch_source_up{instance="a", sync="s"}', values: 1+0x40}
      - {series: 'loadwatch_catching_up{instance="a", sync="s"}', values: 0+0x40}
      - {series: 'loadwatch_sync_info{instance="a", sync="s", url="https://etl.example.org/lw/syncs/s"}', values: 1+0x40}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="fatal"}', values: 60+0x40}
      - {series: 'loadwatch_fault_since_timestamp_seconds{instance="a", sync="s", fault="partial"}', values: 120.5+0x40}
      - {series: 'loadwatch_last_breakdown_info{instance="a", sync="s", reason="login"}', values: 1+0x40}
      - {series: 'loadwatch_last_rejection_info{instance="a", sync="s", code="DUPLICATE_VALUE"}', values: 1+0x4 stale}
      - {series: 'loadwatch_last_rejection_info{instance="a", sync="s", code="UNABLE_TO_LOCK_ROW"}', values: _x5 1+0x30}
      - {series: 'loadwatch_last_rejection_rows{instance="a", sync="s", result="failed"}', values: 1200000+0x40}
      - {series: 'loadwatch_last_rejection_rows{instance="a", sync="s", result="succeeded"}', values: 30+0x40}
      - {series: 'loadwatch_max_failed_ratio{instance="a", sync="s"}', values: 0.05+0x40}
      - {series: 'loadwatch_last_success_timestamp_seconds{instance="a", sync="s"}', values: 30+0x40}
      - {series: 'loadwatch_success_deadline_timestamp_seconds{instance="a", sync="s"}', values: 180+0x40}
      - {series: 'loadwatch_run_deadline_timestamp_seconds{instance="a", sync="s"}', values: 180+0x40}
    alert_rule_test:
      - alertname: LoadwatchRunFatal
        eval_time: 10m
        exp_alerts:
          - exp_labels: &labels {severity: critical, instance: a, sync: s}
            exp_annotations:
              <<: &links
                status_url: https://etl.example.org/lw/syncs/s
                dashboard: /d/loadwatch-sync?var-instance=a&var-sync=s
              summary: s died before loading any row
              description: Its last run ended with no result, so nothing is reaching Salesforce.
              since: Thu 1970-01-01 00:01 UTC
              cause: Salesforce refused the login.
              next_step: Read the end of the loader's log, mend the cause, and run the job again.
              runbook_url: https://etl.example.org/lw/runbooks/LoadwatchRunFatal
      - alertname: LoadwatchRowsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: *labels
            exp_annotations:
              <<: *links
              summary: s has too many rows failing
              description: The failed share is above the sync's limit of 5%.
              since: Thu 1970-01-01 00:02 UTC
              cause: "UNABLE_TO_LOCK_ROW (latest bad run: 1200000 failed, 30 loaded)"
              next_step: >-
                See the rows with `loadwatch errors --sync "s"`, mend the cause, and send them again with
                `loadwatch retry --sync "s" --key COLUMN --output.file again.csv`.
              runbook_url: https://etl.example.org/lw/runbooks/LoadwatchRowsFailing
      - alertname: LoadwatchSyncStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: *labels
            exp_annotations:
              <<: *links
              summary: s is stalled
              description: No good run came by its deadline. The last one ended Thu 1970-01-01 00:00 UTC.
              since: Thu 1970-01-01 00:03 UTC
              next_step: Check that the scheduler started the job, and that the job's host is up.
              runbook_url: https://etl.example.org/lw/runbooks/LoadwatchSyncStalled
