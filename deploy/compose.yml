# The whole stack on one machine, reachable only from it.
#
#   docker compose -f deploy/compose.yml --profile demo up
#   RESULTS=/srv/loader/status LOADER_USER=1000:1000 docker compose -f deploy/compose.yml --profile agent up
#
# Status page :19733, Grafana :3000, Prometheus :9090, Alertmanager :9093, and every mail at :8025.
name: loadwatch

x-loadwatch: &loadwatch
  build: {context: .., dockerfile: deploy/Dockerfile}
  ports: ["127.0.0.1:19733:19733"]
  # Prometheus scrapes whichever of the two runs.
  networks: {default: {aliases: [loadwatch]}}
  environment:
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    # Metrics are scraped. Pushed as well, they would show twice.
    OTEL_METRICS_EXPORTER: none
    # The stamps in file names are in the loader's time zone.
    TZ: ${TZ:-UTC}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  agent:
    <<: *loadwatch
    profiles: [agent]
    # The files' owner can read them, and can tell whether the loader still has them open.
    user: ${LOADER_USER:-65534:65534}
    command:
      - run
      - --config.file=/etc/loadwatch/loadwatch.toml
      - --web.listen-address=0.0.0.0:19733
      - --web.external-url=http://localhost:19733
    volumes:
      - {type: bind, source: "${RESULTS:-./results}", target: /results, read_only: true, bind: {create_host_path: false}}
      - ./compose/loadwatch.toml:/etc/loadwatch/loadwatch.toml:ro
      - agent:/var/lib/loadwatch

  demo:
    <<: *loadwatch
    profiles: [demo]
    command:
      - demo
      - /var/lib/loadwatch/demo
      - --web.listen-address=0.0.0.0:19733
      - --web.external-url=http://localhost:19733
    volumes: ["demo:/var/lib/loadwatch"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://localhost:9090
      # For the metrics that agents push to the collector.
      - --web.enable-remote-write-receiver
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../alerts/loadwatch.rules.yml:/etc/prometheus/loadwatch.rules.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    # The shipped routing, with its mail sent to the sink.
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        /bin/sh /to-mail-sink.sh /alerts mailpit:1025 > /tmp/alertmanager.yml
        exec alertmanager --config.file=/tmp/alertmanager.yml --storage.path=/alertmanager \
          --cluster.listen-address= --web.external-url=http://localhost:9093
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../alerts:/alerts:ro
      - ./to-mail-sink.sh:/to-mail-sink.sh:ro
      - alertmanager:/alertmanager
    restart: unless-stopped

  mailpit:
    image: axllent/mailpit:v1.30.1
    command: [--disable-version-check, --smtp-disable-rdns]
    ports: ["127.0.0.1:8025:8025"]
    restart: unless-stopped

  collector:
    image: otel/opentelemetry-collector-contrib:0.135.0
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes: ["./collector.yml:/etc/otelcol-contrib/config.yaml:ro"]
    restart: unless-stopped

  tempo:
    image: grafana/tempo:2.8.2
    command: [-config.file=/etc/tempo.yml]
    volumes:
      - ./compose/tempo.yml:/etc/tempo.yml:ro
      - tempo:/var/tempo
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2.3
    environment:
      # Anyone may see the dashboards. The links to traces open Explore: for that, sign in as admin, password admin.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/loadwatch-overview.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./compose/grafana-datasources.yml:/etc/grafana/provisioning/datasources/loadwatch.yml:ro
      - ./compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/loadwatch.yml:ro
      # One by one, since Grafana would take every JSON file under the folder for a dashboard.
      - ../dashboards/loadwatch-overview.json:/dashboards/loadwatch-overview.json:ro
      - ../dashboards/loadwatch-sync.json:/dashboards/loadwatch-sync.json:ro
      - ../dashboards/loadwatch-agent.json:/dashboards/loadwatch-agent.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  agent:
  demo:
  prometheus:
  alertmanager:
  tempo:
  grafana:
