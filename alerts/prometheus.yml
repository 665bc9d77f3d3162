# Prometheus settings for loadwatch. Start Prometheus with --config.file and this file's path.
global:
  scrape_interval: 15s

rule_files: [loadwatch.rules.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["127.0.0.1:9093"]}]

scrape_configs:
  - job_name: loadwatch
    static_configs: [{targets: ["127.0.0.1:19733"]}]
