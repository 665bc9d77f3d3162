//! The configuration that an Alertmanager reports. Each receiver that an alert reaches can be described.

#![no_main]

use loadwatch::alerting::{Labels, Routing};
use loadwatch_fuzz::seed;

const SEED: &str = r#"route:
  receiver: a
  routes:
  - {matchers: ['severity="critical"', 'sync!~"x\\.\"\n|y"'], continue: true, active_time_intervals: [day]}
  - {receiver: b, match: {sync: contacts}, match_re: {severity: crit.*}, routes: [{matchers: ['owner=""']}]}
receivers:
- name: a
- {name: b, email_configs: [{to: on-call@example.org}], slack_configs: [{}]}
"#;

libfuzzer_sys::fuzz_target!(init: seed("routing", [SEED]), |yaml: &str| {
    let Ok(routing) = Routing::parse(yaml) else { return };
    let labels = Labels::from([("severity", "critical"), ("sync", "contacts")].map(|(name, value)| (name.into(), value.into())));
    for destination in routing.destinations(&labels) {
        let receiver = destination.receiver;
        assert!(receiver.describe().starts_with(&receiver.name));
        assert!(receiver.defect().is_some() || receiver.integrations().next().is_some());
    }
});
