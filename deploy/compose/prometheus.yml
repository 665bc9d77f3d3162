global:
  scrape_interval: 15s

rule_files: [loadwatch.rules.yml]

scrape_configs:
  - job_name: loadwatch
    static_configs: [{targets: ["loadwatch:19733"]}]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
