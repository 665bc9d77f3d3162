# Alertmanager routing for loadwatch. Fill in the mail server and the addresses, and everything goes by mail.
# `loadwatch generate` does that for you: see its --help.
# To use Slack, PagerDuty or a webhook, fill in its receiver below and name it in a route.
# Grafana's address is at the top of templates/loadwatch.tmpl.
global:
  smtp_smarthost: localhost:25
  smtp_from: loadwatch@example.org
  smtp_require_tls: true # false for a relay without TLS
  # smtp_auth_username: loadwatch
  # smtp_auth_password_file: /etc/alertmanager/smtp.password

templates:
  - templates/*.tmpl

route:
  receiver: mail
  # Syncs of one group and owner that break in the same way are one notification.
  group_by: [alertname, instance, group, owner]
  group_wait: 45s
  group_interval: 5m
  repeat_interval: 4d
  routes:
    - matchers: [alertname = LoadwatchWatchdog]
      receiver: nobody # or dead-mans-switch
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 1m

    - matchers: [alertname = LoadwatchSyncPaused]
      receiver: nobody

    - matchers: [alertname = LoadwatchAllIsWell]
      receiver: nobody # or daily-mail, for a message each morning
      active_time_intervals: [morning]
      repeat_interval: 12h

    # The digest is looked at every 10 minutes, and `morning` lasts that long, so it is sent once a day.
    - matchers: [severity = info]
      receiver: daily-mail
      group_by: [severity]
      active_time_intervals: [morning]
      group_interval: 10m
      repeat_interval: 12h

    # A sync's `group` and `owner` settings are labels. Syncs with group = "sandbox" never page.
    - matchers: [group = sandbox]
      receiver: mail

    - matchers: [severity = critical]
      receiver: pager # or pagerduty, slack, webhook
      repeat_interval: 24h
      routes:
        # A dead share is one notification, whatever the groups of its syncs.
        - matchers: [alertname = LoadwatchSourceDown]
          group_by: [alertname, instance]

# Each source has an `instance`, and a `sync` where that is compared: a label that both alerts lack counts as equal.
# The rules keep a muted alert firing until its source ends, because Alertmanager never announces the end of a muted
# alert, and would then take its next occurrence for a repeat.
inhibit_rules:
  - source_matchers: [alertname = LoadwatchAgentDown, instance != ""]
    target_matchers: [alertname =~ Loadwatch.+, alertname != LoadwatchAgentDown]
    equal: [instance]

  - source_matchers: [alertname = LoadwatchSourceDown]
    target_matchers: [alertname =~ Loadwatch.+, alertname != LoadwatchSourceDown]
    equal: [instance, sync]

  - source_matchers: [alertname = LoadwatchSyncPaused]
    target_matchers: [alertname =~ Loadwatch.+, alertname != LoadwatchSyncPaused]
    equal: [instance, sync]

  # One page for a sync: that of the alert which says most about the cause.
  - source_matchers: ['alertname =~ "Loadwatch(RunFatal|RunInterrupted|RunFailed|RowsFailing)"']
    target_matchers: ['alertname =~ "Loadwatch(SyncStalled|NoRowsFlowing|SameRowsAgain|NewRowsFailing)"']
    equal: [instance, sync]

  - source_matchers: ['alertname =~ "Loadwatch(RunFatal|RunInterrupted)"']
    target_matchers: ['alertname =~ "Loadwatch(RunFailed|RowsFailing)"']
    equal: [instance, sync]

  - source_matchers: [alertname = LoadwatchRunFatal]
    target_matchers: [alertname = LoadwatchRunInterrupted]
    equal: [instance, sync]

  - source_matchers: [alertname = LoadwatchRunFailed]
    target_matchers: [alertname = LoadwatchRowsFailing]
    equal: [instance, sync]

  - source_matchers: [alertname = LoadwatchRowsSkipped]
    target_matchers: [alertname = LoadwatchNewRowsFailing]
    equal: [instance, sync]

  - source_matchers: [alertname = LoadwatchSyncStalled]
    target_matchers: [alertname = LoadwatchNoRowsFlowing]
    equal: [instance, sync]

time_intervals:
  - name: morning
    time_intervals:
      - times: [{start_time: "08:00", end_time: "08:10"}]
        location: Local # Alertmanager's own zone, or a name such as Europe/Berlin

receivers:
  - name: nobody

  - name: pager
    email_configs:
      - &mail
        to: on-call@example.org
        send_resolved: true
        headers: {Subject: '{{ template "loadwatch.title" . }}'}
        text: '{{ template "loadwatch.text" . }}'
        html: '{{ template "loadwatch.html" . }}'

  - name: mail
    email_configs:
      - <<: *mail
        to: data-team@example.org

  - name: daily-mail
    email_configs:
      - <<: *mail
        to: data-team@example.org
        send_resolved: false

  - name: slack
    slack_configs:
      - api_url_file: /etc/alertmanager/slack.url
        channel: "#data-loads"
        send_resolved: true
        title: '{{ template "loadwatch.slack.title" . }}'
        fallback: '{{ template "loadwatch.slack.title" . }}'
        text: '{{ template "loadwatch.slack.text" . }}'

  - name: pagerduty
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/pagerduty.key
        severity: '{{ or .CommonLabels.severity "critical" }}'
        description: '{{ template "loadwatch.title" . }}'
        details:
          firing: '{{ template "loadwatch.text" . }}'

  # For Teams before Alertmanager 0.28, point this at a bridge that takes Alertmanager's JSON. From 0.28,
  # `loadwatch generate --teams.url-file` writes receivers that need no bridge.
  - name: webhook
    webhook_configs:
      - url: https://hooks.example.org/loadwatch
        send_resolved: true

  - name: dead-mans-switch
    webhook_configs:
      - url: https://heartbeat.example.org/loadwatch
        send_resolved: false
