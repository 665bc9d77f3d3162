server:
  http_listen_port: 3200

distributor:
  receivers:
    otlp:
      protocols:
        grpc: {endpoint: "0.0.0.0:4317"}

storage:
  trace:
    backend: local
    local: {path: /var/tempo/blocks}
    wal:
      path: /var/tempo/wal
      # A run's span is sent once the run is over, and may then wait out an outage. With the default of 2 minutes,
      # searches by time miss such spans. This is as long as Tempo keeps traces.
      ingestion_time_range_slack: 336h

usage_report:
  reporting_enabled: false
