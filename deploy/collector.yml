# An OpenTelemetry Collector (the contrib build) for loadwatch's agents: traces go to Tempo, and metrics to anything
# that takes Prometheus's remote write. Outside the Compose stack, set TRACES_ENDPOINT and METRICS_ENDPOINT, and give
# the receiver TLS.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}

exporters:
  otlp/traces:
    endpoint: ${env:TRACES_ENDPOINT:-tempo:4317}
    tls: {insecure: true}
    # With no queue here, an agent is told that its trace has arrived only once it has, and keeps it until then.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}
  # Its default translation gives the names that the shipped rules use, and `job` and `instance` from the resource.
  prometheusremotewrite:
    endpoint: ${env:METRICS_ENDPOINT:-http://prometheus:9090/api/v1/write}

service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp/traces]}
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [prometheusremotewrite]}
