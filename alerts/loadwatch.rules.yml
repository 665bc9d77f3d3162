# Prometheus rules for loadwatch. They need no editing: the agent judges what is wrong with each sync, and exports it as
# loadwatch_condition_since_timestamp_seconds. These rules add how long a condition must last, notice a silent agent,
# and hold an alert through a gap.
#
# Severity: critical pages, warning mails, info goes in the daily digest, and none is for machines.
# The rules keep every target label, name no scrape job, and need no `up`, so pushed metrics work too.
# Scrape or push at least every two minutes. Order matters within a group, and no group has over 20 rules.
groups:
  - name: loadwatch
    interval: 30s
    rules:
      # ---- For dashboards and queries

      # A sync that never succeeded counts from when it was first seen.
      - record: loadwatch:time_since_last_success:seconds
        expr: time() - (loadwatch_last_success_timestamp_seconds > 0 or loadwatch_first_seen_timestamp_seconds)

      # Negative once it has passed.
      - record: loadwatch:time_to_deadline:seconds
        expr: loadwatch_success_deadline_timestamp_seconds - time()

      # ---- Which agents and syncs exist, and which of them can be judged now

      # A silent agent is remembered while it is a scrape target, and otherwise for a day. It is forgotten at once
      # if it has only been given other labels. Looking back an hour bridges a restart of Prometheus.
      - record: loadwatch:agent_last_seen:timestamp
        expr: |
          max without (version) (timestamp(loadwatch_build_info))
          or (last_over_time(loadwatch:agent_last_seen:timestamp[1h]) and up)
          or (
            last_over_time(loadwatch:agent_last_seen:timestamp[1h]) > time() - 86400
            unless on (instance) (
              loadwatch_build_info unless ignoring (version) loadwatch:agent_last_seen:timestamp offset 2h
            )
          )

      # Pushed series linger for five minutes after the last push, so their age counts too.
      - record: loadwatch:agent_up
        expr: |
          (loadwatch:agent_last_seen:timestamp > bool time() - 180 and ignoring (version) loadwatch_build_info)
          or 0 * loadwatch:agent_last_seen:timestamp

      # One series a sync, with its group and url. A silent agent's syncs are remembered.
      - record: loadwatch:sync_last_seen:timestamp
        expr: |
          topk without (group, url) (1, max without (format, origin) (timestamp(loadwatch_sync_info)))
          or ignoring (group, url) (
            loadwatch:sync_last_seen:timestamp and ignoring (sync, group, url) loadwatch:agent_up == 0
          )

      # Present while the sync's conditions reflect its files.
      - record: loadwatch:sync_ready
        expr: |
          loadwatch_source_up == 1 and loadwatch_catching_up == 0
          and ignoring (sync) (loadwatch:agent_up == 1 unless loadwatch_ledger_up == 0)

      # ---- Conditions become alerts

      # Each condition, under the name of its alert. Its value is when it began.
      - record: loadwatch:sync_condition
        expr: label_replace(loadwatch_condition_since_timestamp_seconds, "alertname", "Loadwatch$1", "condition", "(.+)")

      # A pause is remembered while its agent is silent.
      - record: loadwatch:sync_paused
        expr: |
          max without (condition, severity) (loadwatch_condition_since_timestamp_seconds{condition="SyncPaused"})
          or (loadwatch:sync_paused and ignoring (sync, group, owner) loadwatch:agent_up == 0)

      # The syncs whose alerts may not end now: paused ones, and those that cannot be judged (a restart, a gap in the
      # scrapes, a dead share). loadwatch_catching_up is read again, since a scrape may have failed a moment ago.
      - record: loadwatch:sync_on_hold
        expr: |
          loadwatch:sync_last_seen:timestamp unless ignoring (group, owner, url) (
            loadwatch:sync_ready and loadwatch_catching_up == 0 unless ignoring (group, owner) loadwatch:sync_paused
          )

      # The words of each notification, kept for as long as its alert.
      - record: loadwatch:sync_advice
        expr: |
          label_replace(loadwatch_condition_info, "alertname", "Loadwatch$1", "condition", "(.+)")
          or ignoring (since, cause, next_step, run_again, runbook) (
            loadwatch:sync_advice and on (instance, sync, alertname) loadwatch:sync_alert
          )

      # An alert begins with a condition that is not muted and was in the newest scrape: pushed series can linger.
      # Once it fires, it lasts while the condition holds, muted or not, and while its sync is on hold.
      - record: loadwatch:sync_alert
        expr: |
          max without (condition, severity, upstream, muted) (
            loadwatch:sync_condition{muted="", severity!="none"} and ignoring (alertname) (
              timestamp(loadwatch_condition_since_timestamp_seconds)
              >= ignoring (condition, severity, group, owner, upstream, muted, side) group_left () timestamp(loadwatch_catching_up)
            )
          )
          or ignoring (group, owner) (
            loadwatch:sync_alert and ignoring (alertstate, severity) ALERTS{alertname=~"Loadwatch.+", alertstate="firing"}
            and ignoring (condition, severity, group, owner, upstream, muted) (
              loadwatch:sync_condition
              or (loadwatch:sync_alert and ignoring (alertname, group, owner, url, side) loadwatch:sync_on_hold)
            )
          )

  # Causes are annotations, never labels, so a change of cause is not a new alert.
  - name: loadwatch-syncs
    interval: 30s
    rules:
      - alert: LoadwatchSyncStalled
        expr: loadwatch:sync_alert{alertname="LoadwatchSyncStalled"}
        for: 2m
        labels: {severity: critical}
        annotations:
          <<: &about_a_sync
            since: >-
              {{ with printf "loadwatch:sync_advice{instance=%q,sync=%q,alertname=%q}" $labels.instance $labels.sync $labels.alertname | query }}
              {{- first . | label "since" }}{{ end }}
            cause: >-
              {{ with printf "loadwatch:sync_advice{instance=%q,sync=%q,alertname=%q}" $labels.instance $labels.sync $labels.alertname | query }}
              {{- first . | label "cause" }}{{ end }}
            next_step: >-
              {{ with printf "loadwatch:sync_advice{instance=%q,sync=%q,alertname=%q}" $labels.instance $labels.sync $labels.alertname | query }}
              {{- first . | label "next_step" }}{{ end }}
            run_again: >-
              {{ with printf "loadwatch:sync_advice{instance=%q,sync=%q,alertname=%q}" $labels.instance $labels.sync $labels.alertname | query }}
              {{- first . | label "run_again" }}{{ end }}
            sync_runbook_url: >-
              {{ with printf "loadwatch:sync_advice{instance=%q,sync=%q,alertname=%q}" $labels.instance $labels.sync $labels.alertname | query }}
              {{- first . | label "runbook" }}{{ end }}
            status_url: >-
              {{ with printf "loadwatch:sync_last_seen:timestamp{instance=%q,sync=%q}" $labels.instance $labels.sync | query }}
              {{- first . | label "url" }}{{ end }}
            runbook_url: &runbook >-
              {{ with printf "loadwatch:sync_last_seen:timestamp{instance=%q,url!=''}" $labels.instance | query }}
              {{- first . | label "url" | reReplaceAll "/syncs/[^/]*$" "" }}
              {{- else }}http://{{ $labels.instance }}{{ end }}/runbooks/{{ $labels.alertname }}
              {{- with $labels.sync }}?sync={{ urlquery . }}{{ end }}
            dashboard: /d/loadwatch-sync?var-instance={{ urlquery $labels.instance }}&var-sync={{ urlquery $labels.sync }}
          summary: '{{ $labels.sync }} is stalled'
          description: No good run came by its deadline.

      - alert: LoadwatchRunFatal
        expr: loadwatch:sync_alert{alertname="LoadwatchRunFatal"}
        labels: {severity: critical}
        annotations:
          <<: *about_a_sync
          summary: >-
            {{ $labels.sync }}
            {{ if printf "loadwatch:sync_advice{instance=%q,sync=%q,condition='RunFatal',cause=~'The guard .+'}" $labels.instance $labels.sync | query -}}
            was held back by the guard{{ else }}died before loading any row{{ end }}
          description: A run ended with no result, so nothing is reaching Salesforce.

      - alert: LoadwatchRunInterrupted
        expr: loadwatch:sync_alert{alertname="LoadwatchRunInterrupted"}
        labels: {severity: critical}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} stopped early'
          description: A run did not reach the end of its input, so some rows were never sent.

      - alert: LoadwatchRunFailed
        expr: loadwatch:sync_alert{alertname="LoadwatchRunFailed"}
        labels: {severity: critical}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} had every row of a run refused'
          description: No run has loaded its rows since.
          rows: &last_bad_run >-
            {{ range printf "loadwatch_last_rejection_rows{instance=%q,sync=%q}" $labels.instance $labels.sync | query | sortByLabel "result" }}
            {{- value . | printf "%.0f" }} {{ if eq (label "result" .) "failed" }}failed{{ else }}loaded{{ end }}, {{ end }}in the latest bad run

      - alert: LoadwatchRowsFailing
        expr: loadwatch:sync_alert{alertname="LoadwatchRowsFailing"}
        labels: {severity: critical}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} has too many rows failing'
          description: >-
            The failed share is above the sync's limit
            {{- with printf "loadwatch_max_failed_ratio{instance=%q,sync=%q}" $labels.instance $labels.sync | query }}
            of {{ first . | value | humanizePercentage }}{{ end }}.
          rows: *last_bad_run

      - alert: LoadwatchRowsSkipped
        expr: loadwatch:sync_alert{alertname="LoadwatchRowsSkipped"}
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} skipped rows'
          description: Its log shows only failures, so this warning ends 24 hours after the last of them.
          rows: *last_bad_run

      - alert: LoadwatchNewRowsFailing
        expr: loadwatch:sync_alert{alertname="LoadwatchNewRowsFailing"}
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} has rows that newly fail'
          description: >-
            Rows that began to fail in the last 26 hours and have not loaded since
            {{- with printf "loadwatch_condition_rows{instance=%q,sync=%q,condition='NewRowsFailing'}" $labels.instance $labels.sync | query }}:
            {{ first . | value | printf "%.0f" }}{{ end }}.

      # The agent gives it its severity, which it keeps through a gap. The digest has the same rule for `info`.
      - alert: LoadwatchRowsUnresolved
        expr: |
          loadwatch:sync_alert{alertname="LoadwatchRowsUnresolved"} and on (instance, sync) (
            loadwatch:sync_condition{alertname="LoadwatchRowsUnresolved", severity="warning"}
            or (
              ALERTS{alertname="LoadwatchRowsUnresolved", severity="warning"}
              unless on (instance, sync) loadwatch:sync_condition{alertname="LoadwatchRowsUnresolved"}
            )
          )
        labels: {severity: warning}
        annotations: &unresolved
          <<: *about_a_sync
          summary: '{{ $labels.sync }} has records that have been failing for too long'
          description: >-
            At least one has not loaded for longer than the sync allows. Records that still fail
            {{- with printf "loadwatch_condition_rows{instance=%q,sync=%q,condition='RowsUnresolved'}" $labels.instance $labels.sync | query }}:
            {{ first . | value | printf "%.0f" }}{{ end }}.

      - alert: LoadwatchNoRowsFlowing
        expr: loadwatch:sync_alert{alertname="LoadwatchNoRowsFlowing"}
        for: 10m
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} runs, but few or no rows arrive'
          description: >-
            Its runs have been idle or far smaller than usual for much longer than is normal.
            {{- with printf "loadwatch_usual_run_rows{instance=%q,sync=%q}" $labels.instance $labels.sync | query }}
            A usual run loads {{ first . | value | printf "%.0f" }}.{{ end }}

      - alert: LoadwatchUnusualVolume
        expr: loadwatch:sync_alert{alertname="LoadwatchUnusualVolume"}
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} had an unusual number of rows'
          description: A run was far larger or smaller than it should be. The next ordinary run ends this warning.
          rows: >-
            {{ with printf "loadwatch_condition_rows{instance=%q,sync=%q,condition='UnusualVolume'}" $labels.instance $labels.sync | query }}
            {{- first . | value | printf "%.0f" }} in that run{{ end }}
            {{- with printf "loadwatch_expected_run_rows{instance=%q,sync=%q}" $labels.instance $labels.sync | query -}}
            , where about {{ first . | value | printf "%.0f" }} are usual{{ end }}

      - alert: LoadwatchSameRowsAgain
        expr: loadwatch:sync_alert{alertname="LoadwatchSameRowsAgain"}
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} sends the same rows again'
          description: Its last three runs or more had the same rows, and they usually differ. Its input is probably stale.

      - alert: LoadwatchRunStuck
        expr: loadwatch:sync_alert{alertname="LoadwatchRunStuck"}
        for: 2m
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} has a run that does not end'
          description: It has been open far longer than this sync's runs usually take.

      - alert: LoadwatchSourceDown
        expr: loadwatch:sync_alert{alertname="LoadwatchSourceDown"}
        for: 5m
        labels: {severity: critical}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} cannot be watched'
          description: The agent cannot read its folder or container, so a failure would go unseen.
          cause: >-
            {{ with printf "loadwatch_source_error_info{instance=%q,sync=%q}" $labels.instance $labels.sync | query }}
            {{- first . | label "reason" }}{{ end }}

      - alert: LoadwatchUnreadableFiles
        expr: loadwatch:sync_alert{alertname="LoadwatchUnreadableFiles"}
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} has result files that could not be counted'
          description: >-
            Files newer than its last good run cannot be understood, pair with no other, or went before their run was
            judged. A failure in them would go unheard.

      - alert: LoadwatchLogUnreadable
        expr: loadwatch:sync_alert{alertname="LoadwatchLogUnreadable"}
        for: 1h
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} has a loader log that cannot be read'
          description: Without it, a run that stops early can look like a smaller good one.

      # After a restart the agent does not know until its first pass ends, so the last answer stands for an hour.
      - alert: LoadwatchArchiveFailing
        expr: |
          loadwatch:sync_alert{alertname="LoadwatchArchiveFailing"}
          or ignoring (group, owner) (
            last_over_time(loadwatch:sync_alert{alertname="LoadwatchArchiveFailing"}[1h])
            and ignoring (alertstate, severity) ALERTS{alertname="LoadwatchArchiveFailing", alertstate="firing"}
            and ignoring (alertname, group, owner) (last_over_time(loadwatch_archive_up[1h]) == 0 unless loadwatch_archive_up)
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} cannot be archived'
          description: Archive passes fail. Nothing is lost, but its result files pile up.
          cause: >-
            {{ with printf "loadwatch_archive_error_info{instance=%q,sync=%q}" $labels.instance $labels.sync | query }}
            {{- first . | label "reason" }}{{ end }}

      # It notifies nobody: Alertmanager mutes the repeats of the sync's other alerts with it. It comes last, so that
      # it ends only after those that a run has mended meanwhile.
      - alert: LoadwatchSyncPaused
        expr: loadwatch:sync_paused
        labels: {severity: none}
        annotations:
          summary: '{{ $labels.sync }} is paused'
          description: None of its alerts begins or ends until the pause is over.
          next_step: None.
          dashboard: /d/loadwatch-overview

  - name: loadwatch-digest
    interval: 30s
    rules:
      - alert: LoadwatchRowsRejected
        expr: loadwatch:sync_alert{alertname="LoadwatchRowsRejected"}
        labels: {severity: info}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} had rows refused'
          description: >-
            Rows that failed in the last 26 hours
            {{- with printf "loadwatch_condition_rows{instance=%q,sync=%q,condition='RowsRejected'}" $labels.instance $labels.sync | query }}:
            {{ first . | value | printf "%.0f" }}{{ end }}.

      - alert: LoadwatchRowsUnresolved
        expr: |
          loadwatch:sync_alert{alertname="LoadwatchRowsUnresolved"} and on (instance, sync) (
            loadwatch:sync_condition{alertname="LoadwatchRowsUnresolved", severity="info"}
            or (
              ALERTS{alertname="LoadwatchRowsUnresolved", severity="info"}
              unless on (instance, sync) loadwatch:sync_condition{alertname="LoadwatchRowsUnresolved"}
            )
          )
        labels: {severity: info}
        annotations: *unresolved

      - alert: LoadwatchRunRecovered
        expr: loadwatch:sync_alert{alertname="LoadwatchRunRecovered"}
        labels: {severity: info}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} broke down and ran again'
          description: A run died or stopped early in the last 26 hours. A later run reached its end.

      - alert: LoadwatchRowMemoryBlind
        expr: loadwatch:sync_alert{alertname="LoadwatchRowMemoryBlind"}
        for: 1h
        labels: {severity: info}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} cannot tell which rows are failing'
          description: Rows that newly fail raise no alert of their own, and no ack applies.

      - alert: LoadwatchNoDeadline
        expr: loadwatch:sync_alert{alertname="LoadwatchNoDeadline"}
        labels: {severity: info}
        annotations:
          <<: *about_a_sync
          summary: '{{ $labels.sync }} has no deadline'
          description: If it stopped, nobody would hear of it.

  - name: loadwatch-agents
    interval: 30s
    rules:
      # ---- What each agent's own gauges say

      # The second part is for a target that has never answered: only its job's name can tell that it is an agent.
      - record: loadwatch:agent_condition
        labels: {alertname: LoadwatchAgentDown}
        expr: |
          (loadwatch:agent_last_seen:timestamp and loadwatch:agent_up == 0)
          or up{job=~"(?i).*loadwatch.*"} == 0

      - record: loadwatch:agent_condition
        labels: {alertname: LoadwatchAgentUnhealthy, fault: ledger}
        expr: loadwatch_ledger_up == 0 and loadwatch:agent_up == 1

      - record: loadwatch:agent_condition
        labels: {alertname: LoadwatchAgentUnhealthy, fault: scan}
        expr: min without (sync) (loadwatch_last_scan_timestamp_seconds < time() - 900 and loadwatch:sync_ready)

      - record: loadwatch:agent_condition
        labels: {alertname: LoadwatchAgentUnhealthy, fault: configuration}
        expr: loadwatch_config_last_reload_successful == 0

      - record: loadwatch:agent_condition
        labels: {alertname: LoadwatchAgentUnhealthy, fault: web_configuration}
        expr: loadwatch_web_config_last_reload_successful == 0

      - record: loadwatch:agent_condition
        labels: {alertname: LoadwatchAgentUnhealthy, fault: catch_up}
        expr: |
          0 * max without (sync) (
            loadwatch_catching_up == 1 and loadwatch_catching_up offset 1h == 1 and loadwatch_catching_up offset 2h == 1
            unless loadwatch_source_up == 0
          )

      # The exporter's gauges may come a moment after a restart, so these two look back.
      - record: loadwatch:agent_condition
        labels: {alertname: LoadwatchSpansDropped}
        expr: last_over_time(loadwatch_spans_last_drop_timestamp_seconds[10m]) > 0 > time() - 26 * 3600

      - record: loadwatch:agent_condition
        labels: {alertname: LoadwatchOutboxStuck}
        expr: |
          last_over_time(loadwatch_outbox_oldest_timestamp_seconds[10m]) < time() - 3600
          and last_over_time(loadwatch_outbox_traces[10m]) > 0

      # These hold while their agent is silent.
      - record: loadwatch:agent_alert
        expr: |
          loadwatch:agent_condition
          or (
            loadwatch:agent_alert
            and ignoring (alertstate, severity) ALERTS{alertname=~"Loadwatch.+", alertstate="firing"}
            and ignoring (alertname, fault) loadwatch:agent_up == 0
          )

      # ---- Alerts about an agent

      - alert: LoadwatchAgentDown
        expr: loadwatch:agent_alert{alertname="LoadwatchAgentDown"}
        for: 5m
        labels: {severity: critical}
        annotations:
          <<: &about_an_agent
            since: '{{ if $value }}{{ (toTime $value).Format "Mon 2006-01-02 15:04 MST" }}{{ end }}'
            runbook_url: *runbook
            dashboard: /d/loadwatch-agent?var-instance={{ urlquery $labels.instance }}
          summary: The agent on {{ $labels.instance }} is down
          description: None of its syncs is being watched. Runs that end meanwhile are counted when it is back.
          next_step: >-
            Check that the host is up and the loadwatch service runs, then the network between it and Prometheus.
            If the agent was retired on purpose, silence this alert for a day.

      - alert: LoadwatchAgentDown
        expr: absent(loadwatch:agent_up) unless on () loadwatch:agent_alert{alertname="LoadwatchAgentDown"}
        for: 5m
        labels: {severity: critical, fault: absent}
        annotations:
          summary: No loadwatch agent reports
          description: Prometheus has the rules, but no metrics from any agent, so no sync is being watched.
          next_step: Add the agent to the scrape configuration, or check the path of its pushed metrics.
          dashboard: /d/loadwatch-agent

      - alert: LoadwatchAgentUnhealthy
        expr: loadwatch:agent_alert{alertname="LoadwatchAgentUnhealthy", fault=~"ledger|scan"}
        for: 5m
        labels: {severity: critical}
        annotations: &unhealthy
          <<: *about_an_agent
          summary: The agent on {{ $labels.instance }} is unhealthy
          description: >-
            {{ if eq $labels.fault "ledger" }}It cannot write to its ledger, so it records no new runs.
            {{- else if eq $labels.fault "scan" }}It has not looked at a sync's files for 15 minutes.
            {{- else if eq $labels.fault "catch_up" }}It has been counting old files for two hours, and does not judge
            those syncs meanwhile.
            {{- else if eq $labels.fault "web_configuration" }}Its web settings are bad, so it shows no rows, and it
            would not start again with them.
            {{- else }}Its configuration file is bad, and it would not start again with it.{{ end }}
          next_step: >-
            {{ if eq $labels.fault "ledger" }}Check the free space and permissions of its state directory.
            {{- else if eq $labels.fault "configuration" }}Run `loadwatch check`. It names the line and the remedy.
            {{- else if eq $labels.fault "web_configuration" }}Read the agent's log. It says what is wrong with them.
            {{- else }}Read the agent's log, and check how fast its folders answer.{{ end }}

      - alert: LoadwatchAgentUnhealthy
        expr: loadwatch:agent_alert{alertname="LoadwatchAgentUnhealthy", fault=~"configuration|web_configuration|catch_up"}
        for: 15m
        labels: {severity: warning}
        annotations: *unhealthy

      - alert: LoadwatchOutboxStuck
        expr: loadwatch:agent_alert{alertname="LoadwatchOutboxStuck"}
        for: 5m
        labels: {severity: warning}
        annotations:
          <<: *about_an_agent
          summary: The agent on {{ $labels.instance }} cannot send its traces
          description: Traces have waited for over an hour. They are kept until the outbox is full.
          next_step: Check that the collector is up. The agent's log has its last answer.

      - alert: LoadwatchSpansDropped
        expr: loadwatch:agent_alert{alertname="LoadwatchSpansDropped"}
        labels: {severity: warning}
        annotations:
          <<: *about_an_agent
          summary: The agent on {{ $labels.instance }} dropped spans
          description: Some runs of the last 26 hours have no trace. Counts and alerts are not affected.
          cause: >-
            {{ range printf "loadwatch_spans_dropped_total{instance=%q} > 0" $labels.instance | query | sortByLabel "reason" }}
            {{- label "reason" . }} ({{ value . | printf "%.0f" }} in all) {{ end }}
          next_step: Read the collector's answer in the agent's log.

      # ---- For machines

      - alert: LoadwatchWatchdog
        expr: vector(1)
        labels: {severity: none}
        annotations:
          summary: Prometheus and Alertmanager are working
          description: This always fires. Send it to a dead man's switch, which calls you when it stops.
          next_step: None.
          dashboard: /d/loadwatch-overview

      - alert: LoadwatchAllIsWell
        expr: |
          count(loadwatch:sync_ready) == count(loadwatch:sync_last_seen:timestamp)
          unless on () ALERTS{alertname=~"Loadwatch.+", alertstate="firing", severity=~"critical|warning"}
          unless on () loadwatch:sync_condition{severity=~"critical|warning"}
        labels: {severity: none}
        annotations:
          summary: All is well
          description: 'Syncs watched: {{ $value | printf "%.0f" }}. None has a critical or warning alert.'
          next_step: None. `loadwatch report` gives each sync's runs and rows.
          dashboard: /d/loadwatch-overview
